"""Convert in worker processes, so that a parser that hangs or crashes fails only one document."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from open_deep_research.core.errors import DocumentError, ResearchError, TransientDocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.backends import MediaBackends
from open_deep_research.documents.converter import MarkdownConverter

if TYPE_CHECKING:
    from open_deep_research.core.budget import Budget

CORES = min(os.cpu_count() or 1, 16)
"""How many conversions are worth running at once. Each worker takes memory, so there is a limit."""

_START = "import sys; sys.path.insert(0, sys.argv[1]); from open_deep_research.documents import worker; worker.{}()"


class IncompleteDocument(Document):
    """A document in which OCR or speech failed for a cause that may pass. Its notes say what is missing."""


class _WorkerDiedError(TransientDocumentError):
    """The parser crashed, or the system killed its process."""


class _Worker:
    def __init__(self, service: str = "serve") -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START.format(service), str(Path(__file__).parents[2])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.asked_at = time.monotonic()

    def exchange(self, message: Any) -> Any:
        assert self.process.stdin and self.process.stdout
        self.asked_at = time.monotonic()
        pickle.dump(message, self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def stop(self) -> None:
        self.process.kill()
        with suppress(OSError, ValueError):
            self.process.communicate()


_idle: list[_Worker] = []
_places = threading.BoundedSemaphore(max(CORES, 4))


@atexit.register
def stop_idle_workers() -> None:
    while _idle:
        _idle.pop().stop()


def _take_worker() -> _Worker:
    with suppress(IndexError):
        while (worker := _idle.pop()).process.poll() is not None:
            worker.stop()
        return worker
    return _Worker()


@contextmanager
def _place(budget: "Budget | None") -> Iterator[None]:
    while not _places.acquire(timeout=0.1):
        if budget:
            budget.check()
    try:
        yield
    finally:
        _places.release()


@contextmanager
def low_priority_backends() -> Iterator[MediaBackends]:
    """Run OCR and speech in a process that yields to all others, and that is ended at once with the context."""
    workers: list[_Worker] = []

    def use(kind: str, argument: Any) -> Any:
        if not workers or workers[-1].process.poll() is not None:
            workers.append(_Worker("serve_backends"))
        answer = workers[-1].exchange((kind, argument))
        if isinstance(answer, DocumentError):
            raise answer
        return answer

    try:
        yield MediaBackends(ocr=partial(use, "ocr"), speech=partial(use, "speech"))
    finally:
        for worker in workers:
            worker.stop()


@dataclass(frozen=True, kw_only=True)
class IsolatedConverter(MarkdownConverter):
    """A converter that parses in a worker. OCR and speech run in this process, outside the time limit."""

    seconds: float = 60
    """For any document, with three more for each megabyte."""
    budget: "Budget | None" = None
    """When it is cancelled or out of time, the worker is stopped."""

    def convert_bytes(
        self, data: bytes, *, name: str = "", content_type: str = "", url: str = "", whole_page: bool = False
    ) -> Document:
        self._check_size(len(data))
        seconds = self.seconds + 3 * len(data) / 1e6
        backends = {kind: use for kind, use in vars(self.senses).items() if use}
        limits = {each.name: getattr(self, each.name) for each in fields(MarkdownConverter) if each.name != "senses"}
        hints = {"name": name, "content_type": content_type, "url": url, "whole_page": whole_page}
        job = (data, hints, limits, list(backends), seconds)
        # A parser that crashes does so again. A worker that the system killed says nothing about the file.
        with suppress(_WorkerDiedError):
            return self._in_worker(job, backends, name, seconds)
        return self._in_worker(job, backends, name, seconds)

    def _in_worker(self, job: Any, backends: dict[str, Callable[[Any], Any]], name: str, seconds: float) -> Document:
        with _place(self.budget):
            worker = _take_worker()
            converse = partial(_converse, worker, job, backends)
            try:
                outcome = self.budget.wait_for(converse) if self.budget else converse()
            except (EOFError, OSError, pickle.UnpicklingError):
                # Not by its exit status: the watchdog itself can crash while it reads the running parser's stack.
                hung = time.monotonic() - worker.asked_at >= seconds
                worker.stop()
                subject = f"Cannot read {name or 'the document'}"
                if hung:
                    raise TransientDocumentError(f"{subject}: reading it took more than {seconds:.0f} s") from None
                raise _WorkerDiedError(f"{subject}: it crashed the parser, or the parser was killed") from None
            except BaseException:
                worker.stop()
                raise
            _idle.append(worker)
        if isinstance(outcome, DocumentError):
            raise outcome
        return outcome


def _converse(worker: _Worker, job: Any, backends: dict[str, Callable[[Any], Any]]) -> Document | DocumentError:
    """Return the document, or why there is none."""
    is_incomplete = False
    while isinstance(reply := worker.exchange(job), tuple):
        kind, argument = reply
        try:
            job = backends[kind](argument)
        except DocumentError as error:
            is_incomplete |= isinstance(error, TransientDocumentError)
            job = DocumentError(str(error))
        except ResearchError:
            raise
        except Exception as error:
            is_incomplete = True
            job = DocumentError(f"{kind} failed ({type(error).__name__}: {error})")
    outcome: Document | DocumentError = reply
    if not is_incomplete:
        return outcome
    if isinstance(outcome, DocumentError):
        return TransientDocumentError(str(outcome))
    return IncompleteDocument(**vars(outcome))
