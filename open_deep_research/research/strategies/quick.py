"""The quick strategy: search, open the best hits, rank their passages, read. No model steers it."""

from open_deep_research.agents.context import Context
from open_deep_research.agents.gatherer import Gatherer
from open_deep_research.citations.numbering import citation_of
from open_deep_research.core.result import Result
from open_deep_research.keyless.reader import read_answer
from open_deep_research.models.base import Reply, Request
from open_deep_research.research.run import RESERVE
from open_deep_research.research.strategies.standard import screened_result
from open_deep_research.research.writer.reformulate import checked, write_draft
from open_deep_research.retrieval.hops import search_with_hop
from open_deep_research.retrieval.passages import best_quote, cut
from open_deep_research.retrieval.ranking import in_turn

_PASSAGES_FOR_WRITER = 12
_SMALL_ATTACHMENTS = 20_000
_LOW_CONFIDENCE = 0.35


def research_quickly(context: Context, question: str) -> Result:
    searching = context.child("researcher", question, context.span.budget.share(1 - RESERVE))
    writing = context.child("writer")
    with searching.span, writing.span:
        gather = Gatherer(searching, question)
        answer = _with_embedded_reader if context.registry.is_embedded("writer") else _with_writer
        result = answer(writing, question, gather)
    if gather.failure is None:
        return result
    if not result.answer:
        raise gather.failure
    context.span.note_early_stop(gather.failure)
    context.span.warn(f"The search was incomplete: {gather.failure}")
    return result.model_copy(update={"status": "partial"}) if not gather.given else result


def _with_embedded_reader(context: Context, question: str, gather: Gatherer) -> Result:
    reader = context.model("writer")

    def read(text: str) -> Reply:
        return reader.ask(Request([{"role": "user", "content": text}]), may_be_empty=True)

    reading = read_answer(question, gather, read)
    if not reading.answer:
        return Result(status="unanswered", explanation="No passage that was found answers the question.")
    context.evidence.show(context.span, reading.passages)
    quotes = [best_quote(passage, f"{reading.answer} {question}") for passage in reading.passages]
    if reading.confidence < _LOW_CONFIDENCE:
        context.span.warn("The embedded model is unsure of this answer: check the quote.")
    marks = "".join(f"[{number}]" for number in range(1, len(quotes) + 1))
    return Result(
        status="answered",
        answer=reading.answer,
        explanation=f"Read from {marks} by the embedded model, with {reading.confidence:.0%} confidence.",
        citations=[citation_of(quote) for quote in quotes],
        confidence=round(reading.confidence, 3),
    )


def _with_writer(context: Context, question: str, gather: Gatherer) -> Result:
    """Answer in one call, or in two if the writer asks for more searches."""
    passages = search_with_hop(question, gather, _PASSAGES_FOR_WRITER, from_pages=context.is_legacy)
    if sum(len(source.text) for source in gather.given) <= _SMALL_ATTACHMENTS:
        passages = list(dict.fromkeys([*passages, *(passage for source in gather.given for passage in cut(source))]))
    if not passages and gather.failure:
        raise gather.failure
    draft = write_draft(context, question, [context.background], passages, may_search=gather.failure is None)
    if draft.searches:
        passages = in_turn([passages, *(gather(query)[:5] for query in draft.searches[:3])])
        draft = write_draft(context, question, [context.background], passages)
    if draft.searches:
        return Result(status="unanswered", explanation="Two rounds of search did not find it: try --effort standard.")
    return screened_result(context, question, checked(context, question, draft))
