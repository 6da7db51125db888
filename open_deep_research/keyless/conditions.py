"""Finds what a question is about, by its names, years and pages, and checks that the evidence is about the same.

A small reader gives the nearest thing that it sees. Asked about one company, it quotes another's figure.
"""

import re
from collections.abc import Sequence

from open_deep_research.core.evidence import Passage, Source
from open_deep_research.retrieval.long_document import is_long
from open_deep_research.retrieval.names import names_in
from open_deep_research.retrieval.terms import STOP_WORDS, fold, stems

_WORD = re.compile(r"[^\W_]+")
_OWNER = re.compile(r"\b(\w+)['’]s\b", re.I)
_YEAR = re.compile(r"(?<![\d.,])(?:1[5-9]|20)\d\d(?![\ds]|[.,]\d)")
_SHORT_YEAR = re.compile(r"\b([FC]Y) ?'?(\d\d)\b")
_FISCAL = re.compile(r"\b[FC]Y ?(?=\d{4}\b)", re.I)
_PERIOD = re.compile(r"\b(\d{4}) ?(?:[-–—/]|to|until) ?(\d{4}|\d\d)\b")
_OPEN_PERIOD = re.compile(r"\bsince (\d{4})\b", re.I)
_PAGE = re.compile(r"\b(?:on|in|at|of) (?:the )?(?:(?:page|slide) ?\(?(\d+)|(first|cover|last) (?:page|slide))\b", re.I)
_FRONT_MATTER = 1000
_CHARACTERS_PER_MENTION = 15_000
_LEAST_MENTIONS = 5


def unmet(question: str, evidence: Sequence[Passage]) -> list[str]:
    """List the question's names, years and pages that neither the passages nor their documents are about."""
    pages = [page[0].split(maxsplit=1)[1] for page in _PAGE.finditer(question) if not _has_page(evidence, page)]
    question = plain_years(_PAGE.sub("", question))
    sources = {passage.source for passage in evidence}
    text = "\n".join([*(passage.in_context for passage in evidence), *map(_identity, sources)])
    known = stems(text) | stems(re.sub(r"\d+", " ", text)) | _initials(text)
    capitalised = stems(" ".join(word for word in _WORD.findall(text) if word[0].isupper()))
    names = [
        name
        for name in _names(question, sources)
        if not _is_among(name, known, capitalised) and not any(_dwells_on(source, name) for source in sources)
    ]
    years = [year for year in _YEAR.findall(question) if not covers_year(text, int(year))]
    return list(dict.fromkeys([*names, *years, *pages]))


def plain_years(text: str) -> str:
    """Write "FY2018" and "FY18" as "2018"."""
    return _FISCAL.sub("", _SHORT_YEAR.sub(r"\1 20\2", text))


def covers_year(text: str, year: int) -> bool:
    """Tell whether the text names the year, or a period that includes it."""
    text = plain_years(text)
    periods = [(start, start[: 4 - len(end)] + end) for start, end in _PERIOD.findall(text)]
    periods += [(start, "9999") for start in _OPEN_PERIOD.findall(text)]
    return str(year) in re.findall(r"\d+", text) or any(int(start) <= year <= int(end) for start, end in periods)


def is_about(source: Source, word: str) -> bool:
    """Tell whether a word names the document's own subject, which its passages need not repeat."""
    return word in stems(_identity(source, front_matter=0)) or (word.isalpha() and _is_name(source, word))


def _identity(source: Source, front_matter: int = _FRONT_MATTER) -> str:
    document = source.document
    return "\n".join([source.caption(), document.author, document.date, source.text[:front_matter]])


def _names(question: str, sources: set[Source]) -> list[str]:
    """List the words that the question writes as names. If it has no capitals to go by, the documents decide."""
    words = [word for word in _WORD.findall(question) if len(word) > 1 and not word.isdigit()]
    words = [word for word in words if word.lower() not in STOP_WORDS]
    named = {word for name in names_in(question, skip_first_words=True) for word in _WORD.findall(name)}
    if named and not question.isupper():
        return [word for word in words if word in named]
    # An owner that a long document never mentions is not its subject, however it is written.
    owners = _OWNER.findall(question) if any(map(is_long, sources)) else []
    strangers = [owner for owner in owners if not any(owner.lower() in source.text.lower() for source in sources)]
    return [word for word in words if word in strangers or any(_is_name(source, word, least=1) for source in sources)]


def _is_name(source: Source, word: str, least: int = _LEAST_MENTIONS) -> bool:
    """Tell whether the document always gives the word a capital, in the middle of a sentence too."""
    if re.search(rf"(?<![\w./@]){re.escape(word.lower())}(?!\.?\w)", source.text):
        return False
    return len(re.findall(rf"(?<=[a-z,] ){re.escape(word.capitalize())}\b", source.text)) >= least


def _dwells_on(source: Source, name: str) -> bool:
    """Tell whether the document names something throughout, and not in passing as it would a competitor."""
    mentions = len(re.findall(rf"\b{re.escape(name)}\b", source.text, re.I))
    return mentions >= max(_LEAST_MENTIONS, len(source.text) / _CHARACTERS_PER_MENTION)


def _is_among(word: str, known: set[str], names: set[str]) -> bool:
    return all(stem in known or any(_are_akin(stem, name) for name in names) for stem in stems(word))


def _are_akin(one: str, other: str) -> bool:
    """Tell "Canada" and "Canadian" from "Austria" and "Australia"."""
    shorter, longer = sorted((len(one), len(other)))
    shared = max(4, shorter - 1, longer - 3)
    return (one + other).isalpha() and shorter >= shared and one[:shared] == other[:shared]


def _initials(text: str) -> set[str]:
    """Return the abbreviations of the text's names: "uk" for "United Kingdom" and for "U.K."."""
    return {fold("".join(word[0] for word in _WORD.findall(name) if word[0].isupper())) for name in names_in(text)}


def _has_page(evidence: Sequence[Passage], page: re.Match[str]) -> bool:
    def is_on_it(passage: Passage) -> bool:
        marks = passage.source.document.marks
        if not marks:
            return page[0].lower() in passage.text.lower()
        if page[1]:
            return page[1] in re.findall(r"\d+", passage.locator)
        return passage.locator == marks[-1 if page[2].lower() == "last" else 0].locator

    return any(map(is_on_it, evidence))
