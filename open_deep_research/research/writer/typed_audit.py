"""Gives each value its quotes and a verdict, and withdraws those that rest on nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from open_deep_research.agents.context import Context
from open_deep_research.core.answer_schema import AnswerSchema, item_of
from open_deep_research.core.evidence import Passage
from open_deep_research.core.result import Verdict
from open_deep_research.core.text import clip
from open_deep_research.research.writer.typed_forms import as_words
from open_deep_research.research.writer.typed_values import Tree, Value, nodes_of
from open_deep_research.retrieval.hops import coverage
from open_deep_research.retrieval.passages import best_quote
from open_deep_research.retrieval.terms import plain_words
from open_deep_research.verification.check import check_claims
from open_deep_research.verification.literals import missing_literals

_MOST_CITED = 3
_MOST_OF_ITS_WORDS = 0.75
_FEWEST_TELLING_WORDS = 3


class Asked(NamedTuple):
    question: str
    """What the value answers, in words that stand alone."""
    value: Value


def asked_in(schema: AnswerSchema, tree: Tree, subject: str, node: object = None) -> Iterator[Asked]:
    """Yield each value with its question. An item of a list is told apart by its first text."""
    node = schema.root if node is None else node
    forms = schema.forms(node)
    if isinstance(tree, Value):
        described = schema.description(node)
        yield Asked(f"{subject} ({described})" if described else subject, tree)
    elif isinstance(tree, dict):
        nodes = {name: child for form in reversed(forms) for name, child in nodes_of(form, tree).items()}
        for name, part in tree.items():
            yield from asked_in(schema, part, f"{subject} › {name.replace('_', ' ')}", nodes.get(name, {}))
    else:
        form = next((form for form in forms if form.get("type") == "array"), {})
        for at, item in enumerate(tree):
            parts = item.values() if isinstance(item, dict) else ()
            key = next((p for p in parts if isinstance(p, Value) and isinstance(p.value, str) and not p.is_fixed), None)
            one = f"{subject} › one of them"
            for asked in asked_in(schema, item, one, item_of(form, at)):
                named = asked.question.replace(one, f"{subject} › {clip(key.words, 80)}", 1) if key else ""
                yield Asked(named, asked.value) if key and asked.value is not key else asked


def audit(context: Context, asked: Sequence[Asked], passages: Sequence[Passage]) -> str:
    """Check each value against what it cites, or else against the likeliest of `passages`, and record the outcome.

    Return why a check could not be made, or "" if all were.
    """
    cited: list[tuple[Asked, list[Passage]]] = []
    for each in asked:
        if each.value.value is None or each.value.is_fixed:
            continue
        if found := _passages_for(context, each, passages):
            cited.append((each, found))
        else:
            each.value.withdraw(f"The model gave “{clip(each.value.words, 80)}”, but no passage for it.")
    # The question counts as evidence only so that its own figures are not reported as missing.
    claims = [
        (f"{question} — the answer is: {value.words}", [*(p.in_context for p in found), f"The question: {question}"])
        for (question, value), found in cited
    ]
    verdicts = check_claims(context.model("verifier"), claims, context.span.budget) if claims else []
    for (each, found), verdict in zip(cited, verdicts, strict=True):
        _record(each, found, verdict)
    return next((verdict.reason for verdict in verdicts if verdict.code == "check failed"), "")


def lacks_a_source(context: Context, value: Value, passages: Sequence[Passage]) -> bool:
    """Return whether the audit would find nothing to check a value against."""
    return not (value.value is None or value.is_fixed or _passages_for(context, Asked("", replace(value)), passages))


def _passages_for(context: Context, asked: Asked, passages: Sequence[Passage]) -> list[Passage]:
    value = asked.value
    cited = list(filter(None, map(context.evidence.passage, value.labels)))
    if len(cited) > _MOST_CITED:
        # Labels that were given for a whole list are mostly those of its other items.
        cited = ([passage for passage in cited if _holds(passage, value)] or cited)[:_MOST_CITED]
    words = plain_words(value.said)
    quoted = [p for p in [*cited, *passages] if words in plain_words(p.text)] if words.strip() else []
    # A model often copies the right words, and gives the label of a neighbour.
    if quoted and quoted[0] not in cited and len(words.split()) >= _FEWEST_TELLING_WORDS:
        value.is_attributed = not cited
        return [quoted[0], *cited][:_MOST_CITED] if any(_holds(p, value) for p in cited) else quoted[:1]
    if cited:
        return cited
    value.is_attributed = True
    holders = [passage for passage in passages if isinstance(value.value, bool) or _holds(passage, value)]
    return sorted(holders, key=lambda passage: -coverage(f"{asked.question} {value.said}", [passage]))[:1]


def _holds(passage: Passage, value: Value) -> bool:
    """Return whether the value itself can be read in the passage, rightly or not."""
    if isinstance(value.value, bool) or missing_literals(value.words, [passage.in_context]):
        return False
    words = as_words(value.value)
    return not any(map(str.isalpha, words)) or coverage(words, [passage]) >= _MOST_OF_ITS_WORDS


def _record(asked: Asked, passages: Sequence[Passage], verdict: Verdict) -> None:
    value = asked.value
    is_read = any(_holds(passage, value) for passage in passages)
    is_unfounded = verdict.status == "disputed" or (value.is_attributed and verdict.status == "unchecked")
    if is_unfounded and not is_read:
        value.withdraw(f"The model gave “{clip(value.words, 80)}”, which its passage does not show: {verdict.reason}")
        return
    about = f"{value.said or asked.question} {value.words}"
    value.status, value.reason = verdict.status, verdict.reason
    value.quotes = [best_quote(passage, about, f"{value.said} {value.words}") for passage in passages]
