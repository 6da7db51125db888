"""A batch's results: `NAME.jsonl` with one line per task, and `NAME.manifest.json` beside it."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from open_deep_research.core.errors import SetupError
from open_deep_research.core.lines import after_tear

FORMAT_VERSION = 1
Row = dict[str, Any]
_OPENING = b'{"format_version": '
_ADDED_KEYS: Row = {"format_version": 0, "run_id": "", "cost_usd": None, "seconds": None, "is_correct": None}


def read_rows(path: Path) -> list[Row]:
    """Read the last row of each task. Rows of the smolagents example (format 0) get the keys that they lack."""
    return list({row["task_id"]: row for _, row in scan(path)}.values())


def scan(path: Path) -> Iterator[tuple[bytes, Row]]:
    """Yield each line with its row. A torn row is skipped: a resume writes it again from its run."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}") from None
    with file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
            except ValueError:
                if not line.endswith(b"\n") and line.startswith((b"{", b"\0")):
                    return
                if (whole := after_tear(line, _OPENING)) is None:
                    raise SetupError(f"Line {number} of {path} is not JSON: mend or delete that line") from None
                if not whole:
                    continue
                line, row = whole, json.loads(whole)
            if not isinstance(row, dict) or "task_id" not in row or "prediction" not in row:
                raise SetupError(f"Line {number} of {path} is not a batch's result: it has no task_id or prediction")
            yield line, _completed(_checked(row, path))


def refuse_to_overwrite(path: Path) -> None:
    try:
        holds_results = path.is_file() and next(scan(path), None) is not None
    except SetupError:
        return
    if holds_results:
        raise SetupError(f"{path} holds a batch's results, which would be lost: name another file")


def manifest_path(path: Path) -> Path:
    return path.with_name(f"{path.name.removesuffix('.jsonl')}.manifest.json")


def read_manifest(path: Path) -> dict[str, Any]:
    """Return what is recorded beside the results in `path`; empty if nothing is.

    Keys: `format_version`, `version`, `benchmark`, `split`, `model`, `settings`, and `task_ids` of all tasks selected.
    """
    beside = manifest_path(path)
    try:
        manifest = json.loads(beside.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        manifest = None
    if not isinstance(manifest, dict):
        raise SetupError(f"{beside} is damaged: mend or delete it")
    return _checked(manifest, beside)


def _checked(record: dict[str, Any], path: Path) -> dict[str, Any]:
    version = record.get("format_version", 0)
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise SetupError(f"{path} has format {version!r}, which a newer release wrote: upgrade to read it")
    return record


def _completed(row: Row) -> Row:
    status = "failed" if row.get("agent_error") else "unanswered" if row["prediction"] is None else "answered"
    return _ADDED_KEYS | {"status": status, "citations": [], "leak_flags": []} | row | {"task_id": str(row["task_id"])}
