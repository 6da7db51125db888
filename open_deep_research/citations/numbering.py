"""From the labels that a model wrote to citations. Quote, address and locator come from the stored source alone."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Protocol

from open_deep_research.citations.segments import Flag, Labels, Segment, parse, rewrite
from open_deep_research.core.evidence import Passage
from open_deep_research.core.result import Citation
from open_deep_research.retrieval.passages import best_quote

_SENTENCE_END = re.compile(r"[.!?。]\s+(?=\S)|\n")
_FEWEST_TELLING_WORDS = 4


class ShownPassages(Protocol):
    def passages_of(self, labels: Labels) -> list[Passage]: ...


class Numbered(NamedTuple):
    text: str
    """With [1], [2], … for its labels."""
    citations: list[Citation]
    numbers: dict[Passage, int]


def numbered(shown: ShownPassages, text: str, answer: str = "") -> Numbered:
    """Number the text's citations. `answer` helps to pick the quote where the text says little."""
    segments = parse(text)
    quotes = _quotes(shown, segments, answer)
    order = {quote: number for number, quote in enumerate(dict.fromkeys(quotes.values()), 1)}
    numbers = {passage: order[quote] for passage, quote in quotes.items()}
    pieces, just_written = [], set[int]()
    for segment in segments:
        if isinstance(segment, Labels) and (passages := shown.passages_of(segment)):
            new = [number for number in dict.fromkeys(numbers[each] for each in passages) if number not in just_written]
            pieces += [f"[{number}]" for number in new]
            just_written.update(new)
        else:
            pieces.append(segment.text)
            just_written.clear()
    return Numbered("".join(pieces), [citation_of(quote) for quote in order], numbers)


def quotes_for(shown: ShownPassages, text: str) -> dict[Passage, Passage]:
    """Return, for each cited passage, the part that covers all that it is cited for."""
    return _quotes(shown, parse(text), "")


def citation_of(quote: Passage) -> Citation:
    source = quote.source
    return Citation(
        url=source.url,
        title=source.name,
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


def with_plain_labels(shown: ShownPassages, text: str) -> str:
    """Return the text with each real label as `[@label]`, and without those that were never shown."""

    def plain(segment: Segment) -> str:
        if not isinstance(segment, Labels):
            return segment.text
        return as_labels(shown.passages_of(segment)) or ("" if segment.certain else segment.text)

    return rewrite(text, plain)


def as_labels(passages: Iterable[Passage]) -> str:
    return "".join(f"[@{passage.label}]" for passage in passages)


def _quotes(shown: ShownPassages, segments: list[Segment], answer: str) -> dict[Passage, Passage]:
    quotes: dict[Passage, Passage] = {}
    before, claim = list[str](), ""
    for segment in segments:
        if not (isinstance(segment, Labels) and (passages := shown.passages_of(segment))):
            before.append(segment.reason if isinstance(segment, Flag) else segment.text)
            continue
        # Labels that follow one another share their claim.
        claim = _SENTENCE_END.split("".join(before).strip(" ,;"))[-1] or claim
        before.clear()
        for passage in passages:
            quote = best_quote(passage, claim if len(claim.split()) >= _FEWEST_TELLING_WORDS else f"{claim} {answer}")
            earlier = quotes.get(passage, quote)
            quotes[passage] = Passage(passage.source, min(quote.start, earlier.start), max(quote.end, earlier.end))
    return quotes
