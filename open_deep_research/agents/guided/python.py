"""Python for a guided model: the tables that it has been shown are loaded for it, and results can be cited."""

import ast
from collections.abc import Sequence

from open_deep_research.agents.code_blocks import parse_python
from open_deep_research.agents.context import Context
from open_deep_research.agents.executor import SandboxExecutor
from open_deep_research.agents.tables import records_around
from open_deep_research.browser.views import framed
from open_deep_research.core.events import CodeEnded, CodeStarted
from open_deep_research.core.evidence import Passage
from open_deep_research.core.text import clip, cut_middle

_MOST_TABLES = 3
_LONGEST_OUTPUT = 1500


class Calculator:
    def __init__(self, context: Context, executor: SandboxExecutor) -> None:
        self._context, self._executor = context, executor
        self._tables: dict[str, tuple[Passage, list[dict[str, object]]]] = {}
        self.has_computed = executor.has_computed
        self.results: list[str] = []
        """What the code worked out, with the labels of the result and of the tables that it read."""

    def load_tables(self, passages: Sequence[Passage]) -> str:
        """Make each new table among the passages a variable, and return the lines that say so."""
        lines = []
        for passage in passages:
            if len(self._tables) == _MOST_TABLES:
                break
            rows = records_around(passage)
            if rows and all(rows != loaded for _, loaded in self._tables.values()):
                name = f"rows{len(self._tables) + 1}" if self._tables else "rows"
                self._tables[name] = passage, rows
                self._executor.provenance.add_variable(name, passage)
                lines.append(f"`{name}` is a list of {len(rows)} dicts, such as {clip(repr(rows[0]), 500)}")
        return "In Python you have whole tables:\n" + framed("\n".join(lines)) if lines else ""

    def run(self, code: str) -> str:
        span, executor = self._context.span, self._executor
        executor.add_variables({name: rows for name, (_, rows) in self._tables.items()})
        span.emit(CodeStarted(thought="", code=code))
        execution = executor.execute(code)
        span.emit(CodeEnded(error=execution.error))
        if execution.error:
            return f"Error: {cut_middle(execution.error, _LONGEST_OUTPUT)}"
        output = cut_middle(execution.result_text, _LONGEST_OUTPUT)
        if not output:
            return "The code printed nothing. Print the result."
        worked = executor.result_of(code, execution)
        if worked.passages:
            passages = [*worked.passages[:1], *worked.passages[1:][-1:], *self._tables_used_by(code)]
            labels = "".join(map(self._context.views.label, passages))
            self.results.append(f"Worked out in Python: {clip(output, 300)} {labels}.")
        if worked.untraced:
            return f"Output: {output}\nThese inputs are in no passage: {clip(', '.join(worked.untraced), 200)}."
        return f"Output: {output}"

    def _tables_used_by(self, code: str) -> list[Passage]:
        used = {node.id for node in ast.walk(parse_python(code)) if isinstance(node, ast.Name)}
        return [passage for name, (passage, _) in self._tables.items() if name in used]
