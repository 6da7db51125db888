"""The life cycle that all sandboxes share: start on first use, one run at a time, start afresh after a kill."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from open_deep_research.sandbox.base import CodeLimits, Execution, Functions, keep_going
from open_deep_research.sandbox.child.wire import to_json
from open_deep_research.sandbox.step import POLL_SECONDS, CodeRun, InterpreterLostError


class PersistentSandbox(ABC):
    def __init__(self, limits: CodeLimits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self._closings = 0

    def run(
        self,
        code: str,
        functions: Functions,
        *,
        variables: Mapping[str, Any] | None = None,
        check: Callable[[], None] = keep_going,
    ) -> Execution:
        values = to_json(variables or {})
        while not self._lock.acquire(timeout=POLL_SECONDS):
            check()
        closings = self._closings

        def check_open() -> None:
            check()
            if self._closings != closings:
                raise InterpreterLostError("The sandbox was closed.")

        step = CodeRun(functions, self._limits, check_open)
        try:
            return replace(self._execute(code, list(functions), values, step), files_read=tuple(step.files_read))
        except InterpreterLostError as lost:
            self._kill()
            return step.lost(str(lost))
        except BaseException:
            self._kill()
            raise
        finally:
            self._lock.release()
            if self._closings != closings:
                self._kill_if_idle()

    def warm_up(self) -> None:  # noqa: B027
        """Start the interpreter early. Only a sandbox that is slow to start overrides this."""

    def close(self) -> None:
        """Kill the interpreter. If code is running, its own thread notices the close and cleans up."""
        self._closings += 1
        self._kill_if_idle()

    def _kill_if_idle(self) -> None:
        if self._lock.acquire(blocking=False):
            try:
                self._kill()
            finally:
                self._lock.release()

    @abstractmethod
    def _execute(self, code: str, functions: list[str], variables: dict[str, Any], step: CodeRun) -> Execution:
        """Run the code, starting an interpreter if there is none."""

    @abstractmethod
    def _kill(self) -> None:
        """End the interpreter, if there is one."""
