"""XML as a tree without namespaces, so that the dialects of a format read alike."""

from xml.etree.ElementTree import Element, ParseError, fromstring

from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.charset import decode


def parse_xml(source: bytes | str, *, keep_namespaces: bool = False) -> Element:
    """Tags lose their namespace, and an attribute that has one is named ":local". Entities are refused."""
    text = source if isinstance(source, str) else decode(source)
    if "<!ENTITY" in text and "<!DOCTYPE" in text:
        raise DocumentError("its XML declares entities, which are not expanded")
    try:
        root = fromstring(text.lstrip())
    except ParseError as error:
        raise DocumentError(f"its XML is damaged ({error})") from error
    if not keep_namespaces:
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
            for name in element.keys():  # noqa: SIM118 (a list, and not a view)
                if name[0] == "{":
                    element.set(f":{name.rpartition('}')[2]}", element.attrib[name])
    return root


def attribute(parent: Element, path: str, name: str, default: str = "") -> str:
    element = parent.find(path)
    return default if element is None else element.get(name, default)


def text_of(element: Element | None) -> str:
    return "" if element is None else " ".join("".join(element.itertext()).split())
