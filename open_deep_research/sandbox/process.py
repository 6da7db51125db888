"""The parent's end of one interpreter process. Whatever comes from it is untrusted: bounded, and never waited on."""

import codecs
import json
import os
import selectors
import signal
import socket
import subprocess
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from open_deep_research.core.errors import SetupError
from open_deep_research.sandbox import launch
from open_deep_research.sandbox.base import CodeLimits
from open_deep_research.sandbox.child.wire import MAX_MESSAGE_BYTES
from open_deep_research.sandbox.step import POLL_SECONDS, InterpreterLostError

GARBLED = "The code broke the interpreter's connection to its tools."
# As much as a pipe can hold, so one read empties it.
_CHUNK = 2**20
_KEEPER_SECONDS = 3


class Process:
    def __init__(self, kind: str, work_folder: Path, limits: CodeLimits) -> None:
        with ExitStack() as ours, ExitStack() as theirs:
            self._channel, channel = socket.socketpair()
            self._lifeline, lifeline = socket.socketpair()
            self._output, output = os.pipe()
            ours.enter_context(self._channel)
            ours.enter_context(self._lifeline)
            ours.callback(os.close, self._output)
            theirs.enter_context(channel)
            theirs.enter_context(lifeline)
            theirs.callback(os.close, output)
            try:
                self._process = subprocess.Popen(
                    launch.command(kind, work_folder, limits, channel=channel.fileno(), lifeline=lifeline.fileno()),
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[channel.fileno(), lifeline.fileno()],
                    cwd=work_folder,
                    env=launch.environment(work_folder),
                    start_new_session=True,  # Out of reach of the terminal, and of its Ctrl-C.
                )
            except OSError as error:
                raise SetupError(f"the sandbox's interpreter did not start: {error}") from error
            ours.callback(_end, self._process, self._lifeline)
            self.close = weakref.finalize(self, ours.pop_all().close)
        self._channel.setblocking(False)
        self._lifeline.settimeout(_KEEPER_SECONDS)
        os.set_blocking(self._output, False)
        self._selector = selectors.PollSelector()
        self._selector.register(self._channel, selectors.EVENT_READ)
        self._selector.register(self._output, selectors.EVENT_READ)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unsent = bytearray()
        self._received = bytearray()

    def send(self, line: bytes) -> None:
        """Queue a message, which `poll` delivers."""
        self._unsent += line

    def poll(self, on_output: Callable[[str], None]) -> Any:
        """Wait briefly, and return the next message if one has arrived."""
        # Nothing is taken while a reply is unsent, so replies cannot pile up.
        if self._unsent or b"\n" not in self._received:
            self._selector.modify(self._channel, selectors.EVENT_WRITE if self._unsent else selectors.EVENT_READ)
            self._selector.select(POLL_SECONDS)
            self._exchange(on_output)
        # After the channel, so that all that was printed before a message is seen before it.
        self.read_output(on_output)
        end = self._received.find(b"\n")
        if end < 0 and len(self._received) > MAX_MESSAGE_BYTES:
            raise InterpreterLostError(GARBLED)
        if end < 0 or self._unsent:
            return None
        line = self._received[:end]
        del self._received[: end + 1]
        try:
            return json.loads(line)
        except (ValueError, RecursionError):
            raise InterpreterLostError(GARBLED) from None

    def read_output(self, on_output: Callable[[str], None]) -> None:
        with suppress(BlockingIOError):
            on_output(self._decoder.decode(os.read(self._output, _CHUNK)))

    def interrupt(self) -> None:
        with suppress(OSError):
            self._lifeline.send(b"!")
            # Once the keeper confirms, the signal cannot land in a later run.
            self._lifeline.recv(1)

    def _exchange(self, on_output: Callable[[str], None]) -> None:
        try:
            if self._unsent:
                del self._unsent[: self._channel.send(self._unsent)]
                return
            if data := self._channel.recv(_CHUNK):
                self._received += data
                return
        except BlockingIOError:
            return
        except ConnectionError:
            pass
        # An interpreter that is exiting may still have output and an exit status to report.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0.5)
        code = _end(self._process, self._lifeline)
        self.read_output(on_output)
        cause = signal.strsignal(code - 128) if code - 128 in signal.valid_signals() else f"exit status {code}"
        raise InterpreterLostError(f"The interpreter died ({cause}).")


def _end(process: subprocess.Popen[bytes], lifeline: socket.socket) -> int:
    # Unlike closing, this works even if a fork of the parent holds a copy.
    with suppress(OSError):
        lifeline.shutdown(socket.SHUT_RDWR)
    try:
        return process.wait(_KEEPER_SECONDS)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        return process.wait()
