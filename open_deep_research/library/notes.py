"""Defines a note, and the shorter forms in which it is shown."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, JsonValue, ValidationError, model_validator

from open_deep_research.core import clock
from open_deep_research.core.errors import ResearchError
from open_deep_research.core.text import clean_value, clip

Kind = Literal["finding", "source", "plan", "report", "note"]
Confidence = Literal["unverified", "checked", "verified", "disputed"]
Volatility = Literal["stable", "slow", "medium", "fast"]
FRESH_DAYS = {"slow": 180, "medium": 30, "fast": 3}

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")


class NoteError(ResearchError):
    """A note that cannot be read or saved."""


class NoSuchNoteError(NoteError):
    """Nothing in the library has that id or name."""


def utc_timestamp(value: Any) -> str:
    """Convert a date or time to ISO text in UTC, which sorts by time. Raise `ValueError` if it is neither."""
    try:
        parsed = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else value.strip())
        return (parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)).isoformat(timespec="seconds")
    except (ValueError, AttributeError, OverflowError):
        raise ValueError("write a date as YYYY-MM-DD") from None


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | dict | BaseModel) else value


def _topics(value: Any) -> Any:
    items = value.split(",") if isinstance(value, str) else value
    if not isinstance(items, list | tuple | set) or not all(isinstance(item, str) for item in items):
        return value
    return list(dict.fromkeys(filter(None, (" ".join(item.split()).lstrip("#").lower() for item in items))))


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Timestamp = Annotated[str, BeforeValidator(utc_timestamp)]


class NoteSource(BaseModel, extra="allow"):
    """A source of a note: its address, the quote, where that stands (`locator`), and when it was fetched."""

    url: str
    title: str = ""
    quote: str = ""
    locator: str = ""
    retrieved_at: str = ""
    archived_at: str | None = None
    """Set if `url` is an old copy of a page: when the copy was made."""

    @property
    def page(self) -> str:
        """Return the address without its fragment, which all quotes from one page or file share."""
        return self.url.partition("#")[0]

    @model_validator(mode="before")
    @classmethod
    def _from_other_forms(cls, value: Any) -> Any:
        """Accept a bare address, or a run's `Citation`."""
        if isinstance(value, BaseModel):
            value = value.model_dump(include=set(cls.model_fields))
        return clean_value({"url": value} if isinstance(value, str) else value)


class Card(BaseModel):
    """A summary of a note, as search returns it: enough to decide whether to read the note."""

    id: str
    kind: Kind
    title: str
    summary: str
    topics: list[str]
    confidence: Confidence
    stale: bool
    created_at: str
    checked_at: str | None
    run: str
    sources: int
    """How many different pages or files it quotes."""
    tokens: int
    """About how long the whole note is."""
    score: float | None = None
    """Higher is better, within one list."""


class Heading(NamedTuple):
    """A heading in a note's body, with the character offsets of its section."""

    level: int
    title: str
    start: int
    end: int


