"""The files of one run, under `<output>/runs/<id>/`."""

import hashlib
import json
import secrets
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from open_deep_research.core.errors import SetupError
from open_deep_research.core.evidence import Document, Mark, Source
from open_deep_research.core.result import Result
from open_deep_research.core.secrets import redact


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create(cls, output_dir: Path) -> "RunFolder":
        run_id = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(3)}"
        folder = cls(output_dir.expanduser().absolute() / "runs" / run_id)
        try:
            folder.work.mkdir(parents=True)
        except OSError as error:
            raise SetupError(f"Cannot write to {output_dir} ({error.strerror}): choose another --output-dir") from None
        return folder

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

    def save_result(self, result: Result) -> None:
        text = redact(json.dumps(result.model_dump(), ensure_ascii=False, indent=2))
        _write(self.path / "result.json", text.encode(errors="replace"))

    def save_source(self, source: Source) -> None:
        document = source.document
        about = {
            "url": redact(source.url),
            "title": source.title,
            "retrieved_at": source.retrieved_at,
            "marks": document.marks,
            "anchors": dict(document.anchors),
            "notes": document.notes,
        }
        _write(self.path / "sources" / f"{source.id}.md", source.text.encode(errors="replace"))
        _write(self.path / "sources" / f"{source.id}.json", json.dumps(about).encode())

    def load_source(self, source_id: str) -> Source:
        path = self.path / "sources" / f"{source_id}.md"
        about = json.loads(path.with_suffix(".json").read_bytes())
        marks = tuple(Mark(*mark) for mark in about["marks"])
        document = Document(path.read_bytes().decode(), about["title"], marks, about["anchors"], tuple(about["notes"]))
        return Source(about["url"], document, about["retrieved_at"])

    def keep_file(self, content: bytes | Path) -> str:
        """Keeps an attachment or download out of the code's reach, and gives the name that it is kept under."""
        if isinstance(content, bytes):
            name = hashlib.sha256(content).hexdigest()[:16]
            _write(self.kept_file(name), content)
            return name
        with content.open("rb") as file:
            name = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        self.kept_file(name).parent.mkdir(exist_ok=True)
        shutil.copyfile(content, self.kept_file(name))
        return name

    def kept_file(self, name: str) -> Path:
        return self.path / "files" / name


def _write(path: Path, content: bytes) -> None:
    """Whole or not at all."""
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    draft.write_bytes(content)
    draft.replace(path)
