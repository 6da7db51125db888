"""The values of a typed answer, each with its evidence, and how they are read out of a model's reply."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from open_deep_research.citations.numbering import citation_of
from open_deep_research.citations.segments import labels_in, unlabelled
from open_deep_research.core.answer_schema import MOST_DEPTH, AnswerSchema, Schema, item_of
from open_deep_research.core.evidence import Passage
from open_deep_research.core.result import Citation, FieldEvidence, FieldStatus
from open_deep_research.core.text import clip
from open_deep_research.research.writer.final_answer import says_no_answer
from open_deep_research.research.writer.typed_forms import UNIT, as_words, in_form

NOT_FOUND = "No passage that was found states it."
_WRAPPER_KEYS = {"value", "labels", "label", "quote", "reason", "search"}
_BLANKS = {"", "unknown", "n/a", "null", "not stated", "not found", "not specified", "not available"}
_DECIMAL = re.compile(r"\d+\.\d+")
_LABEL = re.compile(r"[a-z2-7]{7}")


@dataclass
class Value:
    """A single value. It is None if it is unknown, and so is a list or an object of which nothing is known."""

    value: Any = None
    status: FieldStatus = "unknown"
    reason: str = NOT_FOUND
    unit: str = ""
    labels: tuple[str, ...] = ()
    """What the model cited for it."""
    said: str = ""
    """The words that the model claims to have read. They only help to choose the quote."""
    search: str = ""
    """A query that the model expects to find it."""
    is_misfit: bool = False
    """Whether the model gave a value that the schema does not allow."""
    is_fixed: bool = False
    """Whether the schema allows only this value, which then needs no source."""
    quotes: Sequence[Passage] = ()
    is_attributed: bool = False

    @property
    def words(self) -> str:
        return f"{as_words(self.value)} {self.unit}".strip()

    def withdraw(self, reason: str) -> None:
        self.value, self.status, self.reason, self.quotes = None, "unknown", reason, ()


Tree: TypeAlias = Value | list["Tree"] | dict[str, "Tree"]


class Citations:
    """Numbers the quotes of values, each quote once."""

    def __init__(self) -> None:
        self.all: list[Citation] = []
        self._numbers: dict[tuple[str, int, int], int] = {}

    def evidence_of(self, value: Value) -> FieldEvidence:
        numbers = []
        for quote in value.quotes:
            if (key := (quote.source.id, quote.start, quote.end)) not in self._numbers:
                self.all.append(citation_of(quote).model_copy(update={"attributed": value.is_attributed}))
                self._numbers[key] = len(self.all)
            numbers.append(self._numbers[key])
        return FieldEvidence(status=value.status, reason=value.reason, citations=list(dict.fromkeys(numbers)))


def values_in(tree: Tree) -> Iterator[Value]:
    if isinstance(tree, Value):
        yield tree
    else:
        for part in tree.values() if isinstance(tree, dict) else tree:
            yield from values_in(part)


def tree_of(schema: AnswerSchema, reply: Any, node: Any = None, around: Schema | None = None, depth: int = 0) -> Tree:
    """Read a reply in the shape of the schema, whose values stand with their labels, or bare.

    `around` is the evidence that the model gave for a whole list or object, which then holds for each of its values.
    """
    node = schema.root if node is None else node
    forms, around = schema.forms(node), around or {}
    if _is_wrapper(reply, forms):
        around, reply = reply, reply.get("value")
    if "const" in forms[0] and len(forms) == 1:
        return Value(forms[0]["const"], is_fixed=True)
    kinds = {form.get("type") for form in forms}
    if kinds == {"array"} and reply is not None and not isinstance(reply, list):
        reply = [reply]
    elif kinds == {"string"} and isinstance(reply, list) and not any(isinstance(each, dict | list) for each in reply):
        reply = ", ".join(map(as_words, reply))
    elif reply is None and kinds == {"object"} and forms[0].get("properties") and schema.problem(None, node):
        reply = {}
    if depth < MOST_DEPTH and isinstance(reply, list) and (form := _form_for(reply, forms, "array")) is not None:
        items = [tree_of(schema, each, item_of(form, at), around, depth + 1) for at, each in enumerate(reply)]
        return items[: form.get("maxItems")] or _single(schema, None, node, around)
    if depth < MOST_DEPTH and isinstance(reply, dict) and (form := _form_for(reply, forms, "object")) is not None:
        nodes, given = nodes_of(form, reply), {name.casefold(): each for name, each in reply.items()}
        return {
            name: tree_of(schema, reply.get(name, given.get(name.casefold())), child, around, depth + 1)
            for name, child in nodes.items()
        }
    return _single(schema, reply, node, around)


def nodes_of(form: Schema, names: Sequence[str] | dict[str, Any]) -> dict[str, Any]:
    """Return the nodes of an object's members. Other names than the schema's count only if it asks for such."""
    nodes, others = dict(form.get("properties", {})), form.get("additionalProperties", True)
    if isinstance(others, dict) or (others and not nodes):
        nodes |= {name: others if isinstance(others, dict) else {} for name in names if name not in nodes}
    return nodes


def _is_wrapper(reply: Any, forms: Sequence[Schema]) -> bool:
    if not isinstance(reply, dict) or not reply.keys() & {"value", "reason"}:
        return False
    own = {name for form in forms for name in form.get("properties", ())}
    return not own or bool(reply.keys() <= _WRAPPER_KEYS and not reply.keys() & own)


def _form_for(reply: Any, forms: Sequence[Schema], kind: str) -> Schema | None:
    """Choose among a union's forms, by their fixed values and then by the names that they share with the reply."""

    def fit(form: Schema) -> tuple[int, int]:
        members = form.get("properties", {}) if isinstance(reply, dict) else {}
        given = {name: reply[name] for name in members if name in reply}
        bare = {name: each.get("value") if isinstance(each, dict) else each for name, each in given.items()}
        fixed = sum(isinstance(members[name], dict) and members[name].get("const", ()) == bare[name] for name in bare)
        return fixed, 2 * len(given) - len(members)

    return max((form for form in forms if form.get("type", kind) == kind), key=fit, default=None)


