"""Tracks one `run` in the parent, for any interpreter: its deadline, output, function calls and result."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from open_deep_research.core.errors import SetupError
from open_deep_research.sandbox.base import CodeLimits, Execution, Functions
from open_deep_research.sandbox.child.wire import clip, join_ends, to_json

POLL_SECONDS = 0.1
# Far more than any mistaken `print(table)`: only a runaway loop gets here.
FLOOD_CHARS = 20_000_000
_MOST_FILES = 1000


class InterpreterLostError(Exception):
    """The interpreter died, or has to be killed. The message tells the model why."""


@dataclass(frozen=True)
class CallResult:
    """The value that a function returned, or the error that it raised."""

    value: Any = None
    error: Exception | None = None


class CodeRun:
    def __init__(self, functions: Functions, limits: CodeLimits, check: Callable[[], None]) -> None:
        self.check = check
        self._functions = functions
        self._limits = limits
        self._head = self._tail = ""
        self._printed = 0
        self.files_read: dict[str, None] = {}
        self.start_clock()

    def start_clock(self) -> None:
        self._deadline = time.monotonic() + self._limits.seconds

    def write(self, text: str) -> None:
        """Keep both ends of the output, in constant memory."""
        size = self._limits.output_chars
        self._printed += len(text)
        self._head += text[: size - len(self._head)]
        self._tail = (self._tail + text)[-size:]

    def note_read(self, name: str) -> None:
        if len(self.files_read) < _MOST_FILES:
            self.files_read[name] = None

    def limit_passed(self) -> str | None:
        if self._printed > max(FLOOD_CHARS, self._limits.output_chars):
            return "Stopped at the output limit: the code printed far more than can be shown."
        if time.monotonic() > self._deadline:
            return f"Stopped at the time limit of {self._limits.seconds:g} seconds."
        return None

    def call(self, name: str, args: list[Any], kwargs: dict[str, Any]) -> CallResult:
        if name not in self._functions:
            return CallResult(error=NameError(f"name {name!r} is not defined"))
        started = time.monotonic()
        try:
            return CallResult(to_json(self._functions[name](*args, **kwargs)))
        except SetupError:
            raise
        except Exception as error:
            return CallResult(error=error)
        finally:
            self._deadline += time.monotonic() - started

    def answered(self, answer: Any) -> Execution:
        return Execution(self._output(), answer, is_final=True)

    def finished(self, shown: str | None) -> Execution:
        return Execution(self._output(), shown and clip(shown, self._limits.output_chars))

    def failed(self, error: str) -> Execution:
        if error.startswith("MemoryError"):
            error += f"\nThe memory limit is {self._limits.memory_mb} MB."
        elif "File too large" in error:
            error += f"\nThe file size limit is {self._limits.file_mb} MB."
        return Execution(self._output(), error=clip(error, self._limits.output_chars))

    def lost(self, reason: str) -> Execution:
        error = f"{reason}\nThe interpreter was restarted: all variables and imports are lost. Files are kept."
        return Execution(self._output(), error=error, killed=True)

    def _output(self) -> str:
        return join_ends(self._head, self._tail, self._printed, self._limits.output_chars)
