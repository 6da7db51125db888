"""The published copies of a run's result. They lie in its folder, so whatever deletes the run takes them along.

Each is `published/<id>.jsonl`: a short line that lists can read, and then the result.
"""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from open_deep_research.core.disk import write_or_wait
from open_deep_research.core.events import FORMAT_VERSION
from open_deep_research.core.files import write_atomic
from open_deep_research.core.result import Result
from open_deep_research.core.secrets import redact
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import check_version

_FOLDER = "published"
Kind = Literal["report", "table", "answer"]


class Heading(BaseModel):
    format_version: int = FORMAT_VERSION
    title: str
    kind: Kind


@dataclass(frozen=True)
class PublishedCopy:
    path: Path

    @classmethod
    def of(cls, folder: RunFolder, publication_id: str) -> "PublishedCopy":
        return cls(folder.path / _FOLDER / f"{publication_id}.jsonl")

    @classmethod
    def all_of(cls, folder: RunFolder) -> list["PublishedCopy"]:
        return [cls(path) for path in folder.path.glob(f"{_FOLDER}/[!.]*.jsonl")]

    def save(self, result: Result) -> None:
        kind: Kind = "report" if result.report else "table" if result.table else "answer"
        titled = result.report or result.table
        heading = Heading(title=titled.title if titled else result.question, kind=kind)
        lines = [f"{redact(json.dumps(part.model_dump()))}\n".encode() for part in (heading, result)]
        self.path.parent.mkdir(exist_ok=True)
        write_or_wait(self.path, partial(write_atomic, self.path, lines, durable=True))

    def heading(self) -> Heading | None:
        """Return None if the copy is gone or damaged. Raise SetupError if a newer release wrote it."""
        try:
            with self.path.open("rb") as file:
                stored = json.loads(file.readline())
            check_version(stored, Path(self.path.name))
            return Heading.model_validate(stored)
        except (FileNotFoundError, ValueError):
            return None

    def load(self) -> Result | None:
        """Return the result, with the same exceptions as `heading`."""
        if self.heading() is None:
            return None
        try:
            return Result.model_validate(json.loads(self.path.read_bytes().partition(b"\n")[2]))
        except (FileNotFoundError, ValueError):
            return None

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
