"""Run the worker processes of `isolated.py`. Each exits when its input is closed."""

import faulthandler
import os
import pickle
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

from open_deep_research.core.errors import DocumentError, TransientDocumentError
from open_deep_research.documents.backends import MediaBackends
from open_deep_research.documents.converter import MarkdownConverter


def serve() -> None:
    _answer_with(_convert)


def serve_backends() -> None:
    if sys.platform != "win32":
        os.nice(10)
    _answer_with(_use_backend)


def _use_backend(replies: BinaryIO, kind: str, argument: Any) -> Any:
    try:
        return getattr(MarkdownConverter().senses, kind)(argument)
    except DocumentError as error:
        return error
    except Exception as error:
        return TransientDocumentError(f"{kind} failed ({type(error).__name__}: {error})")


def _answer_with(work: Callable[..., Any]) -> None:
    # A library that prints must not write into the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    try:
        while True:
            _send(replies, work(replies, *pickle.load(sys.stdin.buffer)))
    finally:
        os._exit(1)


def _convert(
    replies: BinaryIO, data: bytes, hints: dict[str, Any], limits: dict[str, Any], backends: list[str], seconds: float
) -> Any:
    def use(kind: str, argument: Any) -> Any:
        faulthandler.cancel_dump_traceback_later()
        _send(replies, (kind, argument))
        answer = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(seconds, exit=True)
        if isinstance(answer, DocumentError):
            raise answer
        return answer

    # Its watchdog is a native thread, so it ends the process even while a parser holds the interpreter.
    faulthandler.dump_traceback_later(seconds, exit=True)
    try:
        relayed = MediaBackends(
            **{kind: partial(use, kind) if kind in backends else None for kind in ("ocr", "speech")}
        )
        return MarkdownConverter(senses=relayed, **limits).convert_bytes(data, **hints)
    except DocumentError as error:
        return error
    finally:
        faulthandler.cancel_dump_traceback_later()


def _send(replies: BinaryIO, message: Any) -> None:
    pickle.dump(message, replies)
    replies.flush()