def _single(schema: AnswerSchema, reply: Any, node: Any, around: Schema) -> Value:
    cited = str(around.get("labels") or around.get("label") or "")
    inline = [name for labels in labels_in(f"{reply} {around.get('quote')}") for name in labels.certain]
    found = Value(
        reason=clip(unlabelled(str(around.get("reason") or "")), 300) or NOT_FOUND,
        labels=tuple(dict.fromkeys([*_LABEL.findall(cited.lower()), *inline])),
        said=clip(str(around.get("quote") or ""), 600),
        search=clip(str(around.get("search") or ""), 200),
    )
    forms = schema.forms(node)
    if isinstance(reply, str):
        reply = unlabelled(reply).strip() if inline else reply.strip()
        is_choice = any(reply in form.get("enum", ()) for form in forms)
        reply = None if not is_choice and (reply.lower().rstrip(".") in _BLANKS or says_no_answer(reply)) else reply
    if reply is None:
        return found
    if isinstance(reply, float) and all(form.get("type") == "string" for form in forms):
        # JSON has made 3.1 of a version 3.10, but the quote still has its spelling.
        reply = next((each for each in _DECIMAL.findall(found.said) if float(each) == reply), reply)
    problem = ""
    # The form that takes the value as it stands comes first, so that a union turns no number into text.
    for form in sorted(forms, key=lambda form: len(forms) > 1 and bool(schema.problem(reply, form))):
        try:
            value = in_form(reply, form)
        except ValueError as error:
            problem = problem or str(error)
            continue
        if not (refusal := schema.problem(value, node)):
            found.value, found.status, found.reason, found.search = value, "unchecked", "", ""
            found.unit = str(form.get(UNIT, ""))
            return found
        problem = problem or refusal
    found.reason, found.is_misfit = f"“{clip(as_words(reply), 80)}” does not fit: {problem}.", True
    return found
