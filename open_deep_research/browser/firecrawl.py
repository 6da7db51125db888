"""JavaScript rendering by Firecrawl."""

import json

from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import FetchError
from open_deep_research.core.evidence import Document
from open_deep_research.core.secrets import redact
from open_deep_research.core.text import clip
from open_deep_research.net.client import HttpClient

_SERVICE = "https://api.firecrawl.dev/v2"
_REASONS = {401: "FIRECRAWL_API_KEY was not accepted", 402: "its credits are used up", 429: "its rate limit is reached"}


def can_scrape(url: str, client: HttpClient, credentials: Credentials) -> bool:
    """Return whether there is a key. The operator's own hosts go only to the operator's own Firecrawl."""
    return bool(credentials.get("FIRECRAWL_API_KEY")) and (_base(credentials) != _SERVICE or not client.is_own(url))


def scrape(url: str, client: HttpClient, credentials: Credentials, *, whole_page: bool) -> tuple[str, Document]:
    """Return the page's final address and its content."""
    reply = client.call(
        "POST",
        f"{_base(credentials)}/scrape",
        headers={"Authorization": f"Bearer {credentials.get('FIRECRAWL_API_KEY')}"},
        json={
            "url": url,
            "formats": ["markdown"],
            "onlyMainContent": not whole_page,
            "timeout": max(1000, int(client.limits.timeout * 800)),
            # By default it serves copies up to two days old, keeps ours, and takes any certificate.
            "maxAge": 0,
            "storeInCache": False,
            "skipTlsVerification": False,
        },
    )
    if reply.status in _REASONS:
        raise FetchError(f"Firecrawl failed: {_REASONS[reply.status]}")
    try:
        answer = json.loads(reply.body)
        if reply.status != 200 or not answer["success"]:
            raise FetchError(f"Firecrawl failed: {clip(redact(str(answer.get('error') or reply.status)), 200)}")
        text, facts = (answer["data"].get("markdown") or "").strip(), answer["data"].get("metadata") or {}
        status, title = int(facts.get("statusCode") or 200), facts.get("title") or ""
    except (ValueError, LookupError, TypeError, AttributeError):
        raise FetchError(f"Firecrawl's reply (HTTP {reply.status}) could not be understood") from None
    if status >= 400 or not text:
        raise FetchError(f"Firecrawl got {f'HTTP {status}' if status >= 400 else 'no text'} from the site")
    final = str(facts.get("url") or url)
    client.check(final)
    title = " ".join(str(title[0] if isinstance(title, list) else title).split())
    return final, Document(text.encode(errors="replace").decode(), title.encode(errors="replace").decode())


def _base(credentials: Credentials) -> str:
    base = (credentials.get("FIRECRAWL_BASE_URL") or _SERVICE).rstrip("/")
    return base if base.endswith("/v2") else f"{base}/v2"
