"""Real CPython in a child process: under bubblewrap, under Landlock, or unconfined."""

import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from open_deep_research.core.errors import SetupError
from open_deep_research.sandbox.base import CodeLimits, Execution
from open_deep_research.sandbox.child.wire import encode, to_json
from open_deep_research.sandbox.persistent import PersistentSandbox
from open_deep_research.sandbox.process import GARBLED, Process
from open_deep_research.sandbox.step import CallResult, CodeRun, InterpreterLostError

_START_SECONDS = 60
# How long interrupted code has to unwind before it is killed.
_GRACE_SECONDS = 2
_LIBRARIES = ("pandas", "numpy", "PIL", "openpyxl", "matplotlib")


class CPythonSandbox(PersistentSandbox):
    def __init__(self, name: str, work_folder: Path, limits: CodeLimits) -> None:
        super().__init__(limits)
        self.name = name
        importable = ", ".join(["the standard library", *filter(find_spec, _LIBRARIES)])
        self.abilities = (
            f"Your code runs in CPython and can import {importable}. It can read and write files in its working "
            "directory, by relative name" + ("." if name == "none" else ", and has no other files, shell or network.")
        )
        self._work_folder = work_folder
        self._process: Process | None = None
        self._is_ready = False

    def warm_up(self) -> None:
        with self._lock:
            self._process = self._process or Process(self.name, self._work_folder, self._limits)

    def _execute(self, code: str, functions: list[str], variables: dict[str, Any], step: CodeRun) -> Execution:
        process = self._process if self._process and self._is_ready else self._start(step)
        process.send(encode({"code": code, "functions": functions, "variables": variables}))
        step.start_clock()
        stopped: str | None = None
        kill_at = float("inf")
        while True:
            step.check()
            if not stopped and (stopped := step.limit_passed()):
                process.interrupt()
                kill_at = time.monotonic() + _GRACE_SECONDS
            if stopped and time.monotonic() > kill_at:
                raise InterpreterLostError(stopped)
            match _checked(process.poll(step.write)):
                case None:
                    pass
                case {"type": "call", "id": int(id_), "name": str(name), "args": list(args), "kwargs": dict(kwargs)}:
                    reply = CallResult(error=TimeoutError(stopped)) if stopped else step.call(name, args, kwargs)
                    process.send(_encode_reply(id_, reply))
                case {"type": "read", "name": str(name)}:
                    step.note_read(name)
                case {"type": "answered", "answer": answer}:
                    return step.answered(answer)
                case {"type": "finished", "shown": str() | None as shown}:
                    return step.failed(stopped) if stopped else step.finished(shown)
                case {"type": "failed", "error": str(error)}:
                    if stopped:
                        error = stopped + " Variables are kept." + error.removeprefix(error.partition("\n")[0])
                    return step.failed(error)
                case _:
                    raise InterpreterLostError(GARBLED)

    def _start(self, step: CodeRun) -> Process:
        self._process = self._process or Process(self.name, self._work_folder, self._limits)
        printed: list[str] = []
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            step.check()
            try:
                if self._process.poll(printed.append):
                    self._is_ready = True
                    return self._process
            except InterpreterLostError as lost:
                last_words = "".join(printed).strip().rpartition("\n")[2]
                raise SetupError(f"the sandbox's interpreter did not start: {last_words or lost}") from None
        raise SetupError(f"the sandbox's interpreter did not start within {_START_SECONDS} seconds")

    def _kill(self) -> None:
        process, self._process, self._is_ready = self._process, None, False
        if process:
            process.close()


def _checked(message: Any) -> Any:
    """Bound and clean a message again, since the code may have written to the channel itself."""
    try:
        return to_json(message)
    except ValueError as error:
        raise InterpreterLostError(f"ValueError: {error}") from None


def _encode_reply(call_id: int, reply: CallResult) -> bytes:
    error = reply.error
    if error is None:
        try:
            return encode({"id": call_id, "value": reply.value})
        except ValueError as too_large:
            error = too_large
    return encode({"id": call_id, "kinds": [kind.__name__ for kind in type(error).__mro__], "error": str(error)})
