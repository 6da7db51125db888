"""Makes the output of a model's code evidence, if all that went into it can be traced to a source or the question."""

import ast
import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from open_deep_research.agents.code_literals import is_constant, typed_items, typed_numbers
from open_deep_research.agents.context import Context
from open_deep_research.agents.dataflow import Dataflow, Statement, called_name, with_all_needed
from open_deep_research.agents.input_tracing import Literal, Tracer
from open_deep_research.browser.views import without_framed
from open_deep_research.citations.segments import addresses_in, has_labels, unlabelled
from open_deep_research.core.errors import DocumentError, FetchError
from open_deep_research.core.evidence import Computation, Document, Input, Passage, Source, Unsourced
from open_deep_research.core.text import digest
from open_deep_research.retrieval.figures import figures_in
from open_deep_research.retrieval.numbers import numbers_in
from open_deep_research.retrieval.passages import MAX_LENGTH, cut
from open_deep_research.retrieval.terms import keywords
from open_deep_research.sandbox.base import Execution

COMPUTED_TITLE = "Worked out by this run's code"
_HOLDERS = ast.Assign | ast.List | ast.Tuple | ast.Dict | ast.FormattedValue
_WRITES_FILES = ("write", "save", "dump", "to_", "copy")
_PASS_ON = {"print", "final_answer", "str", "repr"}


@dataclass(frozen=True)
class Handed:
    """What code got from one call of a tool, from one file or in one variable."""

    function: str = ""
    """The tool's name, if it came from one."""
    key: str = ""
    """What the code asked for: an address, a label or a file's name."""
    whole: Source | None = None
    passages: tuple[Passage, ...] = ()
    text: str = ""
    """Text that was written for a model to read, such as a researcher's report."""


@dataclass(frozen=True)
class Worked:
    """What a step's output is good for. It has `passages` to cite, or `untraced` inputs, or is a mere echo."""

    passages: Sequence[Passage] = ()
    untraced: Sequence[str] = ()


