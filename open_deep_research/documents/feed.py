"""Read RSS and Atom feeds."""

import re
from html import escape
from xml.etree.ElementTree import Element, tostring

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.html.embedded import to_markdown
from open_deep_research.documents.outline import Outline
from open_deep_research.documents.payload import Payload
from open_deep_research.documents.text import read_xml
from open_deep_research.documents.xml_tree import parse_xml, text_of

_TAG = re.compile(r"</\w+>|<(?:br|p|img)\b|&#?\w+;")


def read_feed(payload: Payload) -> Document:
    try:
        root = parse_xml(payload.text)
    except DocumentError:
        return read_xml(payload)
    channel = next(root.iter("channel"), root)
    entries = [element for element in root.iter() if element.tag in ("item", "entry")]
    if not entries:
        return read_xml(payload)
    outline = Outline()
    for element, heading in [(channel, "#"), *((entry, "##") for entry in entries)]:
        outline.add(f"{heading} {_title(element) or 'Untitled'}")
        outline.add(_facts(element))
        tags = ("description", "subtitle", "summary", "encoded", "content", "group/description")
        texts = dict.fromkeys(_prose(part, payload.url) for tag in tags for part in element.findall(tag))
        longest = max(texts, key=len, default="")
        for text in texts:
            # A summary is often just the opening of the content.
            if text is longest or text.rstrip("[….] ") not in longest:
                outline.add(text)
    return outline.document(_title(channel))


def _title(element: Element) -> str:
    title = element.find("title")
    return "" if title is None else " ".join(_prose(title, "").split())


def _facts(element: Element) -> str:
    links = [link for link in element.findall("link") if link.get("rel", "alternate") in ("alternate", "related")]
    facts = {
        "Link": [link.get("href") or text_of(link) for link in links],
        "Date": [text_of(date) for tag in ("pubDate", "published", "date") for date in element.findall(tag)],
        "Updated": [text_of(element.find("updated"))],
        "By": [by.findtext("name") or text_of(by) for by in element if by.tag in ("author", "creator")],
        "Tags": [tag.get("term") or text_of(tag) for tag in element.findall("category")],
        "File": [
            file.get("url") or file.get("href", "") for file in element if "enclosure" in (file.tag, file.get("rel"))
        ],
    }
    if facts["Updated"] == facts["Date"]:
        del facts["Updated"]
    return "\n".join(f"{name}: {', '.join(filter(None, values))}" for name, values in facts.items() if any(values))


def _prose(element: Element, url: str) -> str:
    if len(element):
        inner = "".join(tostring(child, encoding="unicode", method="html") for child in element)
        return to_markdown(escape(element.text or "") + inner, url)
    text = element.text or ""
    is_markup = element.get("type") == "html" or (element.get("type") != "text" and _TAG.search(text))
    return to_markdown(text, url) if is_markup else text.strip()
