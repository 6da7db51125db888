"""The files of one run, under `<output>/runs/<id>/`."""

import hashlib
import io
import json
import os
import re
import secrets
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from filelock import BaseFileLock, FileLock, Timeout

from open_deep_research.core.disk import NO_ROOM, write_or_wait
from open_deep_research.core.errors import SetupError, StorageError
from open_deep_research.core.events import FORMAT_VERSION, Observed, RunResumed, RunStarted
from open_deep_research.core.evidence import Computation, Document, Input, Mark, NoteScope, Source
from open_deep_research.core.files import is_locked, write_atomic
from open_deep_research.core.result import Result
from open_deep_research.core.secrets import blank_out, redact
from open_deep_research.core.storage import Storage
from open_deep_research.runs import sharing
from open_deep_research.runs.log import check_version, event_in, read_events

SERVER_TOOLS = "server tools"
"""The kind of the record that lists the tools of the MCP servers that a queued run started."""
_EARLIER_RESULT = "earlier_result.json"
_EDITED_PLAN = "edited_plan.json"
_CACHES = (".cache", ".config")
"""The work folder is the code's home, so libraries such as matplotlib make these."""
_ID = re.compile(r"\w[\w.-]{0,99}", re.ASCII)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create(cls, storage: Storage) -> "RunFolder":
        """Make the folder of a new run, or raise SetupError."""
        folder = cls(storage.runs / f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(3)}")
        try:
            write_or_wait(folder.path, lambda: folder.work.mkdir(parents=True))
        except StorageError as error:
            if error.errno in NO_ROOM:
                folder.remove()
                raise
            cause = f"Cannot write to {storage.output_dir} ({error.strerror})"
            raise SetupError(f"{cause}: choose another --output-dir") from None
        return folder

    @classmethod
    def all_in(cls, storage: Storage) -> list["RunFolder"]:
        """List the runs, the newest first."""
        runs = storage.runs
        return [cls(runs / name) for name in cls.ids_in(storage)]

    @staticmethod
    def ids_in(storage: Storage) -> list[str]:
        """List the runs' ids, the newest first."""
        runs = storage.runs
        names = os.listdir(runs) if runs.is_dir() else []  # noqa: PTH208
        return sorted((name for name in names if not name.startswith(".")), reverse=True)

    @classmethod
    def with_id(cls, storage: Storage, run_id: str) -> "RunFolder | None":
        """Find a run by its whole id and never by a path. Use this for a name that comes from a request."""
        folder = cls(storage.runs / run_id)
        return folder if _ID.fullmatch(run_id) and folder.events.is_file() else None

    @classmethod
    def find(cls, storage: Storage, name: str) -> "RunFolder":
        """Find a run by its id, a part of the id that no other has, or the path of its folder, or raise SetupError."""
        for path in (storage.runs / name, Path(name)):
            if name and (path / "events.jsonl").is_file():
                return cls(path.absolute())
        matches = [folder for folder in cls.all_in(storage) if name and name in folder.id]
        if len(matches) != 1:
            problem = f"{len(matches)} runs match" if matches else "There is no run"
            raise SetupError(f"{problem} {name!r} in {storage.output_dir}: `odr runs list` shows them")
        return matches[0]

    @property
    def id(self) -> str:
        return self.path.name

    @property
    def events(self) -> Path:
        return self.path / "events.jsonl"

    @property
    def work(self) -> Path:
        """The only folder that the manager's code can see."""
        return self.path / "work"

    @property
    def made(self) -> Path:
        """Copies of the files that the code made, which the result lists."""
        return self.path / "made"

    def lock(self) -> BaseFileLock:
        """Lock the run for this process, or raise SetupError. The system frees the lock if the process dies."""
        lock = FileLock(path := self.path / ".lock", thread_local=False)
        write_or_wait(path, path.touch)
        try:
            # `is_locked` holds it for a moment.
            lock.acquire(timeout=1)
        except Timeout:
            raise SetupError(f"Run {self.id} is still going on") from None
        return lock

    def is_running(self) -> bool:
        return not (self.path / "result.json").exists() and self.is_locked()

    def is_locked(self) -> bool:
        """Return whether the log may still grow: the last event is written after the result."""
        return is_locked(self.path / ".lock")

    def started(self) -> RunStarted:
        first = next(read_events(self.events), None) if self.events.is_file() else None
        if not isinstance(first, RunStarted):
            raise SetupError(f"{self.path} holds no run")
        return first

    def settings(self) -> dict[str, Any]:
        """Return the stored settings of the latest attempt."""
        settings = self.started().settings
        with self.events.open("rb") as lines:
            for line in lines:
                if b'"run_resumed"' in line:
                    with suppress(ValueError):
                        if isinstance(event := event_in(line), RunResumed):
                            settings = event.settings
        return settings | {"output_dir": self.path.parent.parent}

    def clear_for_another_attempt(self) -> None:
        """Prepare for a resume: set the answer aside, empty the work folder, and drop an incomplete last log line."""
        if (result := self.load_result()) and result.answer:
            (self.path / "result.json").replace(self.path / _EARLIER_RESULT)
        (self.path / "result.json").unlink(missing_ok=True)
        self.remove_work()
        write_or_wait(self.work, lambda: self.work.mkdir(exist_ok=True))
        os.truncate(self.events, self.events.read_bytes().rfind(b"\n") + 1)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def remove_work(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)

    def remove_scratch(self) -> None:
        """Remove the work folder's caches and its copies of kept files. What the code wrote or changed stays."""
        sizes = {path.stat().st_size for path in self.path.glob("files/[!.]*")}
        # This follows none of the links that the code may have left.
        for parent, folders, files in os.walk(self.work):
            for name in set(folders).intersection(_CACHES):
                shutil.rmtree(Path(parent, name), ignore_errors=True)
            for path in (Path(parent, name) for name in files):
                with suppress(OSError):
                    if not path.is_symlink() and path.is_file() and path.stat().st_size in sizes:
                        with path.open("rb") as file:
                            is_copy = self.kept_file(_name_for(file)).exists()
                        if is_copy:
                            path.unlink()

    def load_result(self) -> Result | None:
        return self._load(self.path / "result.json")

    def load_earlier_result(self) -> Result | None:
        """Return the last answer that a resume set aside. It is used if the resume finds none."""
        return self._load(self.path / _EARLIER_RESULT)

    def tools(self) -> list[dict[str, Any]] | None:
        """Describe the tools that the user gave the run.

        Return None if it was queued and its MCP servers never started.
        """
        records = [event for event in read_events(self.events) if isinstance(event, Observed)]
        served = [tool for record in records if record.kind == SERVER_TOOLS for tool in record.value]
        return [*self.started().tools, *served] if records or self.started().tools else None

    def _load(self, path: Path) -> Result | None:
        try:
            stored = json.loads(path.read_bytes())
            check_version(stored, path)
            result = Result.model_validate(stored)
        except (FileNotFoundError, ValueError):
            return None
        # The folder may have been moved, or be a stranger's, so the stored paths count for nothing.
        result.files = [file for file in result.files if self._holds_made(file.name)]
        for file in result.files:
            file.path = str((self.made / file.name).absolute())
        return result

    def _holds_made(self, name: str) -> bool:
        try:
            return (self.made / name).resolve().is_relative_to(self.path.resolve() / self.made.name)
        except (OSError, RuntimeError, ValueError):
            return False

    def save_result(self, result: Result) -> None:
        text = redact(
            json.dumps({"format_version": FORMAT_VERSION} | result.model_dump(), ensure_ascii=False, indent=2)
        )
        path = self.path / "result.json"
        write_or_wait(path, partial(write_atomic, path, text.encode(errors="replace")))

    def save_edited_plan(self, plan: dict[str, Any]) -> None:
        path = self.path / _EDITED_PLAN
        text = redact(json.dumps(plan, ensure_ascii=False))
        write_or_wait(path, partial(write_atomic, path, text.encode(errors="replace")))

    def load_edited_plan(self) -> dict[str, Any] | None:
        try:
            plan: dict[str, Any] = json.loads((self.path / _EDITED_PLAN).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return plan

    def save_source(self, source: Source) -> None:
        document = source.document
        about: dict[str, Any] = {
            "url": redact(source.url),
            "title": blank_out(source.title),
            "retrieved_at": source.retrieved_at,
            "archived_at": source.archived_at,
            "original_url": redact(source.original_url),
            "marks": document.marks,
            "anchors": dict(document.anchors),
            "notes": [redact(note) for note in document.notes],
        }
        if document.note_scopes:
            about["note_scopes"] = [scope._replace(note=redact(scope.note)) for scope in document.note_scopes]
        if source.shows_file_name:
            about["details"] = {name: redact(value) for name, value in document.details.items()}
        if computation := source.computation:
            about["computation"] = [redact(computation.code), computation.inputs]
        self._store(f"sources/{source.id}.md", blank_out(source.text).encode(errors="replace"))
        self._store(f"sources/{source.id}.json", json.dumps(about).encode())

    def load_source(self, source_id: str) -> Source:
        path = self.path / "sources" / f"{Path(source_id).name}.md"
        try:
            about, text = json.loads(path.with_suffix(".json").read_bytes()), path.read_bytes().decode()
        except (OSError, ValueError):
            raise SetupError(f"The stored source {path} is missing or damaged") from None
        marks = tuple(Mark(*mark) for mark in about["marks"])
        details = about.get("details", {})
        scopes = tuple(NoteScope(*scope) for scope in about.get("note_scopes", ()))
        document = Document(
            text, about["title"], marks, about["anchors"], tuple(about["notes"]), note_scopes=scopes, **details
        )
        past = about.get("archived_at", ""), about.get("original_url", "")
        code, inputs = about.get("computation", ("", ()))
        computation = Computation(code, tuple(Input(*each) for each in inputs)) if code else None
        source = Source(about["url"], document, about["retrieved_at"], *past, computation, "details" in about)
        # Keep the stored id: masking a secret changes the text's hash, and labels depend on the id.
        source.__dict__["id"] = source_id
        return source

    def keep_file(self, content: bytes | Path) -> str:
        """Keep an attachment or download out of the code's reach, and return the name that it is kept under."""
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
            name = _name_for(file)
            self._store(f"files/{name}", file)
        return name

    def take_over(self, earlier: "RunFolder") -> None:
        """Store another run's sources and kept files here too."""
        for path in (*earlier.path.glob("sources/[!.]*"), *earlier.path.glob("files/[!.]*")):
            with path.open("rb") as file:
                self._store(f"{path.parent.name}/{path.name}", file)

    def kept_file(self, name: str) -> Path:
        return self.path / "files" / Path(name).name

    def _store(self, name: str, content: bytes | BinaryIO) -> None:
        write_or_wait(self.path / name, partial(sharing.store, self.path, name, content))


def _name_for(file: BinaryIO) -> str:
    hashed = hashlib.sha256()
    for piece in sharing.pieces_of(file):
        hashed.update(piece)
    return hashed.hexdigest()[:16]
