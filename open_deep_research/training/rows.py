"""The rows that models are trained on, and the files that hold them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from open_deep_research.core.errors import SetupError
from open_deep_research.core.files import write_atomic
from open_deep_research.core.lines import after_tear
from open_deep_research.training.questions import FORMAT_VERSION

Row = TypeVar("Row", bound=BaseModel)
_OPENING = b'{"format_version"'


class Trace(BaseModel):
    """A conversation as the model saw it. `odr runs export --format sft` writes the same keys."""

    format_version: int = FORMAT_VERSION
    messages: list[dict[str, Any]] = Field(min_length=2)
    tools: list[dict[str, Any]] = []
    prompt_messages: int = Field(default=1, ge=1)
    """How many leading messages were given. The assistant's messages after them are the model's own."""
    task_id: str = ""


class Text(BaseModel):
    """A text for continued pre-training."""

    format_version: int = FORMAT_VERSION
    text: str
    style: str = ""


def write_rows(path: Path, rows: Iterable[BaseModel]) -> None:
    write_atomic(path, (row.model_dump_json().encode() + b"\n" for row in rows))


def read_rows(path: Path, kind: type[Row]) -> list[Row]:
    """Read JSON Lines, without a line that a crash tore.

    Raises:
        SetupError: The file is missing, a line is no such row, or a newer release wrote it.
    """
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except FileNotFoundError:
        raise SetupError(f"There is no {path}: `odr train synthesize` writes it") from None
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8 text: save it again with that encoding") from None
    rows = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            row = kind.model_validate_json(line)
        except ValidationError as error:
            if line.encode().startswith(_OPENING) and after_tear(line.encode(), _OPENING) == b"":
                continue
            problem = error.errors()[0]
            field = ".".join(map(str, problem["loc"])) or "the line"
            raise SetupError(f"{path}, line {number}: mend {field} ({problem['msg']})") from None
        if getattr(row, "format_version", FORMAT_VERSION) > FORMAT_VERSION:
            raise SetupError(f"{path} was written by a newer release: upgrade to read it")
        rows.append(row)
    return rows
