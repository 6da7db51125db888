"""Which files make up a collection, and the documents in each."""

import codecs
import io
import json
import os
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol
from urllib.parse import quote

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import DocumentError, TransientDocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.core.text import clean_text
from open_deep_research.documents.formats import Format, identify
from open_deep_research.documents.isolated import IncompleteDocument, IsolatedConverter
from open_deep_research.documents.payload import Payload

_RECORD_SUFFIXES = (".jsonl", ".ndjson")
_SIGNATURE_BYTES = 65_536
# A file that hangs its parser must not hold up every run, so one that is slow to fail rests before its next try.
_SLOW_FAILURE_SECONDS = 30
_REST_SECONDS = 3600


class Converter(Protocol):
    def convert(self, path: Path, /) -> Document: ...


class Entry(NamedTuple):
    """A document of a collection."""

    document_id: str
    url: str
    document: Document


class Skipped(NamedTuple):
    """A file or record that is not in the index."""

    line: str
    is_document: bool = True
    """False for a link or a binary file of no known format. Any folder has those, and nobody expects them searched."""
    awaits_ocr: bool = False
    """True if only its pictures are missing, and they will follow. `line` is then the file's name."""


class File(NamedTuple):
    url: str
    version: str
    path: Path
    name: str
    size: int


class Listing(NamedTuple):
    versions: dict[str, str]
    """For each file's address, a value that changes when the file does."""
    paths: dict[str, str]
    sizes: dict[str, int]
    skipped: list[Skipped]

    def file(self, url: str, root: Path) -> File:
        path = Path(self.paths[url])
        return File(url, self.versions[url], path, name_of(path, root), self.sizes[url])


def list_files(root: Path, budget: Budget) -> Listing:
    """List the regular files at or under `root`, which must be resolved. Hidden ones are left out."""
    listing = Listing({}, {}, {}, [])
    pending = [(str(root), root.as_uri().rstrip("/"))]
    while pending:
        path, url = pending.pop()
        try:
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                # What a link may lead to is indexed under its own name.
                target = Path(os.path.realpath(path))
                if not target.is_relative_to(root):
                    line = f"{name_of(Path(path), root)}: a link that leads out of the folder"
                    listing.skipped.append(Skipped(line, is_document=False))
            elif stat.S_ISDIR(status.st_mode):
                budget.check()
                pending += [
                    (entry.path, f"{url}/{quote(os.fsencode(entry.name))}")
                    for entry in os.scandir(path)
                    if not entry.name.startswith(".")
                ]
            elif stat.S_ISREG(status.st_mode):
                listing.versions[url] = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
                listing.paths[url], listing.sizes[url] = path, status.st_size
        except OSError as error:
            listing.skipped.append(Skipped(f"{name_of(Path(path), root)}: {error.strerror}"))
    return listing


def name_of(path: Path, root: Path) -> str:
    return clean_text(path.name if path == root else path.relative_to(root).as_posix())


class FileReader:
    """Reads one file as a document, or as its records.

    Attributes:
        skipped: What could not be read.
        retry_at: When to read it again, if some of it failed for a cause that may lie outside the file.
    """

    def __init__(self, path: Path, name: str, converter: Converter | None, budget: Budget) -> None:
        self._path, self._name, self._converter, self._budget = path, name, converter, budget
        self.skipped: list[Skipped] = []
        self.retry_at: float | None = None
        self._may_read_more_later = False

    def entries(self) -> Iterator[Entry]:
        path, name, started = self._path, self._name, time.monotonic()
        try:
            if may_hold_records(path) and any(_is_record(line) for line in _lines(path)):
                yield from _records(path, name, self.skipped.append)
            else:
                yield Entry(name, path.as_uri(), self._convert())
        except OSError as error:
            self._may_read_more_later = True
            self.skipped.append(Skipped(f"{name}: {error.strerror or error}"))
        except DocumentError as error:
            self._may_read_more_later |= isinstance(error, TransientDocumentError)
            cause = str(error).removeprefix(f"Cannot read {path.name}: ")
            self.skipped.append(Skipped(clean_text(" ".join(f"{name}: {cause}".split())), _has_known_format(path)))
        if self._may_read_more_later:
            self.retry_at = time.time() + (_REST_SECONDS if time.monotonic() - started > _SLOW_FAILURE_SECONDS else 0)

    def _convert(self) -> Document:
        if self._path.suffix.lower() == ".zim":
            raise DocumentError("a ZIM file is searched only when it has a --docs of its own")
        document = (self._converter or IsolatedConverter(budget=self._budget)).convert(self._path)
        self._may_read_more_later = isinstance(document, IncompleteDocument)
        if not document.text_content.strip():
            raise DocumentError(document.notes[0] if document.notes else "no text in it")
        return document


def may_hold_records(path: Path) -> bool:
    return path.suffix.lower() in _RECORD_SUFFIXES


def is_media(path: Path) -> bool:
    try:
        kind = _format_of(path)
    except Exception:  # As below.
        return False
    return kind is not None and kind.is_media


def _format_of(path: Path) -> Format | None:
    with path.open("rb") as file:
        return identify(Payload(file.read(_SIGNATURE_BYTES), lambda _: Document(""), path.name))


def _has_known_format(path: Path) -> bool:
    try:
        return path.suffix.lower() == ".zim" or _format_of(path) is not None
    except Exception:  # A container was recognised, and its parser failed on the part that it was given.
        return True


def _records(path: Path, name: str, skip: Callable[[Skipped], None]) -> Iterator[Entry]:
    url, seen = path.as_uri(), set()
    for number, line in enumerate(_lines(path), 1):
        if not line.strip():
            continue
        try:
            given_id, document = _parse(line)
            document_id = given_id or f"line-{number}"
            if document_id in seen:
                raise DocumentError(f"the id {document_id[:80]!r} is used by an earlier record")
        except DocumentError as error:
            skip(Skipped(f"{name}, line {number}: {error}"))
        else:
            seen.add(document_id)
            yield Entry(document_id, f"{url}#{quote(document_id, safe='')}", document)


def _parse(line: str) -> tuple[str, Document]:
    try:
        record = json.loads(line, strict=False)
    except (ValueError, RecursionError):
        raise DocumentError("not valid JSON") from None
    if not isinstance(record, dict) or not isinstance(record.get("text"), str) or not record["text"].strip():
        raise DocumentError('no "text" in it')
    given_id, title = ("" if record.get(key) is None else clean_text(str(record[key])) for key in ("id", "title"))
    return given_id, Document(clean_text(record["text"]), title)


def _is_record(line: str) -> bool:
    try:
        return bool(_parse(line))
    except DocumentError:
        return False


def _lines(path: Path) -> Iterator[str]:
    """Yield lines one at a time, so that a corpus need not fit in memory."""
    with path.open("rb") as file:
        start = file.peek(4)[:4]
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            encoding = "utf-32" if start == codecs.BOM_UTF32_LE else "utf-16"
            yield from io.TextIOWrapper(file, encoding, errors="replace")
            return
        for line in file:
            try:
                yield line.decode().removeprefix("\ufeff")
            except UnicodeDecodeError:
                from open_deep_research.documents.charset import decode

                yield decode(line)
