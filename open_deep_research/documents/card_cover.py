"""Read a card from the layout of a document's first page."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from open_deep_research.core.organisations import COMPANY, is_organisation
from open_deep_research.documents.card import Card, doi_in, first_date, joined_authors

_LINES_READ = 40
_LONGEST_TITLE = 250
_LONGEST_LABEL = 160
_NO_TITLE = re.compile(
    r"(?i:(table of )?contents|abstract|(\d\W* )?introduction|draft|confidential)|.*:|[a-z]+ [a-z].{60,}", re.DOTALL
)
_CITE_AS = re.compile(r"(?i:(?:recommended|suggested) citation|cite as)[^“\"]{0,200}[“\"]([^”\"]{10,250})[”\"]")
_FORM = re.compile(r"(?i:form(?:ular|ulaire)?) (?=\S*\d)([A-Z\d][A-Z\d/-]{0,11})(?!\w)")
_GENRE = re.compile(
    r"\W*(?:[a-zýþ] ?(?=[A-Z]{2}))?((?:[A-Z][\w'’-]* ){0,3}?(?i:report|agreement|contract|lease|manual|handbook|guide"
    r"|thesis|dissertation|minutes|memorandum|invoice|policy|prospectus|specification|press release|transcript))\b"
    r"(?! (?!(?:of|on|for|to|under|between|pursuant)\b)[a-z])"
)
_NUMBERED_GENRE = re.compile(r"(?:19|20)\d\d ")
_PERIOD_BEFORE = re.compile(r"\b(?i:for the) (?:[^\W\d]+ ){1,4}$")
_COPYRIGHT = re.compile(r"(?:©|[Cc]opyright) ?((?:19|20)\d\d)\b(?![-–])")
_OWN_DOI = re.compile(r"(?i:\bdoi\b)")
_BYLINE = re.compile(r"(?:By|BY|by|(?:Written|Prepared) by|Authors?:):? (.+)")
_PAPER = re.compile(r"^abstract\b|\S@\w", re.IGNORECASE | re.MULTILINE)
_BETWEEN_NAMES = re.compile(r"\^[\w,]+|[∗*†‡§¶,;&·\n]|\band\b")
_PARTICLES = {"van", "von", "de", "der", "den", "del", "da", "di", "la", "le", "bin", "al"}


class Printed(NamedTuple):
    """A paragraph, with the size of its type. All sizes are equal where they are not known."""

    text: str
    size: float


def read_cover(paragraphs: Sequence[Printed], stated: Card) -> Card:
    """Return the card of a first page. `stated` holds what the file's properties say, and can be trusted."""
    top = [Printed(text.strip(), size) for text, size in paragraphs[:_LINES_READ] if text.strip()]
    labels = _labels(top)
    at, printed = _printed_title(top)
    issuer = next((line for line in labels if COMPANY.fullmatch(line)), "")
    form = next((f"Form {found[1]}" for line in labels if (found := _FORM.match(line)) and len(line) < 40), "")
    genre = _genre([printed, *labels])
    date, period = _date([*labels, *_labels(paragraphs[_LINES_READ:])], top)
    kind = f"{genre} ({form})" if genre and form else genre or form
    cited_as = next((found[1] for text, _ in top if (found := _CITE_AS.search(text))), "")
    title = stated.title or " ".join(cited_as.split()).rstrip(".,") or printed
    # The largest words on a form name the office that takes it, and those on many covers only the issuer or the kind.
    if issuer and kind and (form or _NUMBERED_GENRE.sub("", title).casefold() in (issuer.casefold(), genre.casefold())):
        what = title if not form and _NUMBERED_GENRE.match(title) else kind
        title = f"{issuer}: {', '.join(filter(None, [what, period]))}"
    author = issuer if form and issuer else _byline(top, at) or stated.author or issuer
    return Card(title, author, date or stated.date, kind or stated.kind, stated.doi or _doi(paragraphs))


def _labels(paragraphs: Sequence[Printed]) -> list[str]:
    """Return the lines that stand by themselves. Running text names dates and firms that are not the document's."""
    lines = (" ".join(line.strip("_ ").split()) for text, _ in paragraphs for line in text.splitlines())
    return [line for line in lines if 0 < len(line) <= _LONGEST_LABEL and not _is_sentence(line)]


