"""Runs each piece of code in one persistent namespace, and passes its function calls to the parent."""

import ast
import builtins
import itertools
import json
import linecache
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from types import FrameType, ModuleType
from typing import Any, NoReturn

from . import seeds
from .wire import clip, describe_error, encode, to_json

INTERRUPT = signal.SIGUSR1
_FILE_PREFIX = "<code "
_NOT_READING = os.O_WRONLY | os.O_TRUNC | os.O_EXCL


class FinalAnswer(BaseException):
    """Unwinds the code once it has answered."""


class Interrupted(BaseException):
    """Unwinds the code once it has passed a limit."""


class Interpreter:
    """Runs the parent's code. Two threads own the channel, so no interrupt or other thread can split a message."""

    def __init__(self, channel: int, output_chars: int) -> None:
        self._channel = channel
        self._output_chars = output_chars
        self._pid = os.getpid()
        self._requests: SimpleQueue[dict[str, Any]] = SimpleQueue()
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        self._waiting: dict[int, SimpleQueue[dict[str, Any]]] = {}
        self._call_ids = itertools.count()
        self._running = False
        self._answer: bytes | None = None
        self._folder = os.getcwd()  # noqa: PTH109
        self._files_read: set[str] = set()
        # A real __main__, which dataclasses and pickle look for.
        self._module = ModuleType("__main__")

    def serve(self) -> NoReturn:
        sys.modules["__main__"] = self._module
        vars(builtins).update(exit=sys.exit, quit=sys.exit)
        seeds.fix()
        sys.addaudithook(self._report_read)
        # The threads inherit the mask, which leaves the signal to the main thread.
        signal.pthread_sigmask(signal.SIG_BLOCK, [INTERRUPT])
        for job in (self._receive, self._send):
            threading.Thread(target=_or_exit, args=[job], daemon=True).start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [INTERRUPT])
        self._outbox.put(encode({"type": "ready"}))
        number = 0
        while True:
            number += 1
            signal.signal(INTERRUPT, self._interrupt)
            outcome = self._run(self._requests.get(), f"{_FILE_PREFIX}{number}>")
            if os.getpid() != self._pid:
                os._exit(0)  # A process that the code forked has reached the end of the code.
            for stream in (sys.stdout, sys.stderr):
                with suppress(Exception):
                    stream.flush()
            self._outbox.put(self._answer or encode(outcome))

    def _receive(self) -> None:
        for line in os.fdopen(self._channel, "rb", closefd=False):
            message = json.loads(line)
            (self._waiting.pop(message["id"]) if "id" in message else self._requests).put(message)

    def _send(self) -> None:
        while True:
            data = memoryview(self._outbox.get())
            while data:
                data = data[os.write(self._channel, data) :]

    def _report_read(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Tell the parent of each file of the work folder that the code reads, through whatever library."""
        if event not in ("open", "sqlite3.connect") or not self._running:
            return
        if not isinstance(arguments[0], str | bytes | os.PathLike) or (event == "open" and arguments[2] & _NOT_READING):
            return
        folder, name = os.path.split(os.path.normpath(os.path.join(self._folder, os.fsdecode(arguments[0]))))  # noqa: PTH118
        if folder == self._folder and name not in self._files_read:
            self._files_read.add(name)
            self._outbox.put(encode({"type": "read", "name": to_json(name)}))

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        if self._running:
            raise Interrupted

    def _run(self, request: dict[str, Any], filename: str) -> dict[str, Any]:
        namespace = vars(self._module)
        namespace.update(request["variables"])
        namespace.update({name: self._stand_in(name) for name in request["functions"]})
        namespace["final_answer"] = self.final_answer
        self._answer = None
        self._files_read.clear()
        try:
            try:
                self._running = True
                value = _evaluate(request["code"], filename, namespace)
                return {"type": "finished", "shown": None if value is None else clip(repr(value), self._output_chars)}
            finally:
                self._running = False
        except BaseException as error:
            if isinstance(error, SystemExit) and error.code in (None, 0):
                return {"type": "finished", "shown": None}
            return {"type": "failed", "error": self._describe(error)}

    def _describe(self, error: BaseException) -> str:
        lines = [
            (number, linecache.getline(frame.f_code.co_filename, number))
            for frame, number in traceback.walk_tb(error.__traceback__)
            if frame.f_code.co_filename.startswith(_FILE_PREFIX) and number
        ]
        message = ""
        with suppress(Exception):
            message = clip(str(error), self._output_chars // 2)
        if isinstance(error, SyntaxError) and error.lineno and str(error.filename).startswith(_FILE_PREFIX):
            message, lines = error.msg, [(error.lineno, linecache.getline(str(error.filename), error.lineno))]
        return describe_error(type(error).__name__ + (f": {message}" if message else ""), lines)

    def final_answer(self, answer: Any) -> NoReturn:
        # Noted before unwinding, and only once, so that not even a bare `except` can lose or replace it.
        self._answer = self._answer or encode({"type": "answered", "answer": to_json(answer)})
        raise FinalAnswer

    def _stand_in(self, name: str) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            if self._answer:
                raise FinalAnswer
            if not self._running or os.getpid() != self._pid:
                raise RuntimeError(f"{name} cannot be called from another process, or after the code has ended")
            call_id = next(self._call_ids)
            line = encode(
                {"type": "call", "id": call_id, "name": name, "args": to_json(args), "kwargs": to_json(kwargs)}
            )
            mailbox = self._waiting[call_id] = SimpleQueue()
            self._outbox.put(line)
            reply = mailbox.get()
            if "error" in reply:
                raise _rebuild(reply["kinds"], reply["error"])
            return reply["value"]

        call.__name__ = call.__qualname__ = name
        return call


def _or_exit(job: Callable[[], None]) -> NoReturn:
    try:
        job()
    finally:
        os._exit(1)


def _evaluate(code: str, filename: str, namespace: dict[str, Any]) -> Any:
    """Run the code, and return the value of its last statement if that is an expression."""
    linecache.cache[filename] = (len(code), None, [line + "\n" for line in code.split("\n")], filename)
    tree = ast.parse(code, filename)
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, ast.Expr):
        exec(compile(tree, filename, "exec"), namespace)
        return None
    tree.body.pop()
    statements, expression = compile(tree, filename, "exec"), compile(ast.Expression(last.value), filename, "eval")
    exec(statements, namespace)
    return eval(expression, namespace)


def _rebuild(kinds: list[str], message: str) -> Exception:
    """Rebuild the parent's exception, with its name, its message and the same built-in base classes."""
    for kind in kinds:
        # Skip classes that are not built in, or that need more than a message.
        with suppress(AttributeError, TypeError):
            error: Exception = type(kinds[0], (getattr(builtins, kind),), {"__str__": lambda self: message})(message)
            return error
    return Exception(message)
