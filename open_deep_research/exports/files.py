"""A result as a file, whose suffix picks the format."""

import hashlib
import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from open_deep_research.core.errors import SetupError
from open_deep_research.core.files import write_atomic
from open_deep_research.core.result import Result
from open_deep_research.exports.bibtex import as_bibtex
from open_deep_research.exports.compose import compose
from open_deep_research.exports.document import Picture
from open_deep_research.exports.html import as_html
from open_deep_research.exports.markdown import as_markdown, embedded
from open_deep_research.exports.spreadsheet import as_csv

FORMATS: Mapping[str, str] = {
    "md": "text/markdown",
    "html": "text/html",
    "pdf": "application/pdf",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "json": "application/json",
    "bib": "application/x-bibtex",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "csv": "text/csv",
}


def render(result: Result, format: str) -> bytes:
    """Return a file's content. `format` is a key of `FORMATS`. Markdown holds its figures as `data:` addresses."""
    match format:
        case "md":
            return as_markdown(result, embedded).encode()
        case "html":
            return as_html(result).encode()
        case "pdf":
            from open_deep_research.exports.pdf import as_pdf

            return as_pdf(compose(result))
        case "docx":
            from open_deep_research.exports.word import as_word

            return as_word(compose(result))
        case "json":
            # For a lone surrogate, Python's escape is JSON's too.
            text = json.dumps(result.model_dump(), ensure_ascii=False, indent=2)
            return f"{text}\n".encode(errors="backslashreplace")
        case "bib":
            return as_bibtex(result).encode()
        case "xlsx":
            from open_deep_research.exports.workbook import as_workbook

            return as_workbook(result)
        case "csv":
            return as_csv(result)
    raise SetupError(f"Unknown format {format!r}: use one of {', '.join(FORMATS)}")


def check_target(path: str | os.PathLike[str]) -> None:
    """Raise SetupError for a path that `export` could not write, and leave nothing behind."""
    target = Path(path).expanduser()
    if _format(target) not in FORMATS:
        raise SetupError(f"Cannot tell the format of {path}: end its name in one of .{', .'.join(FORMATS)}")
    try:
        if target.is_dir():
            raise SetupError(f"Cannot write {path}: it is a folder")
        if not target.parent.is_dir():
            raise SetupError(f"Cannot write {path}: there is no folder {target.parent}")
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}") from error


def export(result: Result, path: str | os.PathLike[str]) -> Path:
    """Write a result to a file, atomically.

    Args:
        result: An answer, a report or a table.
        path: The file, whose suffix picks the format: .md, .html, .pdf, .docx, .json, .bib, .xlsx or .csv. A Markdown
            file's figures are written beside it.

    Returns:
        The path that was written.

    Raises:
        SetupError: The suffix is unknown, or the file cannot be written.
    """
    check_target(path)
    target = Path(path).expanduser()
    contents: dict[Path, bytes] = {}

    def place(picture: Picture) -> str:
        # Named by content: never by a model, and never over a picture that another file shows.
        name = f"{target.stem[:60]}-{hashlib.sha256(picture.png).hexdigest()[:8]}.png"
        contents[target.with_name(name)] = picture.png
        return quote(name)

    format = _format(target)
    contents[target] = as_markdown(result, place).encode() if format == "md" else render(result, format)
    try:
        # The figures come first, so the text never names one that is missing.
        for file, content in contents.items():
            write_atomic(file, content, durable=True)
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}") from error
    return target


def _format(path: Path) -> str:
    return path.suffix[1:].lower()
