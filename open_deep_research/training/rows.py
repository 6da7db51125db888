"""The rows that models are trained on, and the files that hold them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from open_deep_research.core.errors import SetupError
from open_deep_research.core.files import write_atomic
from open_deep_research.core.lines import after_tear
from open_deep_research.training.questions import FORMAT_VERSION

Row = TypeVar("Row", bound=BaseModel)
_OPENING = b'{"format_version"'


class _Versioned(BaseModel):
    format_version: int = FORMAT_VERSION


class _Function(BaseModel):
    name: str
    arguments: dict[str, Any]


class _Call(BaseModel):
    function: _Function


class _Message(BaseModel):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | None = None
    tool_calls: list[_Call] = []


def _checked(message: dict[str, Any]) -> dict[str, Any]:
    _Message.model_validate(message)
    return message


def _has_function(tool: dict[str, Any]) -> dict[str, Any]:
    if "function" not in tool:
        raise ValueError("its schema belongs under `function`")
    return tool


class Trace(BaseModel):
    """A conversation as the model saw it. `odr runs export` writes the same keys."""

    format_version: int = FORMAT_VERSION
    messages: list[Annotated[dict[str, Any], AfterValidator(_checked)]] = Field(min_length=2)
    tools: list[Annotated[dict[str, Any], AfterValidator(_has_function)]] = []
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
    """Read JSON Lines, in whichever encoding they were saved.

    Raises:
        SetupError: The file is missing, a line is no such row, or a newer release wrote it.
    """
    data = require(path).read_bytes()
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        from open_deep_research.documents.charset import decode

        text = decode(data)
    return [_parsed(path, number, line, kind) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def read_log(path: Path, kind: type[Row]) -> list[Row]:
    """Read a file that grows a line at a time, if it exists, without the lines that a crash tore."""
    lines = enumerate(path.read_bytes().split(b"\n") if path.exists() else (), 1)
    return [_parsed(path, number, line, kind) for number, line in lines if after_tear(line, _OPENING) is None]


def require(path: Path) -> Path:
    if not path.is_file():
        raise SetupError(f"There is no {path}: `odr train synthesize` writes it")
    return path


def refuse_newer(path: Path, version: object) -> None:
    if str(version).isdecimal() and int(str(version)) > FORMAT_VERSION:
        raise SetupError(f"{path} was written by a newer release: upgrade to read it")


def mistake_in(path: Path, place: str, error: ValidationError) -> SetupError:
    problem = error.errors()[0]
    field = ".".join(map(str, problem["loc"])) or "the line"
    return SetupError(f"{path}, {place}: mend {field} ({problem['msg'].removeprefix('Value error, ')})")


def _parsed(path: Path, number: int, line: str | bytes, kind: type[Row]) -> Row:
    try:
        refuse_newer(path, _Versioned.model_validate_json(line).format_version)
        return kind.model_validate_json(line)
    except ValidationError as error:
        raise mistake_in(path, f"line {number}", error) from None
