"""Define a reader's input: the bytes, their name and type, and a way to read files inside them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from open_deep_research.core.evidence import Document
from open_deep_research.documents.backends import MediaBackends
from open_deep_research.documents.charset import decode, looks_like_text
from open_deep_research.documents.limits import Allowance

if TYPE_CHECKING:
    from open_deep_research.documents.package import Package


@dataclass(frozen=True)
class Payload:
    data: bytes = field(repr=False)
    convert: Callable[["Payload"], Document] = field(repr=False)
    name: str = ""
    content_type: str = ""
    url: str = ""
    whole_page: bool = False
    backends: MediaBackends = field(default_factory=MediaBackends, repr=False)
    allowance: Allowance = field(default_factory=Allowance, repr=False)
    depth: int = 0
    """How many containers this file lies within."""

    @cached_property
    def package(self) -> "Package":
        """Open the data as a zip file."""
        from open_deep_research.documents.package import Package

        return Package(self.data, self.allowance)

    @cached_property
    def is_text(self) -> bool:
        return looks_like_text(self.data)

    @cached_property
    def text(self) -> str:
        return decode(self.data, self.content_type)

    @property
    def suffix(self) -> str:
        """Return the file name's suffix. Like `media_type`, it is only a hint for when the bytes are ambiguous."""
        return PurePosixPath(self.name or urlsplit(self.url).path).suffix.lower()

    @property
    def media_type(self) -> str:
        return self.content_type.partition(";")[0].strip().lower()

    def read_inner(self, data: bytes, *, name: str = "", content_type: str = "", url: str = "") -> Document:
        """Convert a member or an attachment. Raises `DocumentError`, as for any file."""
        return self.convert(
            replace(self, data=data, name=name, content_type=content_type, url=url, depth=self.depth + 1)
        )
