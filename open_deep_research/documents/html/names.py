"""Guess from an element's class and id whether it is boilerplate. A name alone never removes an element."""

import re

from selectolax.lexbor import LexborNode

from open_deep_research.documents.html.features import HEADINGS

# Names that sites give to boilerplate far more often than to content.
BOILERPLATE = re.compile(
    r"\b(?:ads?|adverti[sz]\w+|advert|adsbygoogle|sponsored|promo|breadcrumbs?|cookies?|consent|gdpr|newsletters?"
    r"|subscribe|signup|sign up|sharing|share|sharedaddy|related\w*|recirc\w*|recommended|recommendations|outbrain"
    r"|taboola|trending|popular|most read|footer|masthead|navbar|navbox|topbar|sphinxsidebar|modal|popup|respond"
    r"|comment form|skip|catlinks|printfooter|nav(?:header|footer)|cta|donate|colophon"
    r"|(?:author|mini) bio|author (?:box|description|profile)|about (?:the )?author|buy ?box)\b"
)
# Names that often turn up on content, so they count only on what is mostly links.
MAYBE_BOILERPLATE = re.compile(
    r"\b(?:\w*nav|navigation|\w*menu|side\w*|rail|widgets?|social|tags|toolbar|tools|toc|banner|header"
    r"|follow|more|latest|recent|actions|login|search|dropdown|languages?|jump|noprint|subscription|print)\b"
)
PAGER = re.compile(r"\b(?:pagination|pager|paging)\b")
# "has-sidebar" and "tag-advertising" describe an element's content or surroundings, not what it is.
_DESCRIPTION = re.compile(r"(?<!\S)(?:(?:tag|category|topic|has|no|is|not)-|\S*?(?:\bwith|[:\[]))\S*")
_WORD_BREAK = re.compile(r"[-_]+|(?<=[a-z])(?=[A-Z0-9])")


def names_of(attributes: dict[str, str | None]) -> str:
    label = f"{attributes.get('class') or ''} {attributes.get('id') or ''}"[:500]
    return _WORD_BREAK.sub(" ", _DESCRIPTION.sub("", label)).lower()


def has_boilerplate_name(names: str) -> bool:
    return bool(BOILERPLATE.search(names) or MAYBE_BOILERPLATE.search(names))


def is_named_after_heading(node: LexborNode) -> bool:
    """Tell whether the id only repeats the heading, as in `<section id="cookie-objects">`."""
    if not node.id:
        return False
    if node.tag == "section" and not node.attributes.get("class"):
        return node.css_first(HEADINGS) is not None
    return bool(re.search(r"\b(?:section|sect\d|chapter|level\d)\b", node.attributes.get("class") or ""))
