"""What a reader is handed: the bytes, what is claimed about them, and a way to read files inside them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.charset import decode, looks_like_text
from open_deep_research.documents.senses import Senses

if TYPE_CHECKING:
    from zipfile import ZipFile

MAX_FILE_BYTES = 200_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_MEMBERS = 10_000


@dataclass
class Allowance:
    """What one conversion may still unpack. Containers within containers all draw on the same one."""

    file_bytes: int = MAX_FILE_BYTES
    unpacked_bytes: int = MAX_UNPACKED_BYTES
    members: int = MAX_MEMBERS

    def check(self, size: int) -> None:
        if size > self.file_bytes:
            raise DocumentError(f"it is too large unpacked (the limit for one file is {self.file_bytes:,} bytes)")

    def spend(self, size: int) -> None:
        """Count one file."""
        self.check(size)
        self.spend_in_all(size)

    def spend_in_all(self, size: int) -> None:
        if size > self.unpacked_bytes:
            raise DocumentError(f"it passes the limit of {MAX_UNPACKED_BYTES:,} unpacked bytes in all")
        self.unpacked_bytes -= max(size, 0)

    def admit(self, count: int) -> int:
        """How many of `count` members may be read."""
        count = min(count, self.members)
        self.members -= count
        return count


@dataclass(frozen=True)
class Payload:
    data: bytes = field(repr=False)
    convert: Callable[["Payload"], Document] = field(repr=False)
    name: str = ""
    content_type: str = ""
    url: str = ""
    whole_page: bool = False
    depth: int = 0
    """How many containers this file lies within."""
    senses: Senses = field(default_factory=Senses, repr=False)
    allowance: Allowance = field(default_factory=Allowance, repr=False)

    @cached_property
    def archive(self) -> "ZipFile":
        from open_deep_research.documents.package import open_zip

        return open_zip(self.data)

    @cached_property
    def is_text(self) -> bool:
        return looks_like_text(self.data)

    @cached_property
    def text(self) -> str:
        return decode(self.data, self.content_type)

    @property
    def suffix(self) -> str:
        """A hint, like `media_type`: it may settle only what the bytes leave open."""
        return PurePosixPath(self.name or urlsplit(self.url).path).suffix.lower()

    @property
    def media_type(self) -> str:
        return self.content_type.partition(";")[0].strip().lower()

    def read_inner(self, data: bytes, *, name: str = "", content_type: str = "") -> Document:
        """Convert a member or an attachment. Raises `DocumentError`, as for any file."""
        return self.convert(
            replace(self, data=data, name=name, content_type=content_type, url="", depth=self.depth + 1)
        )
