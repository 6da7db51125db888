"""From the labels that a model wrote to citations. Quote, address and locator come from the stored source alone."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple, Protocol

from open_deep_research.citations.own_marks import could_be_citation, in_round_brackets
from open_deep_research.citations.segments import Flag, Labels, Marker, Segment, parse, rewrite
from open_deep_research.core.evidence import Passage
from open_deep_research.core.result import Citation
from open_deep_research.retrieval.passages import SENTENCE_END, best_quote

_SENTENCE_END = re.compile(rf"{SENTENCE_END.pattern}|\n")
_LONGEST_CLAIM = 1000
_FEWEST_TELLING_WORDS = 4


class ShownPassages(Protocol):
    def passages_of(self, labels: Labels) -> list[Passage]: ...


class Numbered(NamedTuple):
    text: str
    """With [1], [2], … for its labels."""
    citations: list[Citation]
    numbers: dict[Passage, int]


def numbered(shown: ShownPassages, text: str, answer: str = "", *, is_legacy: bool = False) -> Numbered:
    """Number the text's citations. `answer` helps to pick the quote.

    Whatever else could pass for a marker is put in round brackets, so that every marker in the result is a citation.
    A run that `is_legacy` keeps the quotes that it had, which gave figures no weight.
    """
    segments = parse(text)
    quotes = _quotes(shown, segments, answer, is_legacy)
    order = {quote: number for number, quote in enumerate(dict.fromkeys(quotes.values()), 1)}
    numbers = {passage: order[quote] for passage, quote in quotes.items()}
    pieces, just_written = [], set[int]()
    for segment in segments:
        if isinstance(segment, Labels) and (passages := shown.passages_of(segment)):
            new = [number for number in dict.fromkeys(numbers[each] for each in passages) if number not in just_written]
            pieces += [f"[{number}]" for number in new]
            just_written.update(new)
        else:
            # An address in brackets would turn the marker before it into a link.
            pieces.append(" " if just_written and text.startswith("(http", segment.start) else "")
            pieces.append(_disarmed(segment))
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
        notes=source.document.notes_on([quote]),
        archived_at=source.archived_at or None,
        author=source.document.author,
        date=source.document.date,
        doi=source.document.doi,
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


def _disarmed(segment: Segment) -> str:
    return in_round_brackets(segment) if isinstance(segment, Marker) and could_be_citation(segment) else segment.text


def _quotes(
    shown: ShownPassages, segments: list[Segment], answer: str, is_legacy: bool = False
) -> dict[Passage, Passage]:
    quotes: dict[Passage, Passage] = {}
    quote_for, answer = cache(best_quote), answer[:_LONGEST_CLAIM]
    for passages, claim, lead_up in _claims(shown, segments):
        about = claim if len(claim.split()) >= _FEWEST_TELLING_WORDS else f"{claim} {answer}"
        for passage in passages:
            quote = quote_for(passage, about, "" if is_legacy else f"{lead_up} {about} {answer}")
            earlier = quotes.get(passage, quote)
            quotes[passage] = Passage(passage.source, min(quote.start, earlier.start), max(quote.end, earlier.end))
    return quotes


def _claims(shown: ShownPassages, segments: list[Segment]) -> Iterator[tuple[list[Passage], str, str]]:
    """Yield each label's passages, the words that they are cited for, and the uncited sentences before those."""
    cited: list[list[Passage]] = []
    between: list[list[str]] = [[]]
    for segment in segments:
        if isinstance(segment, Labels) and (passages := shown.passages_of(segment)):
            cited.append(passages)
            between.append([])
        else:
            between[-1].append(segment.reason if isinstance(segment, Flag) else segment.text)
    texts = ["".join(pieces) for pieces in between]
    claim = lead_up = ""
    for index, passages in enumerate(cited):
        before = texts[index].rstrip(" ,;")[-_LONGEST_CLAIM:]
        # Labels that follow one another share their claim.
        if words := _SENTENCE_END.split(before.rstrip(".。"))[-1].strip(" ,;"):
            claim, lead_up = words, before.rpartition("\n")[2]
        # In "The survey [@a] found that…" the claim goes on after its label, unless the rest has a label of its own.
        rest, *later = _SENTENCE_END.split(texts[index + 1][:_LONGEST_CLAIM], maxsplit=1)
        goes_on = (later or index + 1 == len(cited)) and not before.endswith((".", "!", "?", "。"))
        yield passages, f"{claim} {rest}".strip(" .") if goes_on else claim, lead_up
