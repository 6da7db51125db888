"""Any file to Markdown, or one error that says why not."""

import stat
from dataclasses import dataclass, field, replace
from pathlib import Path

from open_deep_research.core.errors import DocumentError, ResearchError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.charset import without_surrogates
from open_deep_research.documents.formats import identify
from open_deep_research.documents.limits import MAX_FILE_BYTES, Allowance
from open_deep_research.documents.payload import Payload
from open_deep_research.documents.senses import Senses


@dataclass(frozen=True, kw_only=True)
class MarkdownConverter:
    """Reads a document by what its bytes are, whatever it is called. Safe to share between threads."""

    max_bytes: int = MAX_FILE_BYTES
    max_depth: int = 4
    """How many containers may lie within one another."""
    senses: Senses = field(default_factory=Senses)

    def convert(self, path: str | Path, *, whole_page: bool = False) -> Document:
        """Read a file. `whole_page` keeps the menus, footers and hidden parts of a web page."""
        path = Path(path)
        try:
            data = self._load(path)
        except (OSError, ValueError, DocumentError) as error:
            raise _refusal(str(path), getattr(error, "strerror", None) or str(error)) from error
        return self.convert_bytes(data, name=path.name, whole_page=whole_page)

    def convert_bytes(
        self, data: bytes, *, name: str = "", content_type: str = "", url: str = "", whole_page: bool = False
    ) -> Document:
        """Read bytes. `name` and `content_type` are hints; links are resolved against `url`."""
        allowance = Allowance(file_bytes=self.max_bytes)
        return self._convert(
            Payload(data, self._convert, name, content_type, url, whole_page, senses=self.senses, allowance=allowance)
        )

    def _load(self, path: Path) -> bytes:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise DocumentError("it is a folder" if stat.S_ISDIR(status.st_mode) else "it is not a regular file")
        self._check_size(status.st_size)
        return path.read_bytes()

    def _check_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise DocumentError(f"it is too large ({size:,} bytes; the limit is {self.max_bytes:,})")

    def _convert(self, payload: Payload) -> Document:
        subject = payload.name or "the document"
        try:
            document = self._read(payload)
        except DocumentError as error:
            raise _refusal(subject, str(error)) from error
        except ResearchError:
            raise
        except Exception as error:  # Parsers raise anything at all on damaged input.
            raise _refusal(subject, f"it seems damaged ({type(error).__name__}: {str(error)[:200]})") from error
        return replace(
            document,
            text_content=without_surrogates(document.text_content),
            title=" ".join(without_surrogates(document.title).split()),
            marks=tuple(mark._replace(locator=without_surrogates(mark.locator)) for mark in document.marks),
            notes=tuple(map(without_surrogates, document.notes)),
        )

    def _read(self, payload: Payload) -> Document:
        if not payload.data:
            raise DocumentError("it is empty")
        self._check_size(len(payload.data))
        if payload.depth > self.max_depth:
            raise DocumentError(f"it lies within more than {self.max_depth} containers")
        kind = identify(payload)
        if kind is None:
            raise DocumentError(f"it is binary data of an unknown format (it begins {payload.data[:8].hex(' ')})")
        if kind.read is None:
            raise DocumentError(f"it is {kind.name}, which is not a supported format")
        document = kind.read(payload)
        if not document.text_content.strip():
            raise DocumentError("; ".join(document.notes) or "it is empty of text")
        return document


def _refusal(subject: str, cause: str) -> DocumentError:
    return DocumentError(without_surrogates(" ".join(f"Cannot read {subject}: {cause}".split())))
