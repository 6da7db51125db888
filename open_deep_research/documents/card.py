"""A document's card: what it says of its own title, author, date, kind and DOI."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

from open_deep_research.core.evidence import Document
from open_deep_research.core.text import clip
from open_deep_research.documents.charset import without_surrogates
from open_deep_research.retrieval.dates import take_dates

_MOST_AUTHORS = 30
_LONGEST_DETAIL = 1000
_DOI = re.compile(r"\b10\.\d{4,9}/[^\s\"<>|]+")
_ISO_DATE = re.compile(r"([12]\d{3})(?:[-/](0?[1-9]|1[0-2])(?:[-/](0?[1-9]|[12]\d|3[01]))?)?(?:[T ].*|/*)")
_PLACEHOLDER_TITLE = re.compile(
    r"untitled.*|unknown|\(?anonymous\)?|title|(document|slide|presentation) ?\d*|powerpoint presentation"
    r"|microsoft \w+ - .*|.*\.(docx?|pdf|dvi|tex|indd|qx[dp]|rtf|xlsx?|pptx?|e?ps|odt|txt|fm|wpd)|[\W\d_]*"
    r"|(scan|img|image|doc)[\W\d_]*|scanned (document|image).*|[\da-f-]{16,}",
    re.IGNORECASE,
)
_PLACEHOLDER_AUTHOR = re.compile(
    r"(\w+ ){0,2}user ?\d*|admin(istrator)?|author|owner|unknown.*|\(?anonymous\)?|python-\w+|openpyxl|apache poi"
    r"|https?://.*|your name|[\W\d_]*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Card:
    """The fields of `Document` that describe it. Each is "" if it is not known."""

    title: str = ""
    author: str = ""
    date: str = ""
    kind: str = ""
    doi: str = ""

    def onto(self, document: Document) -> Document:
        """Return the document with those of its fields that are empty filled in."""
        lacking = {name: value for name, value in asdict(self).items() if not getattr(document, name)}
        tidy = {name: clip(without_surrogates(value), _LONGEST_DETAIL) for name, value in lacking.items()}
        return replace(document, **tidy)  # type: ignore[arg-type]


def sound_title(stated: str) -> str:
    """Return a title from a file's properties, or "" if a program left it there."""
    return "" if _PLACEHOLDER_TITLE.fullmatch(stated.strip()) else stated.strip()


def joined_authors(names: Iterable[str]) -> str:
    """Join names as `Document.author` holds them, without the account names that programs fill in."""
    real = [name for name in dict.fromkeys(map(str.strip, names)) if not _PLACEHOLDER_AUTHOR.fullmatch(name)]
    return "; ".join(real if len(real) <= _MOST_AUTHORS else [*real[:_MOST_AUTHORS], "et al."])


def doi_in(text: str) -> str:
    if not (found := _DOI.search(text)):
        return ""
    doi = found[0].partition("](")[0].rstrip(".,;]")
    return doi.rstrip(").") if doi.count(")") > doi.count("(") else doi


def first_date(text: str) -> tuple[str, str]:
    """Return the first date that has a year, as written and in ISO form. One such as 03/04/2020 gives only its year."""
    dated = [date for date in take_dates(text)[0] if date.readings[0].year]
    if not dated:
        return "", ""
    date = min(dated, key=lambda each: text.find(each.text))
    if len({day.year for day in date.readings}) > 1:
        return "", ""
    parts = date.readings[0] if len(set(date.readings)) == 1 else date.readings[0][:1]
    return date.text, "-".join(f"{part:02}" for part in parts if part)


def iso_date(stated: str) -> str:
    """Return the date in a field of metadata."""
    if match := _ISO_DATE.fullmatch(stated.strip()):
        return "-".join(part.zfill(2) for part in match.groups() if part)
    return first_date(stated[:100])[1]
