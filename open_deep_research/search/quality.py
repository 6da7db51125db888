"""What an address alone says about a source. It is a rule of thumb about publishers, not a verdict on a page."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from open_deep_research.core.addresses import canonical, host_of

_NEUTRAL = 0.5
_ARCHIVED = re.compile(r"https?://web\.archive\.org/web/[^/]+/(https?://.+)", re.IGNORECASE)
_PROMOTIONAL = re.compile(r"/(?:sponsored|advertorial|partner-content|press-releases?)(?:[/?]|$)", re.IGNORECASE)
_DISCUSSION = re.compile(r"^https://(?:forums?|community|discuss)\.[^/]+\.|/(?:forums?|threads)/|/viewtopic\.php")
PERSONAL_HOSTS = ("blogspot.com", "wordpress.com", "substack.com", "medium.com", "tumblr.com", "github.io")


@dataclass(frozen=True)
class Quality:
    score: float
    """From 0 to 1. An unknown site has 0.5."""
    reasons: tuple[str, ...]
    caution: str = ""
    """One word for a source that nobody checks, such as "forum"."""


class _Kind(NamedTuple):
    score: float
    reason: str
    domains: str
    """With their subdomains. `??` is any country."""
    caution: str = ""


# The first that fits counts, so the narrower come first.
_KINDS = (
    _Kind(0.7, "preprint server: not peer reviewed", "arxiv.org biorxiv.org medrxiv.org ssrn.com openreview.net"),
    _Kind(
        0.85,
        "scholarly publisher or index",
        """doi.org ncbi.nlm.nih.gov europepmc.org nature.com science.org sciencedirect.com springer.com wiley.com
        ieee.org acm.org jstor.org plos.org pnas.org cell.com nejm.org thelancet.com bmj.com jamanetwork.com oup.com
        cambridge.org tandfonline.com sagepub.com aps.org acs.org iop.org aclanthology.org semanticscholar.org
        openalex.org""",
    ),
    _Kind(
        0.9,
        "government or intergovernmental body",
        """gov mil int gov.?? gouv.fr gob.es gob.mx gob.ar gob.cl gob.pe go.jp go.kr go.id go.th govt.nz gv.at gc.ca
        canada.ca admin.ch bund.de europa.eu un.org oecd.org worldbank.org imf.org""",
    ),
    _Kind(0.9, "standards body", "w3.org ietf.org rfc-editor.org iso.org unicode.org whatwg.org"),
    _Kind(0.8, "university", "edu edu.?? ac.uk ac.jp ac.kr ac.in ac.nz ac.za ac.at ac.il ac.id ac.th ac.cn ac.be"),
    _Kind(
        0.75,
        "news organisation with editors",
        """reuters.com apnews.com afp.com bbc.com bbc.co.uk nytimes.com washingtonpost.com wsj.com ft.com economist.com
        theguardian.com bloomberg.com npr.org dw.com lemonde.fr spiegel.de elpais.com nhk.or.jp abc.net.au cbc.ca""",
    ),
    _Kind(0.7, "reference work: a secondary source", "wikipedia.org wikidata.org britannica.com"),
    _Kind(
        0.4,
        "forum or question site: anyone can post",
        "reddit.com quora.com stackoverflow.com stackexchange.com news.ycombinator.com zhihu.com answers.com",
        "forum",
    ),
    _Kind(0.4, "self-published", " ".join(PERSONAL_HOSTS) + " dev.to", "blog"),
    _Kind(0.3, "uploads by users", "scribd.com slideshare.net coursehero.com studocu.com pastebin.com", "upload"),
    _Kind(
        0.25,
        "social network: anyone can post",
        "facebook.com instagram.com x.com twitter.com tiktok.com pinterest.com linkedin.com threads.net bsky.app",
        "social",
    ),
)


def source_quality(url: str) -> Quality:
    """Score a publisher by its address. An archived copy is judged by its original."""
    if archived := _ARCHIVED.match(url):
        url = archived[1]
    if not (host := host_of(url)):
        return Quality(_NEUTRAL, ("not a web address",))
    labels = host.split(".")
    names = {".".join(labels[start:]) for start in range(len(labels))}
    names |= {f"{labels[-2]}.??"} if len(labels) > 1 and len(labels[-1]) == 2 else set()
    unknown = _Kind(_NEUTRAL, "publisher not known", "")
    score, reason, _, caution = next((kind for kind in _KINDS if names.intersection(kind.domains.split())), unknown)
    reasons, page = [reason], canonical(url)
    if not caution and _DISCUSSION.search(page):
        score, caution = min(score, 0.4), "forum"
        reasons.append("a discussion page: anyone can post")
    if _PROMOTIONAL.search(page) and score < 0.8:
        score, caution = score - 0.2, "promo"
        reasons.append("paid or promotional content")
    if not archived and url.lower().startswith("http:"):
        score -= 0.05
        reasons.append("not served over HTTPS")
    return Quality(round(score, 2), tuple(reasons), caution)