class Provenance:
    def __init__(self, context: Context) -> None:
        self._context, self._flow = context, Dataflow()
        self._tracer = Tracer(context.evidence)
        self._tools: Collection[str] = ()
        self._step: list[Statement] = []
        self._handed: dict[Statement, list[Handed]] = {}
        self._variables: dict[str, Handed] = {}
        self._files: dict[str, Source] = {}
        self._lines_handed: set[str] = set()
        self._figures_handed: set[str] = set()

    def add_task(self, task: str) -> None:
        self._tracer.add_task(task)

    def add_variable(self, name: str, table: Passage) -> None:
        """Note that a variable holds the whole of the table that a passage shows part of."""
        self._variables[name] = Handed(whole=table.source, passages=(table,))

    def add_step(self, code: str, execution: Execution, handed: Sequence[Handed], tools: Collection[str]) -> None:
        self._tools = set(tools) - {"final_answer"}
        self._step = self._flow.add(code, failed=bool(execution.error))
        given = set(self._variables)
        for statement in self._step:
            self._handed[statement] = [self._variables[name] for name in sorted(statement.reads & given)]
            given -= statement.binds
        for each in [*handed, *map(self._file, execution.files_read)]:
            self._tracer.prefer(each.passages)
            self._lines_handed.update(line.strip() for line in each.text.splitlines() if any(map(str.isalpha, line)))
            self._figures_handed |= figures_in(unlabelled(each.text))
            for statement in self._receivers(each):
                if each.text or (each.whole and not self._is_own_file(each.whole)):
                    self._handed[statement].append(each)
                if not each.text:
                    # Code may have written the file, and then it holds what those statements put there.
                    earlier = self._flow.statements[: statement.number]
                    statement.needs.update(self._naming(each.key, [one for one in earlier if _may_write(one)]))

    def result_of(self, execution: Execution) -> Worked:
        """Judge the output of the step that was added last."""
        printers = [statement for statement in self._step if statement.prints]
        used = with_all_needed(each for each in printers if any(map(self._does_work, with_all_needed([each]))))
        if execution.error or not used:
            return Worked()
        handed = [each for statement in used for each in self._handed.get(statement, ())]
        has_data = any(each.whole for each in handed)
        # What is merely printed beside the result would be cited with it, so it has to be traced too.
        shown = with_all_needed([*used, *printers])
        literals = self._literals(shown, handed, has_data=has_data)
        if not (output := self._output(execution, shown, literals, has_data=has_data)):
            return Worked()
        script = "\n".join(statement.code for statement in shown)
        # Recorded, because a resumed run already knows the passages that later steps showed.
        traced = self._context.span.observe("inputs", [script, output], lambda: self._tracer.trace(literals, script))
        evidence = self._context.evidence
        if untraced := traced["untraced"]:
            evidence.note_unsourced(Unsourced(output, tuple(untraced)))
            return Worked(untraced=untraced)
        copied = [passage for label in traced["labels"] if (passage := evidence.passage(label))]
        return Worked(self._as_evidence(output, self._computation(script, handed, copied)))

    def _receivers(self, handed: Handed) -> list[Statement]:
        """Return the statements of this step that may have got something, the likeliest if there are any."""
        callers = [each for each in self._step if (handed.function in each.reads if handed.function else each.calls)]
        callers = [each for each in callers if not isinstance(each.node, ast.FunctionDef)] or self._step
        return self._naming(handed.key, callers) or callers

    @staticmethod
    def _naming(key: str, statements: Sequence[Statement]) -> list[Statement]:
        """Return the statements that have the key in a string, or build on one that has."""

        def names_it(statement: Statement) -> bool:
            return any(text.endswith(key) for each in with_all_needed([statement]) for text in each.strings)

        return list(filter(names_it, statements)) if key else []

    def _file(self, name: str) -> Handed:
        opener = self._context.opener
        origins = {placed: origin for _, placed, origin in opener.work_folder.placed()} if opener.work_folder else {}
        if name not in origins:
            return Handed(key=name)
        if name not in self._files:
            try:
                self._files[name] = opener.open(self._context.span, name)
            except (DocumentError, FetchError):
                # Code can read a format that no converter does.
                self._files[name] = Source(origins[name], Document(name, name), self._context.today)
        return Handed(key=name, whole=self._files[name])

    def _is_own_file(self, source: Source) -> bool:
        return source.url.startswith(f"{self._context.work_folder.resolve().as_uri()}/")

    def _does_work(self, statement: Statement) -> bool:
        """Return whether a statement reads a source or operates on values, rather than passing text on."""

        def is_operation(node: ast.AST) -> bool:
            if isinstance(node, ast.Call):
                return called_name(node) not in _PASS_ON and called_name(node) not in self._tools
            if isinstance(node, ast.BinOp):
                return not any(isinstance(getattr(side, "value", None), str) for side in (node.left, node.right))
            return isinstance(node, ast.AugAssign | ast.Compare | ast.Slice)

        has_read = any(each.whole for each in self._handed.get(statement, ()))
        return has_read or any(map(is_operation, ast.walk(statement.node)))

    def _literals(self, statements: list[Statement], handed: list[Handed], *, has_data: bool) -> list[Literal]:
        nodes, tools = [statement.node for statement in statements], self._tools
        found: list[Literal] = [*typed_numbers(nodes, tools, has_data=has_data)]
        if not has_data:
            # Code that picks figures out of a report rests on a researcher's word, unless a passage has them too.
            prose = numbers_in(unlabelled(without_framed("\n".join(each.text for each in handed))))
            found += [
                each.values[0] for each in prose if each.digits and each.values and not is_constant(each.values[0])
            ]
        if not found and not handed:
            found += [item for node in nodes for item in typed_items(node, tools)]
        return list(dict.fromkeys(found))

    def _output(self, execution: Execution, shown: list[Statement], literals: list[Literal], *, has_data: bool) -> str:
        """Return what the code brought out, or "" if it only repeated what it was told."""
        typed = _typed_text(shown, has_data=has_data)
        told = figures_in("\n".join([typed, *map(str, literals)]))
        if not has_data:
            told |= self._figures_handed
        printed = execution.output if execution.is_final else execution.result_text
        printed = without_framed(printed)
        for remark in (remark for statement in shown for remark in statement.remarks):
            printed = printed.replace(remark.text, remark.unit)
        lines = [line.rstrip() for line in printed.splitlines()]
        lines = [line for line in lines if not has_labels(line) and line.strip() not in self._lines_handed]
        if execution.is_final:
            value = execution.value
            answer = unlabelled(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
            is_all_from_data = has_data and not keywords(answer) & keywords(typed) and not figures_in(answer) & told
            lines.append(answer if is_all_from_data else _new_figures(answer, told))
        output = "\n".join(lines).strip()
        has_new_words = has_data and bool(keywords(output) - keywords(typed))
        return output if figures_in(output) - told or has_new_words else ""

    def _computation(self, script: str, handed: list[Handed], copied: list[Passage]) -> Computation:
        context, inputs, scripts = self._context, list[Input](), list[str]()
        for each in handed:
            if each.whole:
                source = context.evidence.store(context.span, each.whole)
                for passage in (each.passages or cut(source) or [Passage(source, 0, 0)])[:1]:
                    inputs.append(Input(source.id, passage.start, passage.end, is_whole=True))
        read = {each.source_id for each in inputs}
        for passage in [*(passage for each in handed for passage in each.passages), *copied]:
            if earlier := passage.source.computation:
                inputs += earlier.inputs
                scripts.append(earlier.code)
            elif passage.source.id not in read:
                inputs.append(Input(passage.source.id, passage.start, passage.end))
        return Computation("\n".join(dict.fromkeys([*scripts, script])), tuple(dict.fromkeys(inputs)))

    def _as_evidence(self, output: str, computation: Computation) -> list[Passage]:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", computation.code))])
        # The code is stored with it, so that a reader can check how it came about.
        document = Document(f"{output}\n\n{fence}python\n{computation.code}\n{fence}", COMPUTED_TITLE)
        address = f"code:{digest(computation.code, computation.inputs)[:6]}"
        source = Source(address, document, self._context.today, computation=computation)
        if len(output) <= MAX_LENGTH:
            return [Passage(source, 0, len(output))]
        return [replace(part, source=source) for part in cut(Source("", Document(output)))]


def _may_write(statement: Statement) -> bool:
    return any(name.startswith(_WRITES_FILES) for name in statement.calls)


def _typed_text(statements: Sequence[Statement], *, has_data: bool) -> str:
    """Return what the statements could bring out with no work: their strings, and numbers that are only passed on."""
    # Beside data, listed numbers are those of pages or columns.
    holders = ast.Assign | ast.FormattedValue if has_data else _HOLDERS
    parts = [unlabelled(text) for each in statements for text in each.prose]
    for node in (node for each in statements for node in ast.walk(each.node)):
        for child in ast.iter_child_nodes(node):
            is_passed_on = isinstance(node, holders) or (isinstance(node, ast.Call) and called_name(node) in _PASS_ON)
            if isinstance(child, ast.Constant) and (
                isinstance(child.value, str) or (is_passed_on and child.value != 0)
            ):
                parts.append(unlabelled(str(child.value)))
    return "\n".join(each for each in parts if each not in {*addresses_in(each)})


def _new_figures(answer: str, told: set[str]) -> str:
    """Return the figures of a final answer that the model did not type. Its words are never evidence."""
    figures = []
    for number in numbers_in(answer):
        if number.digits and not figures_in(number.digits) <= told:
            before = answer[max(number.start - 2, 0) : number.start]
            sign = "-" if before.endswith("-") and not before[0].isalnum() else ""
            # A scale or a percent sign was typed, but an exponent is part of the value.
            figures.append(sign + (number.text if number.text[-1].isdigit() else number.digits))
    return ", ".join(dict.fromkeys(figures))
