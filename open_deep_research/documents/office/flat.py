"""Read Office documents that are saved as one XML file, by sorting that into the parts of a package."""

import base64
import re
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, tostring

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.formats import identify
from open_deep_research.documents.office.word import read_word
from open_deep_research.documents.office.word_parts import NUMBER_FORMATS, word_package
from open_deep_research.documents.package import pack
from open_deep_research.documents.payload import Payload
from open_deep_research.documents.xml_tree import parse_xml

_W = "{urn:word}"
_TAGS_SINCE_2007 = {
    "listPr": "numPr",
    "ilfo": "numId",
    "listDef": "abstractNum",
    "list": "num",
    "ilst": "abstractNumId",
    "vmerge": "vMerge",
    "hlink": "fldSimple",
}
_ATTRIBUTES_SINCE_2007 = {":listDefId": ":abstractNumId", ":ilfo": ":numId", ":h-ansi": ":hAnsi"}
_ANNOTATIONS = {"Word.Insertion": "ins", "Word.Deletion": "del", "Word.Comment": "comment"}
_ASIDES = {"footnote": "footnotes", "endnote": "endnotes", "comment": "comments", "hdr": "header", "ftr": "footer"}


def read_flat_package(payload: Payload) -> Document:
    """Read what Word and PowerPoint call an XML document: every part of the package, one after another."""
    parts = {}
    for part in parse_xml(payload.text, keep_namespaces=True).iterfind("{*}part"):
        name = next((value for key, value in part.items() if key.endswith("}name")), "").lstrip("/")
        root = part.find("{*}xmlData/*")
        parts[name] = base64.b64decode(part.findtext("{*}binaryData", "")) if root is None else tostring(root)
    return _read_parts(payload, parts)


def read_flat_opendocument(payload: Payload) -> Document:
    kind = re.search(r"<(?:\w+:)?body\b[^<>]*>\s*<(?:\w+:)?(\w+)", payload.text)
    mimetype = f"application/vnd.oasis.opendocument.{'spreadsheet' if kind and kind[1] == 'spreadsheet' else 'text'}"
    content = re.sub(r"\A\s*<\?xml[^>]*>", "", payload.text)
    return _read_parts(payload, {"mimetype": mimetype.encode(), "content.xml": content.encode()})


def _read_parts(payload: Payload, parts: dict[str, bytes]) -> Document:
    packed = replace(payload, data=pack(parts), depth=payload.depth + 1)
    kind = identify(packed)
    if kind is None or kind.read is None:
        raise DocumentError("it is an Office XML file of a kind that is not supported")
    return kind.read(packed)


def read_word_2003(payload: Payload) -> Document:
    """Read Word 2003's XML. It differs from a docx in some names, and in keeping its notes within the text."""
    root = parse_xml(payload.text)
    for node in root.iter():
        _modernise(node)
    parts = {name: Element(name) for name in _ASIDES.values()}
    for number, node in enumerate([node for node in root.iter() if node.tag in _ASIDES]):
        aside = SubElement(parts[_ASIDES[node.tag]], node.tag, node.attrib | {f"{_W}id": str(number)})
        aside.extend(node)
        del node[:]
        node.tag, node.attrib = f"{node.tag}Reference", {f"{_W}id": str(number)}
    parts["document"] = Element("document")
    parts["document"].extend(root.findall("body"))
    parts |= {name: part for name, tag in (("styles", "styles"), ("numbering", "lists")) for part in root.findall(tag)}
    title = root.findtext("DocumentProperties/Title", "")
    return read_word(replace(payload, data=word_package({name: tostring(part) for name, part in parts.items()}, title)))


def _modernise(node: Element) -> None:
    values = {_ATTRIBUTES_SINCE_2007.get(key, key): value for key, value in node.items() if key.startswith(":")}
    if node.tag == "hlink" and ":dest" in values:
        values[":instr"] = f'HYPERLINK "{values[":dest"]}"'
    elif node.tag == "annotation":
        node.tag = _ANNOTATIONS.get(values.pop(":type", ""), node.tag)
    elif node.tag == "nfc":
        code = values.get(":val", "")
        node.tag, values[":val"] = "numFmt", NUMBER_FORMATS.get(int(code) if code.isdecimal() else 0, "decimal")
    node.tag = _TAGS_SINCE_2007.get(node.tag, node.tag)
    plain = {key: value for key, value in node.items() if key[0] not in ":{"}
    node.attrib = plain | {_W + key[1:]: value for key, value in values.items()}
