"""The typed writer: has a model fill in a schema from passages, with a label for each value."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import RootModel

from open_deep_research.agents.context import Context
from open_deep_research.agents.prompts import prompt
from open_deep_research.agents.writing import write_from
from open_deep_research.browser.views import within
from open_deep_research.core.answer_schema import AnswerSchema, Schema, item_of
from open_deep_research.core.errors import BudgetExceededError, ModelError
from open_deep_research.core.evidence import Passage
from open_deep_research.core.text import byte_size, clip, cut_to_bytes
from open_deep_research.models import schemas
from open_deep_research.models.structured_output import ask_for
from open_deep_research.models.text_tools import json_objects
from open_deep_research.research.writer.typed_audit import lacks_a_source
from open_deep_research.research.writer.typed_forms import UNIT, as_words
from open_deep_research.research.writer.typed_values import Tree, tree_of, values_in

_GUIDED_MATERIAL = 4000
_GUIDED_ITEMS, _GUIDED_DEPTH = 12, 4
_ROOT = "answer"
"""The key under which an answer that is no object is asked for."""
_OPENING, _BEFORE_A_MEMBER = re.compile(r'\{\s*"'), re.compile(r'(?:" ?:|[\[,])(?:\s*//.*)?\Z')


def fill_in(
    context: Context,
    request: str,
    schema: AnswerSchema,
    passages: Sequence[Passage],
    notes: Sequence[str] = (),
    *,
    may_search: bool = False,
) -> Tree:
    """Return the values that the writer reads in the material. They are not audited yet.

    A reply that holds no JSON, or a value that does not fit or has no source, is sent back once.

    Raises:
        ModelError: The model fails, or twice gives no JSON.
        BudgetExceededError: The budget does not allow a call.
    """
    if not passages and not any(notes):
        return tree_of(schema, None)
    if context.model("writer").is_guided():
        return _guided(context, request, schema, passages)
    system = prompt("typed", today=context.today, may_search=may_search)
    wanted = "Schema" if _is_object(schema) else f'Reply as {{"{_ROOT}": …}}, whose schema is'
    request = f"{request}\n{wanted}: {json.dumps(schema.root, ensure_ascii=False)}"
    first = _read(schema, write_from(context, system, request, notes, passages))
    problems = _problems(context, first, passages)
    if first and not problems:
        return first
    again = f"{request}\nYour last reply could not be used. {' '.join(problems[:10])}"
    try:
        second = _read(schema, write_from(context, system, again, notes, passages))
    except (ModelError, BudgetExceededError):
        if not first:
            raise
        return first
    if not (tree := second or first):
        raise ModelError("The writer's reply held no JSON object in the shape that was asked for, twice")
    return tree


def wanted_in(schema: AnswerSchema, most: int = 40) -> list[str]:
    """List in words the values that a schema asks for, for agents and for searches."""
    wanted = []
    for (steps, node), _ in zip(schema.leaves(), range(most), strict=False):
        name = " ".join(step.replace("_", " ") for step in steps if isinstance(step, str))
        form = schema.forms(node)[0]
        choices = clip(", ".join(as_words(each) for each in form.get("enum", ()) if each is not None), 200)
        hint = f" (in {form[UNIT]})" if form.get(UNIT) else f" (one of: {choices})" if choices else ""
        wanted.append(": ".join(filter(None, [name, schema.description(node)])) + hint)
    return list(filter(None, wanted))


def _is_object(schema: AnswerSchema) -> bool:
    return all(form.get("type") == "object" for form in schema.forms(schema.root))


def _problems(context: Context, tree: Tree | None, passages: Sequence[Passage]) -> list[str]:
    if not tree:
        return ["It held no valid JSON object in that shape."]
    problems = []
    for value in values_in(tree):
        if value.is_misfit:
            problems.append(value.reason)
        elif passages and lacks_a_source(context, value, passages):
            problems.append(f"“{clip(value.words, 80)}” needs its quote and labels, or else null.")
    return problems


def _read(schema: AnswerSchema, reply: str) -> Tree | None:
    """Take the reply's last object with the most of the names asked for. Others are drafts or asides."""
    objects = list(reversed(list(_whole_objects(reply))))
    if not _is_object(schema):
        return next((tree_of(schema, each[_ROOT]) for each in objects if _ROOT in each), None)
    names = {name.casefold() for form in schema.forms(schema.root) for name in form.get("properties", ())}

    def shared(candidate: dict[str, Any]) -> int:
        return len(names & {str(name).casefold() for name in candidate}) if names else 1

    def form_in(found: dict[str, Any]) -> dict[str, Any] | None:
        return next((each for each in (found, *found.values()) if isinstance(each, dict) and shared(each)), None)

    forms = [form for form in map(form_in, objects) if form is not None]
    return tree_of(schema, max(forms, key=shared)) if forms else None


def _whole_objects(reply: str) -> Iterator[dict[str, Any]]:
    """Skip the members of an object that is broken or cut off: an item's "name" would pass for that of the whole."""
    position, is_broken = 0, False
    for start, end, found in json_objects(reply):
        before, position = reply[position:start], end
        is_broken = is_broken or bool(_OPENING.search(before))
        if isinstance(found, dict) and not (is_broken and _BEFORE_A_MEMBER.search(before.rstrip())):
            yield found


def _guided(context: Context, request: str, schema: AnswerSchema, passages: Sequence[Passage]) -> Tree:
    if not passages:
        return tree_of(schema, None)
    writer = context.model("writer")
    room = context.span.observe("room", None, writer.affordable)
    passages = within(passages, min(room // 2, _GUIDED_MATERIAL), byte_size)
    bound = _bound(schema, schema.root, [passage.label for passage in passages])
    system = prompt("guided/typed")
    content = "\n".join([context.views.brief(passages), "", request, *(f"- {each}" for each in wanted_in(schema))])
    messages = [
        {"role": "system", "content": system},
        {"role": "user", "content": cut_to_bytes(content, writer.room() - byte_size(system))},
    ]
    is_object = _is_object(schema)
    reply = ask_for(RootModel[dict[str, Any]], writer, messages, bound if is_object else schemas.record(answer=bound))
    return tree_of(schema, reply.root if is_object else reply.root.get(_ROOT))


def _bound(schema: AnswerSchema, node: Any, labels: Sequence[str], depth: int = 0) -> Schema:
    """Return the schema of a guided reply. Every value may be null, since a grammar would otherwise force a guess."""
    form = schema.forms(node)[0]
    if depth > _GUIDED_DEPTH:
        return {"type": "null"}
    if form.get("properties"):
        return schemas.record(**{n: _bound(schema, each, labels, depth + 1) for n, each in form["properties"].items()})
    if form.get("type") == "array":
        most = min(form.get("maxItems", _GUIDED_ITEMS), _GUIDED_ITEMS)
        return schemas.items(_bound(schema, item_of(form, 0), labels, depth + 1), 0, most)
    choices = [each for each in form.get("enum", ()) if isinstance(each, str)]
    # Numbers and dates are copied as text with their units, and converted in code.
    value = {"type": "boolean"} if form.get("type") == "boolean" else schemas.text(200)
    # The quote comes first. A small model that must pick a label first picks any.
    return schemas.record(
        quote=schemas.text(250),
        label=schemas.choice(labels),
        value={"anyOf": [schemas.choice(choices) if choices else value, {"type": "null"}]},
    )
