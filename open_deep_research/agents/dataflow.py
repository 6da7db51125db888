"""Which statements of a model's code each statement builds on, across all its steps."""

import ast
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from open_deep_research.agents.code_blocks import parse_python
from open_deep_research.retrieval.terms import keywords

_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_MOST_BITS = 10_000
_MOST_WORDS_OF_A_UNIT = 2
_WRITERS = {"print", "pprint", "final_answer"}
# What these are told is the model's own prose, and no input of a calculation.
_TAKE_PROSE = {"final_answer", "search_agent", "search_agents"}


class Remark(NamedTuple):
    """Words that the model typed at the end of a `print`, and the `unit` that they begin with, if any."""

    text: str
    unit: str


@dataclass(eq=False)
class Statement:
    """A top-level statement. Its tree lacks its remarks, and its prose for `final_answer` or a researcher."""

    number: int
    node: ast.stmt
    written: str
    prose: list[str] = field(default_factory=list)
    remarks: list["Remark"] = field(default_factory=list)
    needs: set["Statement"] = field(default_factory=set)
    reads: set[str] = field(default_factory=set)
    """The names that it takes from earlier statements, also inside the functions that it calls."""
    binds: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)
    """The names whose values it alters in place."""
    calls: set[str] = field(default_factory=set)
    prints: bool = False

    @cached_property
    def strings(self) -> set[str]:
        return set(_strings(self.node))

    @property
    def code(self) -> str:
        """Its code without comments, which could state anything."""
        try:
            return ast.unparse(self.node)
        except RecursionError:
            return self.written


