"""Read the objects that are embedded in a document. One that cannot be read is named in its place."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath

from open_deep_research.core.errors import DocumentError, MissingExtraError, ModelError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.formats import identify
from open_deep_research.documents.limits import MAX_MEMBERS
from open_deep_research.documents.ole import wrapped_file
from open_deep_research.documents.package import Relation
from open_deep_research.documents.payload import Payload

_HEADING_MARK = re.compile(r"^#{1,6} ", re.MULTILINE)


class EmbeddedObjects:
    """The objects of one document. `notes` collects what was not read of them."""

    def __init__(self, payload: Payload, notes: list[str]) -> None:
        self.payload = payload
        self.notes = notes

    def read(self, name: str, load: Callable[[], bytes]) -> str:
        """Return an object's text between two markers, or a marker that says why it was not read."""
        name = _tidy(name)
        try:
            document = self.convert(name, load)
        except DocumentError as error:
            return self.unread(name, str(error))
        # Its headings would claim the text that follows the object.
        text = _HEADING_MARK.sub("", document.text_content)
        return f"[Embedded object: {name}]\n\n{text}\n\n[End of embedded object]"

    def read_part(self, relation: Relation | None, program: str = "") -> str:
        """Read the object that a part of an Office package refers to."""
        if relation is None or relation.target not in self.payload.package:
            return self.unread(program, "it is kept outside this file")
        name = program or PurePosixPath(relation.target).stem
        return self.read(name, partial(self.payload.package.read, relation.target))

    def convert(self, name: str, load: Callable[[], bytes]) -> Document:
        """Convert an object. Raises `DocumentError` with the cause alone."""
        if not self.payload.allowance.admit(1):
            raise DocumentError(f"the limit is {MAX_MEMBERS:,} files in all")
        data = load()
        if (kind := identify(Payload(data, self.payload.convert, name))) and kind.is_media:
            raise DocumentError(f"it is {kind.name}")
        try:
            document = self.payload.read_inner(data, name=name)
        except (DocumentError, MissingExtraError, ModelError) as error:
            raise DocumentError(str(error).removeprefix(f"Cannot read {name}: ")) from error
        self.notes += [f"{name}: {note}" for note in document.notes]
        return document

    def unread(self, name: str, cause: str) -> str:
        self.notes.append(f"The embedded object {_tidy(name)} was not read: {cause}.")
        return f"[Embedded object: {_tidy(name)}; not read: {cause}]"


def _tidy(name: str) -> str:
    return " ".join(name.split())[:100] or "unnamed"


def read_wrapped(payload: Payload) -> Document:
    """Read the file inside an OLE object, such as an attached PDF."""
    name, data = wrapped_file(payload.data)
    if (kind := identify(Payload(data, payload.convert, name))) and kind.is_media:
        raise DocumentError(f"it holds {kind.name}")
    return payload.read_inner(data, name=name)
