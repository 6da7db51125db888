"""What a site's API reader is given, and what it gives back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, Self
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from open_deep_research.browser.archive_service import ArchiveClient
from open_deep_research.core.addresses import host_of
from open_deep_research.net.response import Response


class Address(NamedTuple):
    """A web address in parts. `path` and `query` are decoded."""

    url: str
    host: str
    path: str
    query: Mapping[str, str]

    @classmethod
    def parse(cls, url: str) -> Self:
        parts = urlsplit(url)
        return cls(url, host_of(url), unquote(parts.path), dict(parse_qsl(parts.query)))

    @property
    def origin(self) -> str:
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc}"

    def number(self, name: str, default: int, most: int = 1_000_000) -> int:
        """Return a parameter as a whole number up to `most`, or the default if it is none."""
        value = self.query.get(name, "")
        return min(int(value), most) if value.isascii() and value.isdigit() and len(value) < 16 else default

    def changed(self, **values: object) -> str:
        """Return the address with other values for these parameters."""
        return f"{self.origin}{quoted(self.path)}?{urlencode({**self.query, **values})}"


class Page(NamedTuple):
    title: str
    markdown: str


class Site(Protocol):
    name: str

    def read(self, caller: ArchiveClient, address: Address) -> Page | Response | None:
        """Return what the address shows, as Markdown or as a file. Return None if the API has no route for it."""


def quoted(path: str) -> str:
    return quote(path, safe="/:,", errors="replace")


def plain(value: object) -> str:
    """Write a value on one line, so that it can neither end a table's cell nor be a link."""
    text = "" if value is None else " ".join(str(value).split())
    return text.replace("|", r"\|").replace("](", "] (")


def link(text: object, url: str) -> str:
    label = plain(text).replace("[", "(").replace("]", ")")
    return f"[{label}]({quote(url, safe='%/:?&=#+,@')})"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Write a table of cells that are Markdown already."""
    if not (lines := list(rows)):
        return "Nothing is listed."
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *lines))


def page(title: str, *blocks: str) -> Page:
    title = " ".join(title.split())
    return Page(title, "\n\n".join(filter(None, (f"# {plain(title)}", *blocks))))


def minute(time: str | None) -> str:
    """Shorten an ISO time to its day and minute."""
    return (time or "")[:16].replace("T", " ")