class Dataflow:
    """Follows names, not values, so it may find a dependency that the run did not have."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self._writers: dict[str, list[Statement]] = {}
        self._modules: set[str] = set()

    def add(self, code: str, *, failed: bool = False) -> list[Statement]:
        """Add a step and return its statements. If it failed, any of them may not have run."""
        step = []
        for node in parse_python(code).body:
            _remove_giants(node)
            statement = Statement(len(self.statements), node, ast.get_source_segment(code, node) or "")
            statement.prose, statement.remarks = _remove_prose(node), _remove_remarks(node)
            self._link(statement, may_not_run=failed or isinstance(node, ast.If | ast.Try | ast.While))
            self.statements.append(statement)
            step.append(statement)
        if step and isinstance(step[-1].node, ast.Expr):
            step[-1].prints = True
        return step

    def _link(self, statement: Statement, *, may_not_run: bool) -> None:
        node = statement.node
        statement.reads, statement.binds = _free_and_bound(node)
        statement.calls = {called_name(each) for each in ast.walk(node) if isinstance(each, ast.Call)}
        statement.changes = self._changed_by(node)
        if not isinstance(node, _DEFINITIONS):
            for function in self._functions_behind(statement.reads):
                statement.reads |= function.reads
                statement.changes |= function.changes
                statement.calls |= function.calls
            statement.prints = bool(statement.calls & _WRITERS)
            statement.needs = {writer for name in statement.reads for writer in self._writers.get(name, ())}
            for name in statement.changes - statement.binds:
                self._writers.setdefault(name, []).append(statement)
        if isinstance(node, ast.Import):
            self._modules |= statement.binds
        for name in statement.binds:
            self._writers[name] = [*(self._writers.get(name, ()) if may_not_run else ()), statement]

    def _functions_behind(self, names: Iterable[str]) -> set[Statement]:
        """Return the definitions that using these names may run. They look their own names up only then."""
        found: set[Statement] = set()
        waiting = list(names)
        while waiting:
            for writer in self._writers.get(waiting.pop(), ()):
                if isinstance(writer.node, _DEFINITIONS) and writer not in found:
                    found.add(writer)
                    waiting += writer.reads
        return found

    def _changed_by(self, node: ast.stmt) -> set[str]:
        changed: list[ast.expr] = []
        names: set[str] = set()
        for each in ast.walk(node):
            if isinstance(each, ast.Subscript | ast.Attribute) and not isinstance(each.ctx, ast.Load):
                changed.append(each)
            elif isinstance(each, ast.Global):
                names.update(each.names)
            elif isinstance(each, ast.Expr) and isinstance(call := each.value, ast.Call):
                # A call whose value is dropped was made for its effect: `rows.append(x)` or `fill(rows)`.
                if isinstance(call.func, ast.Attribute):
                    changed.append(call.func)
                elif self._functions_behind([called_name(call)]):
                    changed += call.args
        return (names | set(map(_root_name, changed))) - self._modules - {""}


def with_all_needed(statements: Iterable[Statement]) -> list[Statement]:
    """Return the statements and all that they build on, in the order in which they ran."""
    found = set(waiting := list(statements))
    while waiting:
        new = waiting.pop().needs - found
        found |= new
        waiting += new
    return sorted(found, key=lambda statement: statement.number)


def called_name(call: ast.Call) -> str:
    return str(getattr(call.func, "id", getattr(call.func, "attr", "")))


def _free_and_bound(node: ast.stmt) -> tuple[set[str], set[str]]:
    """Return the names that a statement uses before it sets them, and those that it sets for later ones."""
    loaded: dict[str, int] = {}
    stored: dict[str, int] = {}
    local: set[str] = set()
    imported: set[str] = set()
    for each in ast.walk(node):
        if isinstance(each, ast.Name):
            lines = loaded if isinstance(each.ctx, ast.Load) else stored
            lines[each.id] = min(each.lineno, lines.get(each.id, each.lineno))
        elif isinstance(each, ast.AugAssign) and isinstance(each.target, ast.Name):
            loaded[each.target.id] = min(each.lineno, loaded.get(each.target.id, each.lineno))
        elif isinstance(each, ast.comprehension):
            local.update(name.id for name in ast.walk(each.target) if isinstance(name, ast.Name))
        elif isinstance(each, ast.arg):
            local.add(each.arg)
        elif isinstance(each, ast.alias):
            imported.add((each.asname or each.name).partition(".")[0])
    # In an assignment the target is set last, however many lines the value takes.
    is_block = hasattr(node, "body")
    free = {name for name, line in loaded.items() if not is_block or line <= stored.get(name, line)}
    bound = {node.name} if isinstance(node, _DEFINITIONS) else (stored.keys() - local) | imported
    return free - local, bound


def _root_name(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _strings(node: ast.AST) -> Iterable[str]:
    return (each.value for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str))


def _remove_giants(statement: ast.stmt) -> None:
    """Replace the integers that Python refuses to write in digits."""
    for each in ast.walk(statement):
        if isinstance(each, ast.Constant) and isinstance(each.value, int) and each.value.bit_length() > _MOST_BITS:
            each.value = math.inf


def _remove_remarks(node: ast.AST) -> list[Remark]:
    """Take out the sentences printed after the last value, or alone. One that a condition chose is a result."""
    match node:
        case ast.For(body=body) | ast.While(body=body) | ast.With(body=body) | ast.FunctionDef(body=body):
            return [remark for each in body for remark in _remove_remarks(each)]
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"), args=[*before, last])):
            follows_value = bool(before)
            while isinstance(last, ast.JoinedStr | ast.BinOp) and (parts := _parts_of(last)):
                last, follows_value = parts[-1], follows_value or len(parts) > 1
            if isinstance(last, ast.Constant) and isinstance(last.value, str):
                text = last.value.strip()
                words = [word for word in text.split() if any(map(str.isalnum, word))]
                if len(words) > _MOST_WORDS_OF_A_UNIT and not text.endswith(":"):
                    unit = words[0] if follows_value and text.startswith(words[0]) and keywords(words[0]) else ""
                    last.value = last.value.replace(text, unit)
                    return [Remark(text, unit)]
    return []


def _parts_of(text: ast.JoinedStr | ast.BinOp) -> list[ast.expr]:
    if isinstance(text, ast.JoinedStr):
        return text.values
    return [text.left, text.right] if isinstance(text.op, ast.Add) else []


def _remove_prose(statement: ast.stmt) -> list[str]:
    removed = []
    calls = [each for each in ast.walk(statement) if isinstance(each, ast.Call) and called_name(each) in _TAKE_PROSE]
    parts = [part for call in calls for part in (*call.args, *(keyword.value for keyword in call.keywords))]
    while parts:
        match part := parts.pop():
            case ast.Constant(value=str(text)) if any(map(str.isalnum, text)):
                removed.append(text)
                part.value = "…"
            case ast.JoinedStr(values=inner) | ast.List(elts=inner) | ast.Tuple(elts=inner) | ast.Dict(values=inner):
                parts += inner
            case ast.BinOp(left=left, right=right):
                parts += [left, right]
            case ast.Call(func=ast.Attribute(value=template, attr="format")):
                parts.append(template)
    return removed
