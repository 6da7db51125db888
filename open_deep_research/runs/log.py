"""The append-only event log of one run."""

import json
import logging
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import ValidationError

from open_deep_research.core.errors import SetupError
from open_deep_research.core.events import EVENT, FORMAT_VERSION, Event, Notice
from open_deep_research.core.secrets import redact

Listener = Callable[[Event], object]


class EventLog:
    """Without a path, events only reach the listener."""

    def __init__(self, path: Path | None = None, listener: Listener | None = None) -> None:
        self.warnings: list[str] = []
        self._path = path
        self._listener = listener
        self._seq = 0
        self._lock = threading.RLock()

    def append(self, event: Event) -> None:
        with self._lock:
            self._seq += 1
            event.seq, event.time = self._seq, round(time.time(), 3)
            # Through `json`, because a model or a file name can hold lone surrogates, which pydantic will not write.
            line = json.dumps(event.model_dump(), ensure_ascii=False, default=str)
            safe = redact(line).encode(errors="replace")
            if self._path:
                with self._path.open("ab") as file:
                    file.write(safe + b"\n")
            self._announce(event if safe == line.encode(errors="replace") else EVENT.validate_json(safe))

    def _announce(self, event: Event) -> None:
        if isinstance(event, Notice) and event.level == "warning" and event.message not in self.warnings:
            self.warnings.append(event.message)
        if self._listener:
            try:
                self._listener(event)
            except Exception:
                logging.getLogger(__name__).exception("on_event failed; the run goes on")


def read_events(path: Path) -> Iterator[Event]:
    """A last line that a crash cut short is passed over."""
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not line.endswith(b"\n"):
                return
            try:
                if number == 1 and (version := json.loads(line).get("format_version", 0)) > FORMAT_VERSION:
                    raise SetupError(f"{path} has format {version}, from a newer release: upgrade to open it")
                yield EVENT.validate_json(line)
            except (ValidationError, json.JSONDecodeError):
                raise SetupError(f"Line {number} of {path} is damaged") from None
