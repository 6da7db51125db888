"""From the labels that a model wrote to citations. Quote, address and locator come from the stored source alone."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from open_deep_research.agents.context import Context
from open_deep_research.core.evidence import Passage
from open_deep_research.core.result import Citation
from open_deep_research.retrieval.passages import best_quote
from open_deep_research.runs.evidence import CITATION, Evidence

_SENTENCE_END = re.compile(r"[.!?。]\s+(?=\S)|\n")
_MARK = re.compile(r"\[⚠ [a-z ]+:? ?([^\]]*)\]")
_ADDRESS = re.compile(
    r"\[([^\[\]]*)\]\((https?://[^\s)]+)\)|<?((?:https?://|\bwww\.)[^\s<>\[\]\"']*[^\s<>\[\]\"'.,;:!?)])>?"
)
_CODE_BLOCK = re.compile(r"(^```[^\n`]*\n.*?^```)", re.DOTALL | re.MULTILINE)
_SPACED_CITATION = re.compile(rf"[ \t]?(?:{CITATION.pattern})")


class Claim(NamedTuple):
    """Words, the passages cited for them, and where their labels stand in the text."""

    words: str
    passages: list[Passage]
    start: int
    end: int


def without_invented_labels(context: Context, text: str) -> str:
    """The text with only labels that the run has shown, each in its plain form."""

    def real_ones(citation: re.Match[str]) -> str:
        labels = context.evidence.labels_in(citation)
        for label in labels:
            if not context.evidence.passage(label):
                context.span.warn(f"A citation was dropped, because the run never showed a passage [@{label[:40]}].")
        real = "".join(f"[@{label.lower()}]" for label in labels if context.evidence.passage(label))
        return citation[0] if not labels else real and _space_before(citation) + real

    return _SPACED_CITATION.sub(real_ones, text)


def without_invented_addresses(context: Context, text: str, question: str) -> str:
    def if_seen(link: re.Match[str]) -> str:
        if _was_seen(context, link, question):
            return link[0]
        context.span.warn("An address was dropped, because the run never saw it.")
        return link[1] or "(address removed)"

    # An address in a sample of code claims nothing, and is never a link.
    return "".join(part if n % 2 else _ADDRESS.sub(if_seen, part) for n, part in enumerate(_CODE_BLOCK.split(text)))


def warn_of_invented_addresses(context: Context, answer: str, question: str) -> None:
    """They stay, since an address may be what was asked for."""
    if not all(_was_seen(context, link, question) for link in _ADDRESS.finditer(answer)):
        context.span.warn("The answer holds an address that the run never saw.")


def _was_seen(context: Context, link: re.Match[str], question: str) -> bool:
    url = link[2] or link[3]
    return url in question or context.evidence.has_seen(url)


def without_labels(evidence: Evidence, text: str) -> str:
    return _SPACED_CITATION.sub(lambda citation: "" if evidence.labels_in(citation) else citation[0], text).strip()


def claims_in(evidence: Evidence, text: str) -> Iterator[Claim]:
    position, words = 0, ""
    for citation in CITATION.finditer(text):
        if passages := [passage for label in evidence.labels_in(citation) if (passage := evidence.passage(label))]:
            # Labels that follow one another share their claim.
            words = _SENTENCE_END.split(_MARK.sub(r"\1", text[position : citation.start()]).strip(" ,;"))[-1] or words
            position = citation.end()
            yield Claim(words, passages, *citation.span())


def citation_of(quote: Passage) -> Citation:
    source = quote.source
    return Citation(
        url=source.url,
        title=source.title or source.url.rstrip("/").rpartition("/")[2],
        quote=quote.text,
        locator=quote.locator,
        source_id=source.id,
        start=quote.start,
        end=quote.end,
        retrieved_at=source.retrieved_at,
        header=source.header_at(quote.start),
        notes=list(source.document.notes),
        archived_at=source.archived_at or None,
    )


def quotes_for(claims: Iterable[Claim], answer: str = "") -> dict[Passage, Passage]:
    """For each cited passage, the part that covers all that it is cited for."""
    quotes: dict[Passage, Passage] = {}
    for claim in claims:
        for passage in claim.passages:
            quote = best_quote(passage, claim.words if len(claim.words.split()) > 3 else f"{claim.words} {answer}")
            earlier = quotes.get(passage, quote)
            quotes[passage] = Passage(passage.source, min(quote.start, earlier.start), max(quote.end, earlier.end))
    return quotes


def numbered(evidence: Evidence, text: str, answer: str = "") -> tuple[str, list[Citation]]:
    """The text with [1], [2], … for its labels, and what they stand for."""
    return numbered_passages(evidence, text, answer)[:2]


def numbered_passages(evidence: Evidence, text: str, answer: str) -> tuple[str, list[Citation], dict[Passage, int]]:
    claims = list(claims_in(evidence, text))
    quotes = quotes_for(claims, answer)
    numbers = {quote: number for number, quote in enumerate(dict.fromkeys(quotes.values()), 1)}
    pieces, position = [], 0
    for claim in claims:
        pieces += [text[position : claim.start], *(f"[{numbers[quotes[passage]]}]" for passage in claim.passages)]
        position = claim.end
    joined = re.sub(r"(\[\d+\])\1+", r"\1", "".join(pieces)) + text[position:]
    return (
        joined,
        [citation_of(quote) for quote in numbers],
        {passage: numbers[quote] for passage, quote in quotes.items()},
    )


def _space_before(citation: re.Match[str]) -> str:
    return citation[0][0] if citation[0][0].isspace() else ""
