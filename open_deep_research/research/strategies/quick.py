"""The quick strategy: search, open the best hits, rank their passages, read. No model steers it."""

from open_deep_research.agents.context import Context
from open_deep_research.agents.gatherer import Gatherer
from open_deep_research.citations.numbering import citation_of
from open_deep_research.core.result import Result
from open_deep_research.keyless.answer import LEGACY_SURE, SURE, Answer, Declined, Models, find_answer, unchecked_answer
from open_deep_research.keyless.pronouns import standing_alone
from open_deep_research.models.base import Reply, Request
from open_deep_research.models.embedded import Extract, extract
from open_deep_research.research.run import RESERVE
from open_deep_research.research.strategies.standard import screened_result
from open_deep_research.research.writer.reformulate import checked, write_draft
from open_deep_research.retrieval.hops import Gather, search_with_hop
from open_deep_research.retrieval.passages import cut
from open_deep_research.retrieval.ranking import in_turn

_PASSAGES_FOR_WRITER = 12
_SMALL_ATTACHMENTS = 20_000


def research_quickly(context: Context, question: str) -> Result:
    searching = context.child("researcher", question, context.span.budget.share(1 - RESERVE))
    writing = context.child("writer")
    with searching.span, writing.span:
        gather = Gatherer(searching, question)
        answer = _with_embedded_reader if context.registry.is_embedded("writer") else _with_writer
        result = answer(writing, question, gather)
    gather.report_failure(context.span, has_answer=bool(result.answer))
    return result.model_copy(update={"status": "partial"}) if gather.failure and not gather.given else result


def embedded_answer(context: Context, question: str, gather: Gather) -> Answer | Declined:
    """Answer with the embedded models, and record their calls in the context's span."""
    reader, span = context.model("writer"), context.span

    def read(text: str) -> Reply:
        return reader.ask(Request([{"role": "user", "content": text}]), may_be_empty=True)

    def read_again(asked: str, text: str) -> Extract:
        return Extract(*span.observe("extract", [asked, text], lambda: extract(asked, text)))

    if context.is_legacy:
        return unchecked_answer(question, gather, read)
    if (alone := standing_alone(question, context.turns)) != question:
        span.inform(f"The question is read as: {alone}")
    return find_answer(alone, gather, Models(read, read_again))


def _with_embedded_reader(context: Context, question: str, gather: Gatherer) -> Result:
    answer, span = embedded_answer(context, question, gather), context.span
    if isinstance(answer, Declined):
        return Result(status="unanswered", explanation=answer.reason)
    context.evidence.show(span, answer.passages)
    if not answer.is_sure(LEGACY_SURE if context.is_legacy else SURE):
        span.warn("The embedded model is unsure of this answer: check the quote.")
    marks = "".join(f"[{number}]" for number in range(1, len(answer.quotes) + 1))
    how = "by row and column" if answer.is_from_table else "by the embedded model"
    return Result(
        status="answered",
        answer=answer.text,
        explanation=f"Read from {marks} {how}, with {answer.confidence:.0%} confidence.",
        citations=[citation_of(quote) for quote in answer.quotes],
        confidence=round(answer.confidence, 3),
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
