"""Writes the findings on a text as a report, the gravest first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from open_deep_research.citations.numbering import citation_of
from open_deep_research.citations.segments import as_flag
from open_deep_research.core.evidence import Passage, without_links
from open_deep_research.core.result import Claim, Finding, Report, Result, Verdict
from open_deep_research.core.text import clip, count
from open_deep_research.exports.markdown import plain
from open_deep_research.research.strategies.check.claims import FoundClaim, without_emphasis
from open_deep_research.retrieval.passages import best_quote, sentences
from open_deep_research.retrieval.ranking import independent_sources
from open_deep_research.retrieval.terms import keywords

_MEANINGS: Mapping[Finding, str] = {
    "contradicted": "The source says otherwise",
    "not stated": "The cited source opens, but was not found to say it",
    "partly supported": "The source says only some of it",
    "source missing": "No source could be opened or found",
    "unchecked": "The check reached no verdict",
    "supported": "The source says it",
}
_MOST_QUOTES = 3
_NEW_KEYWORDS_FOR_A_QUOTE = 2
_LONGEST_SHOWN_QUOTE = 700


@dataclass(frozen=True)
class Judged:
    claim: FoundClaim
    is_cited: bool
    finding: Finding
    verdict: Verdict
    passages: Sequence[Passage]
    """What the verdict rests on, best first."""


def result_of(name: str, judged: Sequence[Judged], *, by_embedded_model: bool) -> Result:
    numbers: dict[Passage, int] = {}
    claims: dict[int, Claim] = {}
    tally, sections = ["| Finding | Claims | Meaning |", "|---|--:|---|"], []
    for finding, meaning in _MEANINGS.items():
        group = [(position, each) for position, each in enumerate(judged, 1) if each.finding == finding]
        if group:
            tally.append(f"| {finding.capitalize()} | {len(group)} | {meaning} |")
            sections.append(f"## {finding.capitalize()}")
        for position, each in group:
            quotes = {quote: numbers.setdefault(quote, len(numbers) + 1) for quote in _quotes(each)}
            claims[position] = Claim(
                **each.verdict.model_dump(),
                text=each.claim.text,
                citations=list(quotes.values()),
                sources=independent_sources(list(quotes)),
                finding=finding,
                references=[reference.name for reference in dict.fromkeys(each.claim.references)],
            )
            sections += _paragraphs(position, each, quotes)
    judge = "the embedded model, which is small and often errs" if by_embedded_model else "the verifier's model"
    audit = (
        f"{count(len(judged), 'claim')}, numbered in the order of the text. Each was compared with the passages that "
        f"match it best, by {judge}. Every quote is taken from the stored copy of its source."
    )
    return Result(
        status="answered",
        report=Report(title=f"Check of {name}", body="\n\n".join(["\n".join(tally), *sections]), audit=audit),
        citations=[citation_of(quote) for quote in numbers],
        claims=[claims[position] for position in sorted(claims)],
    )


def _quotes(each: Judged) -> list[Passage]:
    """Choose the verifier's quote or the one that shows most of the claim, and others for what it leaves out."""
    if each.finding == "unchecked":
        return []
    wanted = keywords(each.claim.text)
    quotes = (best_quote(passage, each.claim.text) for passage in each.passages)
    # The words of a source's title stand all over it, so they do not tell its passages apart.
    shown = {quote: keywords(quote.text) - keywords(quote.title) for quote in quotes}
    chosen = _pointed_to(each.verdict.quote, each.passages)
    for quote in chosen:
        wanted -= keywords(quote.in_context)
    while shown and len(chosen) < (1 if each.finding == "not stated" else _MOST_QUOTES):
        best = max(shown, key=lambda quote: len(shown[quote] & wanted))
        if chosen and (each.finding == "contradicted" or len(shown[best] & wanted) < _NEW_KEYWORDS_FOR_A_QUOTE):
            break
        chosen.append(best)
        wanted -= shown.pop(best)
    return chosen


def _pointed_to(words: str, passages: Sequence[Passage]) -> list[Passage]:
    """Return the whole sentences in which the verifier's words stand, if it gave any."""
    for passage in passages if words else ():
        if (offset := passage.text.find(words)) >= 0:
            start = passage.start + offset
            parts = [part for part in sentences(passage) if part.end > start and part.start < start + len(words)]
            return [replace(passage, start=parts[0].start, end=parts[-1].end)]
    return []


def _paragraphs(position: int, each: Judged, quotes: Mapping[Passage, int]) -> Iterator[str]:
    flag = "" if each.finding == "supported" else f" {as_flag(each.finding)}"
    yield f"**Claim {position}.** {_text(each.claim.text)}{flag}"
    remarks = [
        "" if each.claim.references else "It cites no source.",
        "Its links were not opened." if each.claim.references and not each.is_cited else "",
        "" if each.finding == "supported" else _sentence(each.verdict.reason),
        "The closest passage:" if each.finding == "not stated" else "",
    ]
    if any(remarks):
        yield plain(" ".join(filter(None, remarks)))
    for quote, number in quotes.items():
        text = without_links(f"{quote.source.header_at(quote.start)}\n{quote.text}")
        yield f"> {_text(clip(text, _LONGEST_SHOWN_QUOTE))} [{number}]"


def _text(markdown: str) -> str:
    return plain(without_emphasis(markdown).replace("`", ""))


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "!", "?")) else ".")
