"""GAIA's questions, from a local copy or from the Hugging Face hub."""

import glob
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from open_deep_research.core.errors import SetupError
from open_deep_research.core.text import clip
from open_deep_research.evals.question_files import tasks_from
from open_deep_research.evals.records import Record, folded, json_records
from open_deep_research.evals.task import Task, TaskSet

REPOSITORY = "gaia-benchmark/GAIA"
SPLITS = ("validation", "test")
_DOWNLOADS = Path("data/gaia")
_DUMMY_ID = "0-0-0-0-0"
_HIDDEN_ANSWER = "?"
_COLUMNS = ("taskid", "question", "level", "finalanswer")
_NO_ACCESS = (
    f"GAIA is gated, and {{cause}}. 1. Sign in and accept its terms at https://huggingface.co/datasets/{REPOSITORY} "
    "2. Make a token that may read gated repositories at https://huggingface.co/settings/tokens "
    "3. Set HF_TOKEN to it, in the environment or in .env. If you have a copy, give --data-dir instead"
)


def load_gaia(split: str, data_dir: Path | None = None) -> TaskSet:
    """Load the official data. No other is loaded: a re-annotated copy gives other scores."""
    if split not in SPLITS:
        raise SetupError(f"GAIA has no split {split!r}: choose {' or '.join(SPLITS)}")
    folder = (data_dir or _DOWNLOADS).expanduser().absolute() / "2023" / split
    if data_dir is None and not _is_whole(folder):
        _download(split)
        if not _is_whole(folder):
            raise SetupError(f"The download to {folder} is incomplete: check the connection and HF_TOKEN, then retry")
    return TaskSet("gaia", _tasks_in(folder), folder)


def _tables_in(folder: Path) -> list[Path]:
    # The files for each level repeat the main one's rows.
    patterns = ("metadata.parquet", "metadata.jsonl", "metadata.level*.parquet")
    return next((tables for pattern in patterns if (tables := sorted(folder.glob(pattern)))), [])


def _is_whole(folder: Path) -> bool:
    has_table = any((folder / name).is_file() for name in ("metadata.parquet", "metadata.jsonl"))
    return has_table and all(file.is_file() for task in _tasks_in(folder) for file in task.files)


def _tasks_in(folder: Path) -> tuple[Task, ...]:
    if not (tables := _tables_in(folder)):
        raise SetupError(
            f"{folder} has no metadata.parquet or metadata.jsonl: --data-dir is the folder that holds 2023"
        )
    records = [
        Record(place, {name: fields.get(name) for name in _COLUMNS} | {"files": [_attachment(fields)]})
        for table in tables
        for place, fields in _records(table)
        if fields.get("taskid") != _DUMMY_ID
    ]
    tasks = tasks_from(records, tables[0])
    return tuple(replace(task, true_answer=None) if task.true_answer == _HIDDEN_ANSWER else task for task in tasks)


def _attachment(fields: dict[str, object]) -> str:
    """Find an attachment beside the table, whatever folder the table names."""
    return str(fields.get("filename") or fields.get("filepath") or "").replace("\\", "/").rpartition("/")[2]


def _records(table: Path) -> list[Record]:
    try:
        if table.suffix == ".parquet":
            rows = enumerate(_parquet_rows(table), 1)
            return [Record(f"row {at}", {folded(name): row[name] for name in row}) for at, row in rows]
        text = table.read_text(encoding="utf-8-sig")
    except Exception as error:  # The Parquet reader raises anything at all on damaged input.
        raise SetupError(f"Cannot read {table} ({clip(str(error.__cause__ or error), 200)}): fetch it again") from None
    return list(json_records(text, str(table)))


def _parquet_rows(table: Path) -> Any:
    import datasets

    was_quiet, verbosity = datasets.are_progress_bars_disabled(), datasets.logging.get_verbosity()
    datasets.disable_progress_bars()
    datasets.logging.set_verbosity(datasets.logging.CRITICAL)
    # Unlike `load_dataset`, this reader reports nothing to the hub. No copy of the answers stays in a cache.
    try:
        with tempfile.TemporaryDirectory() as cache:
            pattern = glob.escape(str(table))
            return datasets.Dataset.from_parquet(pattern, cache_dir=cache, keep_in_memory=True).to_list()
    finally:
        datasets.logging.set_verbosity(verbosity)
        if not was_quiet:
            datasets.enable_progress_bars()


def _download(split: str) -> None:
    from huggingface_hub import get_token, snapshot_download

    if not (token := get_token()):
        raise SetupError(_NO_ACCESS.format(cause="no Hugging Face token is set"))
    try:
        snapshot_download(
            REPOSITORY,
            repo_type="dataset",
            allow_patterns=f"2023/{split}/*",
            local_dir=_DOWNLOADS,
            token=token,
            endpoint=os.environ.get("HF_ENDPOINT") or None,
        )
    except Exception as error:  # The client's errors have no common base.
        statuses = {getattr(getattr(each, "response", None), "status_code", None) for each in (error, error.__cause__)}
        if statuses & {401, 403}:
            raise SetupError(_NO_ACCESS.format(cause="the hub refused your token")) from None
        cause = clip(str(error).replace(token, "[token]"), 200)
        raise SetupError(f"Cannot download GAIA ({cause}): try again, or give --data-dir") from None
