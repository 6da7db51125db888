"""Turns a file of questions into tasks."""

import ast
import base64
import hashlib
import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from typing import Any

from open_deep_research.core.errors import DocumentError, SetupError
from open_deep_research.core.text import clean_text, digest
from open_deep_research.evals.records import ANSWER, ANSWERS, FILE, ID, LEVEL, QUESTION, Record, records_in
from open_deep_research.evals.task import Benchmark, Task, TaskSet

_LARGEST_FILE = 200_000_000


def load_questions(path: Path | str) -> TaskSet:
    path = Path(path).expanduser()
    records = read_records(path)
    benchmark = _benchmark_of(records)
    return TaskSet(benchmark, tasks_from(records, path, encrypted=benchmark == "browsecomp"), path)


def read_records(path: Path) -> list[Record]:
    """Read JSON Lines, JSON, CSV, TSV or a workbook, going by the bytes and not the name."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
        if len(data) > _LARGEST_FILE:
            raise SetupError(f"{path} is over {_LARGEST_FILE // 10**6} MB: split it")
        return records_in(data, path.name) if data.strip() else []
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}") from None
    except DocumentError as error:
        raise SetupError(str(error)) from None


def tasks_from(records: Sequence[Record], path: Path, *, encrypted: bool = False) -> tuple[Task, ...]:
    if not records:
        raise SetupError(f"{path.name} holds no questions")
    tasks, places, twins = [], dict[str, str](), Counter[str]()
    for place, fields in records:
        try:
            task = _task(_decrypted(fields) if encrypted else fields, path.absolute().parent, twins)
        except ValueError as error:
            raise SetupError(f"{path.name}, {place}: {error}") from None
        if task.task_id in places:
            raise SetupError(f"{path.name}, {place}: {places[task.task_id]} has the id {task.task_id!r} too")
        places[task.task_id] = place
        tasks.append(task)
    return tuple(tasks)


def _benchmark_of(records: Sequence[Record]) -> Benchmark:
    columns = set(records[0].fields) if records else set()
    if {"problem", "answer", "canary"} <= columns:
        return "browsecomp"
    if {"problem", "answer"} <= columns and columns & {"metadata", "answertype"}:
        return "simpleqa"
    if {"prompt", "answer"} <= columns and columns & {"wikilinks", "reasoningtypes"}:
        return "frames"
    return "custom"


def _task(fields: dict[str, Any], folder: Path, twins: Counter[str]) -> Task:
    if not (question := _text(_field(fields, QUESTION)).replace("\xa0", " ")):
        raise ValueError("there is no question: add one under the name `question`, or remove the entry")
    answer = _field(fields, ANSWER)
    # Only a plural column's text is searched for a list: `[1, 2]` may be the very answer.
    given = _list(answer) if isinstance(answer, list | dict) else [_text(answer)]
    answers = [each for each in dict.fromkeys(given + _list(_field(fields, ANSWERS))) if each]
    names = [name.replace("\\", "/") for name in _file_names(_field(fields, FILE), folder)]
    level = _text(_field(fields, LEVEL))
    level = level.removesuffix(".0") if level.removesuffix(".0").isdecimal() else level
    if not (task_id := _text(_field(fields, ID))):
        # Without the answers, so that they can be corrected. Rows that ask the very same are told apart by order.
        made = digest([unicodedata.normalize("NFC", " ".join(part.split())) for part in (question, level)], names)
        twins[made] += 1
        task_id = made if twins[made] == 1 else f"{made}-{twins[made]}"
    files = tuple(_located(name, folder) for name in names)
    return Task(task_id, question, answers[0] if answers else None, files, level, tuple(answers[1:]))


def _field(fields: dict[str, Any], names: Sequence[str]) -> Any:
    return next((fields[name] for name in names if name in fields), None)


def _text(value: Any) -> str:
    if isinstance(value, list | dict):
        raise ValueError("a list or an object stands where text is expected")
    text = "" if value is None else json.dumps(value) if isinstance(value, bool) else str(value)
    return clean_text(text).replace("\r\n", "\n").strip()


def _list(value: Any) -> list[str]:
    """Read a list, also one that a cell spells as JSON, Python or SQuAD does; else the one value."""
    if isinstance(value, dict) and "text" in value:
        value = value["text"]
    if isinstance(value, str) and value.strip().startswith("["):
        try:
            value = json.loads(value, parse_int=str, parse_float=str)
        except (ValueError, RecursionError):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                value = ast.literal_eval(value.strip())
    items = value if isinstance(value, list) else [value]
    return [text for item in items if (text := _text(item.get("text", item) if isinstance(item, dict) else item))]


def _file_names(value: Any, folder: Path) -> list[str]:
    names = _list(value)
    if len(names) == 1 and not os.path.exists(folder / names[0]):  # noqa: PTH110
        # These separate names, unless they are part of a real one.
        return [name for part in re.split(r"[;,|\n]", names[0]) if (name := part.strip())]
    return names


def _located(name: str, folder: Path) -> Path:
    return folder / os.path.expanduser(name)  # noqa: PTH111


def _decrypted(fields: dict[str, Any]) -> dict[str, Any]:
    """Decrypt BrowseComp's text, which it hides from crawlers under a key made from the row's canary."""
    key = hashlib.sha256(_text(fields.get("canary")).encode()).digest()
    plain = {}
    for name in ("problem", "answer"):
        try:
            hidden = base64.b64decode(_text(fields.get(name)), validate=True)
            plain[name] = bytes(byte ^ mask for byte, mask in zip(hidden, cycle(key))).decode()
        except ValueError:
            raise ValueError(f"the {name} cannot be decrypted with its canary: use the file as published") from None
    return fields | plain
