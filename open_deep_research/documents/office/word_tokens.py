"""Word's XML as a flat list of the tags that matter.

Nine tenths of that XML is formatting, repeated word for word. Building a tree of it takes several times as long as
the whole conversion, so properties stay unparsed strings, and each distinct one is interpreted once.
"""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.charset import decode
from open_deep_research.documents.xml_tree import parse_xml

_PAIRED = "p|tc|tr|tbl|hyperlink|ins|del|moveTo|moveFrom|txbxContent|footnote|endnote|comment|rt|fldSimple"
_SINGLE = (
    "r|t|tab|ptab|br|cr|delText|instrText|fldChar|noBreakHyphen|sym|gridSpan|gridBefore|vMerge|tblHeader|checkBox"
    "|checked|default|footnoteReference|endnoteReference|commentRangeStart|commentRangeEnd|altChunk"
)
# Name, attributes, (the tag of the) properties, the text that opens a run, and any other text.
_TOKEN = re.compile(
    rf"<(w:(?:{_SINGLE}|{_PAIRED})|/w:(?:{_PAIRED})|/?mc:Fallback|wp:docPr|c:chart|dgm:relIds|m:oMath)\b"
    r"((?<=oMath)[^<]*+(?:<(?!/m:oMath>)[^<]*+)*+|[^>]*+)>?"
    r"(?:\s*+<(w:[rp]Pr>)([^<]*+(?:<(?!/\3)[^<]*+)*+)(?:</\3)?)?"
    r'(?:<w:t(?: xml:space="preserve")?>([^<]*+)|([^<]*+))'
)
_USUAL_ROOT = re.compile(r'<(w:\w+)[^<>]*?\sxmlns:w="')
# Comments, CDATA and DOCTYPE. The search leads with the rarer character.
_DECLARATION = re.compile("!(?<=<!)")
_PREFIXES = {
    "wordprocessingml/(2006/)?main": "w",
    "math": "m",
    "relationships": "r",
    "markup-compatibility/2006": "mc",
    "wordprocessingDrawing": "wp",
    "chart": "c",
    "diagram": "dgm",
}


def word_xml(data: bytes) -> str:
    """The XML with Word's own prefixes and quotes, whichever program wrote it."""
    try:
        # Much quicker than `decode`, which copies the whole text to mend the one line end that Word writes.
        xml = data.decode()
    except UnicodeDecodeError:
        xml = decode(data)
    root = _USUAL_ROOT.search(xml, 0, 20_000)
    if root is None or _DECLARATION.search(xml):
        return "".join(_respelt(parse_xml(data, keep_namespaces=True), {}))
    if not xml[-200:].rstrip().endswith(f"</{root[1]}>") and xml.count("<w:") > 1:
        raise DocumentError("its XML is truncated")
    return xml


def _respelt(element: Element, names: dict[str, str]) -> Iterator[str]:
    def spell(name: str) -> str:
        if name not in names:
            space, _, local = name.rpartition("}")
            prefix = next((prefix for end, prefix in _PREFIXES.items() if re.search(f"/{end}$", space)), "x")
            names[name] = f"{prefix}:{local}" if space else local
        return names[name]

    attributes = "".join(f' {spell(name)}="{_escape(value)}"' for name, value in element.items())
    if not len(element) and not element.text:
        yield f"<{spell(element.tag)}{attributes}/>"
        return
    yield f"<{spell(element.tag)}{attributes}>{_escape(element.text or '')}"
    for child in element:
        yield from _respelt(child, names)
    yield f"</{spell(element.tag)}>"


def _escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")


def tokens(xml: str) -> Iterator[tuple[str, ...]]:
    return map(re.Match.groups, _TOKEN.finditer(xml))


def parse_equation(rest: str) -> Element:
    """The tree of an equation's token."""
    xml = f"<m:oMath{rest}" + "</m:oMath>" * ("<" in rest or not rest.rstrip().endswith("/>"))
    prefixes = set(re.findall(r"[<\s](\w+):\w", xml)) - {"xml", "xmlns"}
    spaces = "".join(f' xmlns:{prefix}="{prefix}"' for prefix in prefixes)
    return parse_xml(f"<equation{spaces}>{xml}</equation>")
