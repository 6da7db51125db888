"""Answers in the shape of the user's schema: after the agents' research, or in a quick run from its own searches."""

from collections.abc import Sequence

from open_deep_research.agents.context import Context
from open_deep_research.agents.gatherer import Gatherer
from open_deep_research.agents.invented import without_invented_labels
from open_deep_research.core.answer_schema import MOST_DEPTH, AnswerSchema
from open_deep_research.core.evidence import Passage
from open_deep_research.core.outcome import Outcome
from open_deep_research.core.result import Result
from open_deep_research.core.text import clip
from open_deep_research.research.run import RESERVE
from open_deep_research.research.writer.typed import fill_in, wanted_in
from open_deep_research.research.writer.typed_audit import asked_in, audit
from open_deep_research.research.writer.typed_result import typed_result
from open_deep_research.research.writer.typed_values import Tree, Value, values_in
from open_deep_research.retrieval.hops import search_with_hop
from open_deep_research.retrieval.names import names_in
from open_deep_research.retrieval.passages import cut
from open_deep_research.retrieval.ranking import in_turn

_WANTED = "\n\nFind each of these, with its source:"
_MOST_SEARCHES, _MOST_LOOKUPS = 4, 12
_PASSAGES, _PASSAGES_A_VALUE = 12, 3
_SMALL_ATTACHMENTS = 20_000


def task_for(context: Context, question: str) -> str:
    """Return the question with what the schema asks for, so that the agents look for all of it."""
    wanted = wanted_in(_schema(context))
    return "\n- ".join([question + _WANTED, *wanted]) if wanted else question


def conclude_typed(context: Context, task: str, notes: Sequence[str], outcome: Outcome) -> Result:
    """Fill in the schema from the agents' work, and from what else they read."""
    schema, question, writing = _schema(context), task.partition(_WANTED)[0], context.child("writer")
    with writing.span:
        conclusion = without_invented_labels(writing, str(outcome))
        cited = context.evidence.cited_in("\n".join([conclusion, *reversed(notes)]))
        queries = [f"{clip(question, 200)} {each}" for each in wanted_in(schema, _MOST_LOOKUPS)]
        read = in_turn([context.searcher.search_read(writing.span, query, _PASSAGES_A_VALUE) for query in queries])
        passages = list(dict.fromkeys([*cited, *read]))
        if outcome.stop:
            writing.span.warn(f"The research was cut short: {outcome.stop}. Some values may be unknown for that.")
        notes = [*notes, f"Conclusion: {conclusion}"] if conclusion else notes
        tree = fill_in(writing, f"Question: {question}", schema, passages, notes)
    result = _audited(context, question, schema, tree, passages)
    return result.model_copy(update={"status": "partial"}) if outcome.stop and result.answer else result


def research_typed_quickly(context: Context, question: str) -> Result:
    schema = _schema(context)
    searching = context.child("researcher", question, context.span.budget.share(1 - RESERVE))
    writing = context.child("writer")
    with searching.span, writing.span:
        gather = Gatherer(searching, question)
        if context.registry.is_embedded("writer"):
            result = typed_result(context, schema, _keyless(writing, question, gather, schema, schema.root))
        else:
            result = _audited(context, question, schema, *_with_writer(writing, question, gather, schema))
    gather.report_failure(context.span, has_answer=bool(result.answer))
    return result.model_copy(update={"status": "partial"}) if gather.failure else result


def _schema(context: Context) -> AnswerSchema:
    assert context.settings.answer_schema is not None
    return AnswerSchema(context.settings.answer_schema)


def _with_writer(context: Context, question: str, gather: Gatherer, schema: AnswerSchema) -> tuple[Tree, list[Passage]]:
    rankings = [gather(f"{question} {each}")[:_PASSAGES_A_VALUE] for each in wanted_in(schema, _MOST_SEARCHES)]
    passages = in_turn([search_with_hop(question, gather, _PASSAGES), *rankings])
    if sum(len(source.text) for source in gather.given) <= _SMALL_ATTACHMENTS:
        passages = list(dict.fromkeys([*passages, *(passage for source in gather.given for passage in cut(source))]))
    request, notes = f"Question: {question}", [context.background]
    tree = fill_in(context, request, schema, passages, notes, may_search=context.can_search and not gather.failure)
    queries = list(dict.fromkeys(each.search for each in values_in(tree) if each.search))[:_MOST_SEARCHES]
    if new := [each for each in in_turn([gather(query)[:5] for query in queries]) if each not in passages]:
        passages = in_turn([passages, new])
        tree = fill_in(context, request, schema, passages, notes)
    return tree, passages


def _keyless(
    context: Context, question: str, gather: Gatherer, schema: AnswerSchema, node: object, names: tuple[str, ...] = ()
) -> Tree:
    from open_deep_research.research.writer.typed_keyless import question_about, read_value

    form = schema.forms(node)[0]
    if "const" in form:
        return Value(form["const"], is_fixed=True)
    if form.get("properties") and len(names) < MOST_DEPTH // 2:
        members = form["properties"].items()
        return {name: _keyless(context, question, gather, schema, each, (*names, name)) for name, each in members}
    if form.get("type") in ("array", "object"):
        return Value(reason="The embedded reader gives only single values: name a model with --model-id.")
    subject = max(names_in(question), key=len, default=question.rstrip("?. "))
    asked = question_about(subject, " ".join(names), schema.description(node)) if names else question
    return read_value(context, asked, gather, schema, node)


def _audited(context: Context, question: str, schema: AnswerSchema, tree: Tree, passages: Sequence[Passage]) -> Result:
    auditing = context.child("audit")
    with auditing.span:
        audit(auditing, list(asked_in(schema, tree, clip(question, 500))), passages)
    return typed_result(context, schema, tree)
