"""What a result says of the run's own computations: their code, the sources of their inputs, and those with none."""

from collections.abc import Callable, Sequence

from open_deep_research.citations.numbering import citation_of
from open_deep_research.citations.segments import Marker, rewrite
from open_deep_research.core.evidence import Passage, Source, Unsourced
from open_deep_research.core.result import Citation, Result
from open_deep_research.core.text import clip
from open_deep_research.retrieval.figures import is_rounding, values_in
from open_deep_research.retrieval.passages import best_quote

_MOST_NAMED = 8


def with_inputs(result: Result, source_with_id: Callable[[str], Source]) -> Result:
    """Give each cited computation its code, and cite the sources of its inputs after the other citations."""
    if not any(citation.url.startswith("code:") for citation in result.citations):
        return result
    result = result.model_copy(deep=True)
    citations = result.citations
    for citation in [each for each in citations if each.url.startswith("code:") and not each.code]:
        if not (computation := source_with_id(citation.source_id).computation):
            continue
        numbers = []
        for each in computation.inputs:
            passage = Passage(source_with_id(each.source_id), each.start, each.end)
            numbers.append(_number_of(passage, citations, is_whole=each.is_whole, about=computation.code))
            citations[numbers[-1] - 1].read_whole |= each.is_whole
        citation.code, citation.inputs = computation.code, sorted(set(numbers))
        markers = "".join(f"[{number}]" for number in citation.inputs)
        citation.notes.append(f"Its inputs are from {markers}." if markers else "The code used no source.")
    for claim in result.claims:
        inputs = (each for number in claim.citations for each in citations[number - 1].inputs)
        claim.citations = sorted({*claim.citations, *inputs})
    return result


def unsourced_warnings(result: Result, question: str, computations: Sequence[Unsourced]) -> list[str]:
    """Return a warning for each computation on inputs from nowhere whose figures the result states."""
    if not computations:
        return []
    text = result.report.body if result.report else f"{result.answer}\n{result.explanation}"
    text = rewrite(text, lambda segment: "" if isinstance(segment, Marker) else segment.text)
    stated = values_in(text) - values_in("\n".join([question, *(citation.quote for citation in result.citations)]))
    warnings = []
    for each in computations:
        made = values_in("\n".join([each.output, *each.inputs]))
        is_stated = any(is_rounding(written, exact) for written in stated for exact in made)
        if is_stated or (result.answer and not result.citations):
            named = ", ".join(each.inputs[:_MOST_NAMED]) + (" and more" if len(each.inputs) > _MOST_NAMED else "")
            warnings.append(
                f"The run's code worked out “{clip(each.output, 80)}” from inputs that are in no source and not in the "
                f"question ({clip(named, 200)}). They may come from the model's memory, so check them."
            )
    return list(dict.fromkeys(warnings))


def _number_of(passage: Passage, citations: list[Citation], *, is_whole: bool, about: str) -> int:
    """Return the number of a citation that stands for an input, adding one if there is none."""
    quote = passage if is_whole else best_quote(passage, about)
    for number, each in enumerate(citations, 1):
        if each.source_id == quote.source.id and (is_whole or each.start <= quote.start <= quote.end <= each.end):
            return number
    citations.append(citation_of(quote))
    return len(citations)
