"""Settles what each column holds, so that all its cells have one unit and one form."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from open_deep_research.agents.context import Context
from open_deep_research.agents.prompts import prompt
from open_deep_research.core.answer_schema import AnswerSchema, Schema
from open_deep_research.core.errors import ModelError
from open_deep_research.core.table import Column, ColumnKind
from open_deep_research.core.text import clip
from open_deep_research.models.structured_output import ask_for
from open_deep_research.research.writer.typed_forms import ANY_DATE, UNIT, in_form, quantity_of
from open_deep_research.research.writer.typed_values import Value
from open_deep_research.retrieval.dates import take_dates

_TYPES = {"number": "number", "boolean": "boolean"}
_WHOLE_NUMBER = re.compile(r"0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:,\d{3})+")
_UNIT_IN_NAME = re.compile(r"\((?:in )?([^()]+)\)$")
_EXAMPLES = 5


class _Choice(BaseModel):
    name: str
    kind: ColumnKind
    unit: str | None = None
    form: str | None = None


class _Plan(BaseModel):
    columns: list[_Choice]


def planned(context: Context, topic: str, names: Sequence[str]) -> list[Column]:
    """Return the columns with the kinds and units that a model chooses. A small one leaves that to `settled`."""
    columns = [_with_unit_of_its_name(column) for column in context.settings.columns]
    undecided = [column.model_dump(include={"name", "question"}) for column in columns if column.kind is None]
    if not undecided or context.registry.is_embedded("writer") or context.model("writer").is_guided():
        return columns
    request = {"table": topic, "some rows": [clip(name, 80) for name in names[:_EXAMPLES]], "columns": undecided}
    messages = [
        {"role": "system", "content": prompt("table_columns")},
        {"role": "user", "content": json.dumps(request, ensure_ascii=False)},
    ]
    choices: dict[str, _Choice] = {}
    with suppress(ModelError):
        choices = {each.name.casefold(): each for each in ask_for(_Plan, context.model("writer"), messages).columns}
    return [_chosen(column, choices.get(column.name.casefold())) for column in columns]


def schema_of(columns: Sequence[Column]) -> AnswerSchema:
    return AnswerSchema({"type": "object", "properties": {column.name: _node(column) for column in columns}})


def settled(column: Column, cells: Sequence[Value]) -> Column:
    """Give an undecided column the kind that all its known cells have, and put them in one unit."""
    if column.kind:
        return column
    known = [cell for cell in cells if cell.value is not None]
    column = column.model_copy(update=_common_form([cell.value for cell in known]))
    try:
        values = [in_form(cell.value, _node(column)) for cell in known]
    except ValueError:
        return column.model_copy(update={"kind": "text", "unit": ""})
    for cell, value in zip(known, values, strict=True):
        cell.value, cell.unit = value, column.unit
    return column


def _with_unit_of_its_name(column: Column) -> Column:
    stated = _UNIT_IN_NAME.search(column.name)
    if column.kind in (None, "number") and not column.unit and stated and quantity_of(f"1 {stated[1]}"):
        return column.model_copy(update={"kind": "number", "unit": stated[1]})
    return column


def _chosen(column: Column, choice: _Choice | None) -> Column:
    if column.kind or not choice:
        return column
    unit = clip(choice.unit or "", 30) if choice.kind == "number" else ""
    form = column.form or (clip(choice.form or "", 120) if choice.kind == "text" else "")
    return column.model_copy(update={"kind": choice.kind, "unit": unit, "form": form})


def _node(column: Column) -> Schema:
    node = {
        "type": _TYPES.get(column.kind or "", "string"),
        "description": " ".join(filter(None, [column.question, column.form and f"Give it as: {column.form}"])),
        "format": ANY_DATE if column.kind == "date" else "",
        UNIT: column.unit,
    }
    return {keyword: value for keyword, value in node.items() if value}


def _common_form(texts: Sequence[str]) -> dict[str, Any]:
    if not texts:
        return {"kind": "text"}
    if all(text.lower().rstrip(".") in ("yes", "no") for text in texts):
        return {"kind": "boolean"}
    # A bare figure with a point may be a version, whose 3.10 is not 3.1.
    if all(map(_WHOLE_NUMBER.fullmatch, texts)):
        return {"kind": "number"}
    if all(re.fullmatch(r"\d{4}|\W*", take_dates(text)[1].strip()) for text in texts):
        return {"kind": "date"}
    amounts = [(text, quantity_of(text)) for text in texts]
    # Words before the amount, such as "more than", would be lost.
    if all(each and each.start == 0 and not text.partition(" (")[0][each.end :].strip(" .") for text, each in amounts):
        units = Counter(re.sub(r"^.*\d[ -]?|\.$", "", text.partition(" (")[0]) for text in texts)
        if quantity_of(f"1 {(unit := units.most_common(1)[0][0])}"):
            return {"kind": "number", "unit": unit}
    return {"kind": "text"}
