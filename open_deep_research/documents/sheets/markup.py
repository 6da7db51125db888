"""XML too large to hold as a tree."""

from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser

# Few elements are alive at once, so they stay in the processor's cache and the garbage collector has little to do.
_CHUNK_BYTES = 4096


def local(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def stream(file: IO[bytes], containers: set[str]) -> Iterator[Element]:
    """Each child of the root and of `containers` within it, whole and in order; it is then let go.

    A container itself comes before its children, for its attributes. This is about twice as fast as `iterparse`,
    as no Python runs for the elements within a child.
    """
    builder = TreeBuilder()
    holder = builder.start("holder", {})
    parser, entered = XMLParser(target=builder), set[Element]()

    def drain(parent: Element, closed: bool) -> Iterator[Element]:
        children = list(parent)
        del parent[:-1]
        if (
            parent is not holder
            and len({child.tag for child in children}) == 1
            and local(children[0]) not in containers
        ):
            yield from children if closed else children[:-1]  # A run of rows.
            return
        for child in children:
            whole = closed or child is not children[-1]
            if parent is holder or local(child) in containers:
                if child not in entered:
                    entered.add(child)
                    yield child
                yield from drain(child, whole)
            elif whole:
                yield child

    while chunk := file.read(_CHUNK_BYTES):
        parser.feed(chunk)
        yield from drain(holder, closed=False)
    parser.close()
    yield from drain(holder, closed=True)
