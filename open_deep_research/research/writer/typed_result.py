"""Turns audited values into data that is valid against the user's schema, with no value made up to fit it."""

import json
from dataclasses import dataclass, field
from typing import Any

from open_deep_research.agents.context import Context
from open_deep_research.core.answer_schema import AnswerSchema, Steps, item_of
from open_deep_research.core.result import FieldEvidence, Result
from open_deep_research.core.table import pointer
from open_deep_research.core.text import clip, count
from open_deep_research.exports.markdown import plain
from open_deep_research.research.writer.typed_values import Citations, Tree, Value, nodes_of, values_in

_ABSENT: Any = object()
"""Stands for an unknown value where the schema allows no null."""


@dataclass
class _Part:
    data: Any
    values: dict[Steps, Value] = field(default_factory=dict)
    """By their place within `data`."""
    dropped: list[str] = field(default_factory=list)
    """What was found, but had to be left out."""
    needed: list[Steps] = field(default_factory=list)
    """The places of the unknown values for whose lack there is no `data`."""


def typed_result(context: Context, schema: AnswerSchema, tree: Tree) -> Result:
    """Return the result. Its `data` is valid, or else None, and then `answer` keeps what was found."""
    part = _valid(schema, tree, schema.root)
    problem = "" if part.data is _ABSENT else schema.problem(part.data)
    is_valid = part.data is not _ABSENT and not problem
    is_found = any(each.value is not None and not each.is_fixed for each in values_in(tree))
    needed = part.needed
    if not is_valid or (part.data is None and is_found):
        part, is_valid = _as_found(tree), False
    if is_found and not is_valid:
        needed = needed or [steps for steps, each in part.values.items() if each.value is None]
        unknown = ", ".join(pointer(*steps) for steps in needed)
        why = f"it needs values that are unknown ({clip(unknown, 200)}), so let those be null" if unknown else problem
        context.span.warn(f"What was found is in `answer`, but `data` is null. The schema is not met: {why}.")
    for dropped in part.dropped:
        context.span.warn(f"This was left out, as the schema needs a value that is unknown: {clip(dropped, 200)}")
    citations = Citations()
    values = {pointer(*steps): each for steps, each in part.values.items() if not each.is_fixed}
    fields = {at: citations.evidence_of(each).model_copy(update={"unit": each.unit}) for at, each in values.items()}
    if doubtful := [place for place, each in fields.items() if each.is_doubtful]:
        context.span.warn(f"Check {count(len(doubtful), 'doubtful value')}: {clip(', '.join(doubtful), 200)}")
    return Result(
        status="unanswered" if not is_found else "answered" if is_valid and not part.dropped else "partial",
        answer=json.dumps(part.data, ensure_ascii=False) if is_found else "",
        explanation="\n".join(_line(place, values[place], each) for place, each in fields.items()),
        citations=citations.all,
        data=part.data if is_valid else None,
        fields=fields,
    )


def _valid(schema: AnswerSchema, tree: Tree, node: Any) -> _Part:
    """Where null is not allowed, leave the value out, or else the object or the list's item that needs it."""
    if isinstance(tree, Value):
        options = (None, []) if tree.value is None else (tree.value,)
        return _Part(next((each for each in options if not schema.problem(each, node)), _ABSENT), {(): tree})
    forms = schema.forms(node)
    if isinstance(tree, list):
        return _valid_list(schema, tree, next((form for form in forms if form.get("type") == "array"), {}))
    nodes = {name: child for form in reversed(forms) for name, child in nodes_of(form, tree).items()}
    nodes |= next((each for form in forms if (each := nodes_of(form, tree)).keys() == tree.keys()), {})
    whole, required = _Part({}), {name for form in forms for name in form.get("required", ())}
    lacking, needed = list[Value](), list[Steps]()
    for name, member in tree.items():
        part = _valid(schema, member, nodes.get(name, {}))
        whole.data |= {} if part.data is _ABSENT else {name: part.data}
        whole.values |= {(name, *steps): each for steps, each in part.values.items()}
        whole.dropped += part.dropped
        if part.data is _ABSENT and name in required:
            lacking += part.values.values()
            needed += [(name, *steps) for steps in part.needed or [()]]
    if not schema.problem(whole.data, node):
        return whole
    values = list(values_in(tree))
    reason = next((each.reason for each in lacking + values if each.value is None), schema.problem(whole.data, node))
    is_any_known = any(each.value is not None and not each.is_fixed for each in values)
    dropped = [json.dumps(_as_found(tree).data, ensure_ascii=False)] if is_any_known else []
    return _Part(_ABSENT if schema.problem(None, node) else None, {(): Value(reason=reason)}, dropped, needed)


def _valid_list(schema: AnswerSchema, items: list[Tree], form: dict[str, Any]) -> _Part:
    whole = _Part([])
    has_positions = "prefixItems" in form or isinstance(form.get("items"), list)
    for at, item in enumerate(items):
        part = _valid(schema, item, item_of(form, at))
        whole.dropped += part.dropped
        if has_positions and part.data is _ABSENT:
            return _Part(_ABSENT, part.values, whole.dropped)
        is_empty = all(each.value is None for each in part.values.values())
        if has_positions or not (is_empty or (form.get("uniqueItems") and part.data in whole.data)):
            whole.values |= {(len(whole.data), *steps): each for steps, each in part.values.items()}
            whole.data.append(part.data)
    if not whole.data:
        whole.values[()] = Value(reason=next((each.reason for each in values_in(items) if each.value is None), ""))
    return whole


def _as_found(tree: Tree) -> _Part:
    if isinstance(tree, Value):
        return _Part(tree.value, {(): tree})
    parts: dict[Any, _Part] = {
        key: _as_found(each) for key, each in (tree.items() if isinstance(tree, dict) else enumerate(tree))
    }
    data = {key: part.data for key, part in parts.items()}
    values = {(key, *steps): each for key, part in parts.items() for steps, each in part.values.items()}
    return _Part(data if isinstance(tree, dict) else list(data.values()), values)


def _line(place: str, value: Value, evidence: FieldEvidence) -> str:
    name = plain(place[1:] or "The answer")
    if value.value is None:
        return f"- {name} is unknown. {plain(value.reason)}"
    markers = "".join(f"[{number}]" for number in evidence.citations)
    doubt = f" ({evidence.status}: {plain(evidence.reason)})" if evidence.is_doubtful else ""
    return f"- {name}: {plain(value.words)} {markers}{doubt}"