def _is_sentence(line: str) -> bool:
    words = line.split()
    return sum(word.islower() for word in words) > (3 if line.endswith(".") else 8)


def _printed_title(top: Sequence[Printed]) -> tuple[int, str]:
    """Return the short paragraph in the largest type, or the first of several, after the index of its last part."""
    fitting = [
        at
        for at, (text, size) in enumerate(top)
        if size and len(text) <= _LONGEST_TITLE and sum(map(str.isalpha, text[:40])) > 3
        if not _NO_TITLE.fullmatch(text) and not (at and _BYLINE.match(text))
    ]
    if not fitting:
        return -1, ""
    at = max(fitting, key=lambda index: round(top[index].size))
    largest, smallest = top[at].size, min(size for _, size in top if size)
    near = [index for index in fitting if top[index].size >= 0.85 * largest > 1.2 * smallest]
    title = top[at].text
    # A designer sets the lines of one title in sizes that differ a little.
    if at - 1 in near:
        title = f"{top[at - 1].text} {title}"
    # Small capitals change the size from line to line, which splits a title.
    if at + 1 in fitting and title.endswith("-") and title[-2].isalpha():
        at, title = at + 1, title[:-1] + top[at + 1].text
    return at, " ".join(title.split())


def _genre(lines: Sequence[str]) -> str:
    found = (_GENRE.match(_NUMBERED_GENRE.sub("", line, count=1)) for line in lines)
    return next((match[1].capitalize() for match in found if match), "")


def _date(labels: Sequence[str], top: Sequence[Printed]) -> tuple[str, str]:
    """Return the date in ISO form, and as it is printed, with the words that say what period it ends."""
    for line in labels:
        written, date = first_date(line)
        if date:
            period = _PERIOD_BEFORE.search(line[: line.find(written)])
            return date, f"{period[0].lower() if period else ''}{written}"
    year = _COPYRIGHT.search("\n".join(text for text, _ in top))
    return (year[1], year[1]) if year else ("", "")


def _doi(paragraphs: Sequence[Printed]) -> str:
    """Return the page's one DOI. Several are a list of other works."""
    found = {doi_in(line) for text, _ in paragraphs for line in text.splitlines() if _OWN_DOI.search(line)} - {""}
    return found.pop() if len(found) == 1 else ""


def _byline(top: Sequence[Printed], title_at: int) -> str:
    """Return the names after "By", or those under a paper's title."""
    for text, _ in top[: title_at + 4]:
        if (line := _BYLINE.match(text)) and (names := _names(line[1])[0]):
            return joined_authors(names)
    if title_at < 0 or not any(_PAPER.search(text) for text, _ in top):
        return ""
    authors: list[str] = []
    for text, _ in top[title_at + 1 :]:
        names, rest = _names(text)
        # A lone name after the list is more likely an employer.
        if text.startswith("^") or not names or (authors and len(names) == 1 and not _BETWEEN_NAMES.search(text)):
            break
        authors += names
        if rest:
            # Names that no sign separates cannot be told apart.
            is_names = all(word[0].isupper() for word in rest.split()) and not is_organisation(rest)
            authors += ["et al."] if is_names and len(rest.split()) > 3 else []
            break
    return joined_authors(authors)


def _names(text: str) -> tuple[list[str], str]:
    """Return the personal names with which a text begins, and the first piece that is none."""
    names: list[str] = []
    for piece in _BETWEEN_NAMES.split(text):
        if not (words := [word for word in piece.split() if any(map(str.isalnum, word))]):
            continue
        name, own = " ".join(words), [word for word in words if word not in _PARTICLES]
        is_name = len(own) >= 2 and sum(len(word.rstrip(".")) > 1 for word in own) <= 3
        if not is_name or is_organisation(name) or not all(_is_name_word(word) for word in own):
            return names, name
        names.append(name)
    return names, ""


def _is_name_word(word: str) -> bool:
    return word[0].isupper() and re.sub(r"[-.'’]", "", word).isalpha()
