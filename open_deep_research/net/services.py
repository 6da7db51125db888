"""What all callers of an outside API share: one rate limiter, and the rules of Wikimedia's sites."""

import re

from open_deep_research.core.addresses import host_of
from open_deep_research.core.rate_limit import RateLimiter

limiter = RateLimiter()
"""A service's key is the name of its search provider, so searches and other requests keep one pace."""

WIKIMEDIA = "wikipedia"
ARXIV, ARXIV_INTERVAL = "arxiv", 3.0

_WIKIMEDIA_HOST = re.compile(
    r"(?:.+\.)?(?:wik(?:ipedia|imedia|tionary|ibooks|idata|inews|iquote|isource|iversity|ivoyage)|mediawiki)\.org"
)


def is_wikimedia(url: str) -> bool:
    return bool(_WIKIMEDIA_HOST.fullmatch(host_of(url)))


def wikimedia_interval(contact: str) -> float:
    """Return the seconds between requests. A client that names a contact may make 200 a minute, and others 10."""
    return 0.3 if contact else 6.0


def contact_advice(url: str, status: int | None, contact: str) -> str:
    """Return a clause to add to the error if Wikimedia refused a client that names no contact, else ""."""
    if contact or status not in (403, 429) or not is_wikimedia(url):
        return ""
    return "; Wikimedia limits and blocks clients that name no contact, so set ODR_CONTACT to your e-mail address"