class Note(BaseModel):
    """A note in the library: the fields of its front matter, and its Markdown `body`.

    docs/library.md describes each field.
    """

    id: str
    kind: Annotated[Kind, BeforeValidator(_lower)] = "note"
    title: str = ""
    summary: str = ""
    topics: Annotated[list[str], BeforeValidator(_topics)] = []
    confidence: Annotated[Confidence, BeforeValidator(_lower)] = "unverified"
    volatility: Annotated[Volatility, BeforeValidator(_lower)] = "stable"
    created_at: Timestamp
    checked_at: Timestamp | None = None
    """When it was last compared with its sources."""
    run: str = ""
    key: str = ""
    """A program's own name for the note. Adding the same key again updates this note."""
    links: Annotated[list[str], BeforeValidator(_listed)] = []
    """The ids of other notes; the name as written where no note has it."""
    sources: Annotated[list[NoteSource], BeforeValidator(_listed)] = []
    body: str = ""
    extra: dict[str, JsonValue] = {}
    """The front matter's other keys."""
    path: str = ""
    """Within the notes folder."""

    @property
    def stale_at(self) -> str | None:
        """Return the time at which the note needs a new check, or None if it is stable."""
        if self.volatility == "stable":
            return None
        since = min(datetime.fromisoformat(self.checked_at or self.created_at), datetime(9000, 1, 1, tzinfo=UTC))
        return utc_timestamp(since + timedelta(days=FRESH_DAYS[self.volatility]))

    @property
    def stale(self) -> bool:
        """Tell whether the note is due for a check."""
        return (due := self.stale_at) is not None and due <= clock.now()

    def card(self, score: float | None = None) -> Card:
        """Summarise the note as a `Card`.

        Args:
            score: Its relevance, if the card is a search result.
        """
        shared = self.model_dump(include={"id", "kind", "confidence", "created_at", "checked_at", "run"})
        return Card(
            **shared,
            title=clip(self.title, 160),
            summary=clip(self.summary or self.body, 300),
            topics=self.topics[:8],
            stale=self.stale,
            sources=len({source.page for source in self.sources}),
            tokens=tokens_in(self.body + "".join(source.quote for source in self.sources)),
            score=score,
        )

    def outline(self) -> list[Heading]:
        """List the body's headings. Each one's section includes its subsections."""
        found: list[Heading] = []
        unclosed: list[int] = []
        offset, fence = 0, ""
        for line in self.body.split("\n"):
            if (mark := _FENCE.match(line)) and mark[1].startswith(fence):
                fence = "" if fence else mark[1]
            elif not fence and (heading := _HEADING.match(line)):
                while unclosed and found[unclosed[-1]].level >= len(heading[1]):
                    at = unclosed.pop()
                    found[at] = found[at]._replace(end=offset)
                unclosed.append(len(found))
                found.append(Heading(len(heading[1]), heading[2].strip(), offset, len(self.body)))
            offset += len(line) + 1
        return found

    def section(self, name: str) -> str:
        """Return one section of the body, with its heading.

        Args:
            name: The heading, else its number in the outline, else words that it contains.

        Raises:
            NoteError: No section matches.
        """
        wanted, outline = name.strip().casefold(), self.outline()
        found = [heading for heading in outline if heading.title.casefold() == wanted]
        found += [heading for number, heading in enumerate(outline, 1) if str(number) == wanted]
        found += [heading for heading in outline if wanted in heading.title.casefold()]
        if not found:
            known = clip(", ".join(heading.title for heading in outline), 200) or "none"
            raise NoteError(f"Note {self.id} has no section {name!r}. Its sections: {known}")
        return self.body[found[0].start : found[0].end].strip()


class Saved(Note):
    """A note as `Library.add` returns it."""

    is_new: bool
    """False if the library had this note already."""
    duplicates: list[Card] = []
    """Other notes with nearly the same words. They may still disagree."""


class Found(list[Card]):
    """Search results, best first. `method` says how they were ranked, and `warnings` what was left out."""

    def __init__(self) -> None:
        super().__init__()
        self.method: Literal["hybrid", "keywords"] = "keywords"
        self.warnings: list[str] = []


class Problem(BaseModel):
    """Something wrong with a note's file."""

    path: str
    problem: str
    id: str | None = None
    """None for a file that is skipped."""


def validated(fields: dict[str, Any]) -> Note:
    """Make a `Note`, or raise a `NoteError` that names the first invalid field."""
    try:
        return Note.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        place, reason = ".".join(map(str, problem["loc"][:3])), problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "missing":
            raise NoteError(f"{place} is missing") from None
        raise NoteError(f"{place} cannot be {clip(repr(problem['input']), 60)}: {reason}") from None


def tokens_in(text: str) -> int:
    """Estimate a text's tokens. It counts bytes, so it works for any script."""
    return len(text.encode(errors="replace")) // 3 + 1
