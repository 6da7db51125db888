"""Monty, an interpreter for a subset of Python that has no access to the system but what its host gives it."""

import ast
import os
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import pydantic_monty as monty

from open_deep_research.core.errors import SetupError
from open_deep_research.sandbox.base import CodeLimits, Execution
from open_deep_research.sandbox.child.wire import describe_error, to_json
from open_deep_research.sandbox.persistent import PersistentSandbox
from open_deep_research.sandbox.step import POLL_SECONDS, CallResult, CodeRun, InterpreterLostError

_MOUNT_POINT = "/files"
_MOUNTED = PurePosixPath(_MOUNT_POINT)
# The odd spacing lets an error message show the line as it was written.
_BEFORE_LAST, _AFTER_LAST = "repr((  ", "  ))"


class MontySandbox(PersistentSandbox):
    name = "monty"
    abilities = (
        "Your code runs in a subset of Python: it can import only a few standard modules (such as math, re, json, "
        "datetime, collections, itertools, statistics, csv and pathlib), and has no pandas, numpy, PIL, openpyxl or "
        "network. It can read and write files in its working directory, by relative name."
    )

    def __init__(self, work_folder: Path, limits: CodeLimits) -> None:
        super().__init__(limits)
        self._work_folder = work_folder
        self._worker: _Worker | None = None

    def _execute(self, code: str, functions: list[str], variables: dict[str, Any], step: CodeRun) -> Execution:
        self._worker = self._worker or _Worker(self._work_folder, self._limits)
        step.start_clock()
        return _Feed(self._worker, functions, step).run(code, variables)

    def _kill(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()


class _Worker:
    """A Monty process, and a thread to wait on it, so that the caller's thread stays free to check and to kill."""

    def __init__(self, work_folder: Path, limits: CodeLimits) -> None:
        resources: monty.ResourceLimits = {
            "max_memory": limits.memory_mb * 2**20,
            "max_suspensions": 2**31,
            # The parent keeps the time. This ends a busy worker whose parent has died.
            "max_feed_duration_secs": limits.seconds + 5,
        }
        policy: monty.OSPolicy = {"sleep": "call_host", "random_start": {"seed": 0}}
        with ExitStack() as stack:
            try:
                self.mount = stack.enter_context(
                    monty.MountDir(
                        host_path=work_folder,
                        virtual_path=_MOUNT_POINT,
                        mode="read-write",
                        write_bytes_limit=limits.file_mb * 2**20,
                    )
                )
                pool = stack.enter_context(monty.Monty(min_processes=0, max_processes=1, max_checkouts_per_worker=1))
                # Each line is sent at once, so that a kill loses none.
                session = pool.checkout(limits=resources, os_policy=policy, print_flush_interval=0)
                self.session = stack.enter_context(session)
            except (OSError, RuntimeError, monty.MontyError) as error:
                raise SetupError(f"the sandbox's interpreter did not start: {error}") from error
            self._pid = self.session.worker_pid
            self._thread = stack.enter_context(ThreadPoolExecutor(1, "monty"))
            self._resources = stack.pop_all()
        self._busy = False

    def advance(self, turn: Callable[[], monty.SyncSnapshot], step: CodeRun) -> monty.SyncSnapshot:
        _check(step)
        self._busy = True
        future = self._thread.submit(turn)
        while not wait([future], POLL_SECONDS).done:
            _check(step)
        self._busy = False
        return future.result()

    def close(self) -> None:
        if self._busy and self._pid:
            with suppress(OSError):
                os.kill(self._pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self._resources.close()


class _Feed:
    """Runs one piece of code, and responds each time that Monty pauses for a function or system call."""

    def __init__(self, worker: _Worker, functions: list[str], step: CodeRun) -> None:
        self._worker = worker
        self._functions = [*functions, "final_answer"]
        self._step = step
        self._answers: list[Any] = []

    def run(self, code: str, variables: dict[str, Any]) -> Execution:
        turn: Callable[[], monty.SyncSnapshot] = partial(
            self._worker.session.feed_start,
            _showing_last_value(code),
            # Bound anew each time, in case earlier code assigned to one of the names.
            inputs=variables | {name: _placeholder(name) for name in self._functions},
            print_callback=lambda stream, text: self._step.write(text),
            mount=self._worker.mount,
        )
        try:
            while not isinstance(pause := self._worker.advance(turn, self._step), monty.MontyComplete):
                turn = self._respond(pause)
            outcome = self._step.finished(None if pause.output in (None, "None") else to_json(str(pause.output)))
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            outcome = self._failed(error)
        except monty.MontyError as error:
            self._step.check()  # Monty shares our process group, so the cause may be Ctrl-C.
            raise InterpreterLostError(f"The interpreter died ({error}).") from None
        return self._step.answered(self._answers[0]) if self._answers else outcome

    def _failed(self, error: monty.MontyRuntimeError | monty.MontySyntaxError) -> Execution:
        lines = [(frame.line, _as_written(frame.source_line or "")) for frame in error.traceback()]
        failure = self._step.failed(describe_error(error.display("type-msg"), lines))
        # Monty promises nothing about its heap after it ran out of memory.
        if isinstance(error.exception(), MemoryError):
            raise InterpreterLostError(failure.error)
        return failure

    def _respond(self, pause: Any) -> Callable[[], monty.SyncSnapshot]:
        reply = self._reply(pause) if isinstance(pause, monty.FunctionSnapshot) else None
        return pause.resume_auto if reply is None else partial(pause.resume, reply)

    def _reply(self, call: monty.FunctionSnapshot) -> monty.ExternalResult | None:
        name = call.function_name
        if call.is_os_function:
            return self._system_reply(name, call.args)
        if not self._answers:
            reply = self._call(name, call)
            if reply.error:
                return {"exception": reply.error}
            if not self._answers:
                return {"return_value": reply.value}
        return {"exc_type": "SystemExit"}

    def _call(self, name: str, call: monty.FunctionSnapshot) -> CallResult:
        try:
            args, kwargs = to_json(call.args), to_json(call.kwargs)
            if name == "final_answer":
                self.final_answer(*args, **kwargs)
                return CallResult()
        except (TypeError, ValueError) as error:
            return CallResult(error=error)
        return self._step.call(name, args, kwargs)

    def final_answer(self, answer: Any) -> None:
        self._answers.append(answer)

    def _system_reply(self, name: str, args: tuple[Any, ...]) -> monty.ExternalResult | None:
        """Answer a system call. Return None to leave it to the mounted folder, or to have it refused."""
        if name in ("Path.read_text", "Path.read_bytes") and (path := PurePosixPath(args[0])).parent == _MOUNTED:
            self._step.note_read(path.name)
        if name == "os.environ":
            return {"return_value": {}}
        if name == "os.getenv":
            return {"return_value": args[1] if len(args) > 1 else None}
        if name in ("time.sleep", "asyncio.sleep"):
            wake = time.monotonic() + args[0]
            while (left := wake - time.monotonic()) > 0:
                _check(self._step)
                time.sleep(min(left, POLL_SECONDS))
            return {"return_value": None}
        return None


def _check(step: CodeRun) -> None:
    step.check()
    if limit := step.limit_passed():
        raise InterpreterLostError(limit)


def _placeholder(name: str) -> Callable[[], None]:
    """Create a placeholder for a tool. Monty uses only its name, and pauses when the code calls it."""

    def function() -> None: ...

    function.__name__ = name
    return function


def _showing_last_value(code: str) -> str:
    """Wrap a last expression in `repr`, so that it is worked out inside the sandbox and within its limits."""
    try:
        last = ast.parse(code).body[-1]
    except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
        return code
    if not isinstance(last, ast.Expr) or last.end_lineno is None:
        return code
    lines = code.encode().splitlines(keepends=True)
    for row, column, text in (
        (last.end_lineno, last.end_col_offset, _AFTER_LAST),
        (last.lineno, last.col_offset, _BEFORE_LAST),
    ):
        line = lines[row - 1]
        lines[row - 1] = line[:column] + text.encode() + line[column:]
    return b"".join(lines).decode()


def _as_written(line: str) -> str:
    before, wrapped, rest = line.partition(_BEFORE_LAST)
    return before + "".join(rest.rsplit(_AFTER_LAST, 1)) if wrapped else line
