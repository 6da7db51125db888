"""Parse XML, whole or as a stream. XML that declares entities is refused."""

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from xml.parsers import expat

from open_deep_research.core.errors import DocumentError

# With small chunks, few elements of a stream are alive at once, and the garbage collector has little to do.
CHUNK_BYTES = 4096


class _Parser:
    """ElementTree's parser, behind the entity guard.

    Entities can only be declared before the root element, so a second parser checks the input up to there.
    """

    def __init__(self, builder: TreeBuilder) -> None:
        self._parser = XMLParser(target=builder)
        self._in_prolog = True
        self._guard = expat.ParserCreate()
        self._guard.EntityDeclHandler = self._refuse
        self._guard.StartElementHandler = self._end_prolog

    def _refuse(self, *_: object) -> None:
        raise DocumentError("its XML declares entities, which are not expanded")

    def _end_prolog(self, *_: object) -> None:
        self._in_prolog = False

    def feed(self, chunk: bytes | str) -> None:
        if self._in_prolog:
            self._guard.Parse(chunk)
        self._parser.feed(chunk)

    def close(self) -> Element:
        if self._in_prolog:
            self._guard.Parse(b"", True)
        root: Element = self._parser.close()
        return root


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except (ParseError, expat.ExpatError, ValueError, LookupError) as error:  # The last two: an unknown encoding.
        raise DocumentError(f"its XML is damaged ({error})") from error


def parse_xml(source: bytes | str, *, keep_namespaces: bool = False) -> Element:
    """Return the root element of an XML document.

    Args:
        source: The document.
        keep_namespaces: By default tags lose their namespace, so that the dialects of a format read alike, and an
            attribute that has one is named ":local".

    Raises:
        DocumentError: The XML is damaged or declares entities.
    """
    parser, source = _Parser(TreeBuilder()), source.lstrip()
    with _reporting_damage():
        parser.feed(source[:CHUNK_BYTES])
        parser.feed(source[CHUNK_BYTES:])
        root = parser.close()
    return root if keep_namespaces else strip_namespaces(root)


def strip_namespaces(root: Element, unread: Container[str] = ()) -> Element:
    """Drop the namespaces of a tree in place, as `parse_xml` does by default, and return it.

    To save time, the attributes of the tags in `unread` are left as they are.
    """
    for element in root.iter():
        tag = element.tag = _without_namespace(element.tag)
        if tag in unread:
            continue
        for name, value in element.items():
            if name[0] == "{":
                element.set(_without_namespace(name, ":"), value)
    return root


def stream_xml(chunks: Iterable[bytes], containers: set[str]) -> Iterator[Element]:
    """Yield each child of the root, and of the `containers` within it, whole and in order, and then drop it.

    A container comes before its children, for its attributes. Namespaces are kept. This is faster than `iterparse`,
    because no Python runs for the elements within a child. Raises `DocumentError` as `parse_xml` does.
    """
    builder = TreeBuilder()
    holder = builder.start("holder", {})
    parser, entered = _Parser(builder), set[Element]()

    def drain(parent: Element, is_closed: bool) -> Iterator[Element]:
        children = list(parent)
        del parent[:-1]
        for child in children:
            is_whole = is_closed or child is not children[-1]
            if parent is holder or local_name(child) in containers:
                if child not in entered:
                    entered.add(child)
                    yield child
                yield from drain(child, is_whole)
            elif is_whole:
                yield child

    with _reporting_damage():
        for chunk in chunks:
            parser.feed(chunk)
            yield from drain(holder, is_closed=False)
        parser.close()
    yield from drain(holder, is_closed=True)


def local_name(element: Element) -> str:
    return _without_namespace(element.tag)


@lru_cache(maxsize=4096)
def _without_namespace(name: str, prefix: str = "") -> str:
    return prefix + name.rpartition("}")[2]


def attribute(parent: Element, path: str, name: str, default: str = "") -> str:
    """Return an attribute of the first element at `path`."""
    element = parent.find(path)
    return default if element is None else element.get(name, default)


def text_of(element: Element | None) -> str:
    """Return all the text within an element, with its white space collapsed."""
    return "" if element is None else " ".join("".join(element.itertext()).split())
