"""Convert any file to Markdown, or raise one error that says why not."""

import os
import stat
from dataclasses import dataclass, field, replace
from pathlib import Path

from open_deep_research.core.errors import DocumentError, ResearchError, TransientDocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.backends import LocalSpeech, MediaBackends
from open_deep_research.documents.card_sources import with_properties
from open_deep_research.documents.charset import without_surrogates
from open_deep_research.documents.formats import identify
from open_deep_research.documents.limits import MAX_FILE_BYTES, Allowance
from open_deep_research.documents.payload import Payload


def _default_backends() -> MediaBackends:
    # Not through `Settings`: importing it takes longer than most conversions, and it rejects unrelated variables.
    return MediaBackends(speech=LocalSpeech(os.environ.get("ODR_SPEECH_MODEL")))


@dataclass(frozen=True, kw_only=True)
class MarkdownConverter:
    """A converter of files to Markdown. It finds the format from the bytes, and threads can share one.

    Args:
        max_bytes: The size of the largest file to read, also within an archive.
        max_depth: How many archives or mails may lie within one another.
        senses: The OCR and speech backends. The default ones run locally, with the speech model that
            `ODR_SPEECH_MODEL` names when the converter is made.
    """

    max_bytes: int = MAX_FILE_BYTES
    max_depth: int = 4
    senses: MediaBackends = field(default_factory=_default_backends)

    def convert(self, path: str | Path, *, whole_page: bool = False) -> Document:
        """Convert a file to Markdown.

        Args:
            path: The file to read.
            whole_page: Keep the menus, footers and hidden parts of a web page.

        Returns:
            The document. Its `text_content` is never empty, and its `notes` say what was not read.

        Raises:
            DocumentError: The file is missing, empty, too large, damaged, encrypted or of an unsupported format,
                or it needs an extra that is not installed.
        """
        path = Path(path)
        try:
            data = self._load(path)
        except OSError as error:
            raise _refusal(str(path), error.strerror or str(error), TransientDocumentError) from error
        except (ValueError, DocumentError) as error:
            raise _refusal(str(path), str(error)) from error
        return self.convert_bytes(data, name=path.name, whole_page=whole_page)

    def convert_bytes(
        self, data: bytes, *, name: str = "", content_type: str = "", url: str = "", whole_page: bool = False
    ) -> Document:
        """Convert the bytes of a file to Markdown.

        Args:
            data: The file's content.
            name: The file's name, for errors. Its suffix counts only where the bytes are ambiguous.
            content_type: The Content-Type that it was served with, which may declare an encoding.
            url: The address against which links are resolved. Nothing is fetched.
            whole_page: Keep the menus, footers and hidden parts of a web page.

        Returns:
            The document, as from `convert`.

        Raises:
            DocumentError: The data is empty, too large, damaged, encrypted or of an unsupported format,
                or it needs an extra that is not installed.
        """
        allowance = Allowance(file_bytes=self.max_bytes)
        return self._convert(Payload(data, self._convert, name, content_type, url, whole_page, self.senses, allowance))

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
            raise _refusal(subject, str(error), type(error)) from error
        except ResearchError:
            raise
        except MemoryError as error:
            raise _refusal(subject, "there was not enough memory", TransientDocumentError) from error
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
        return with_properties(document, payload.package) if payload.data.startswith(b"PK\x03\x04") else document


def _refusal(subject: str, cause: str, kind: type[DocumentError] = DocumentError) -> DocumentError:
    return kind(without_surrogates(" ".join(f"Cannot read {subject}: {cause}".split())))
