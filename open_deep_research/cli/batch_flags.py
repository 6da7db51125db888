"""The flags of `odr gaia` and `odr batch`."""

import argparse
import math
from typing import Any

from open_deep_research.cli.flags import add_command, add_research, add_schema, whole_number


def add_batches(commands: Any) -> None:
    gaia = add_command(commands, "gaia", "batch:gaia", "run the GAIA benchmark")
    gaia.add_argument("--run-name", required=True, metavar="NAME", help="results go to output/SPLIT/NAME.jsonl")
    gaia.add_argument("--set-to-run", choices=["validation", "test"], default="validation", help="the split")
    gaia.add_argument("--data-dir", metavar="DIR", help="holds 2023/SPLIT/ (default: data/gaia, downloaded)")
    gaia.add_argument("--use-raw-dataset", action="store_true", help="changes nothing: the official set is always used")
    gaia.add_argument(
        "--use-open-models",
        nargs="?",
        const="true",
        metavar="TRUE",
        help="only says which models the run uses: --model-id chooses an open one",
    )
    gaia.add_argument("--level", action="append", choices=["1", "2", "3"], help="only this level; repeatable")

    batch = add_command(commands, "batch", "batch:batch", "answer a file of questions")
    batch.add_argument("file", help="JSONL, CSV, TSV or xlsx, with a question column")
    batch.add_argument("--run-name", metavar="NAME", help="results go to output/batch/NAME.jsonl (default: the file's)")
    batch.add_argument("--level", action="append", help="only this level; repeatable")
    add_marking(batch)
    gaia.set_defaults(tolerance=None, judge=False)
    add_schema(batch)

    for parser in (gaia, batch):
        group = parser.add_argument_group("batch")
        group.add_argument("--task-id", action="append", metavar="ID", help="only this task; repeatable")
        group.add_argument("--limit", type=whole_number, metavar="N", help="only the first N tasks")
        group.add_argument(
            "--concurrency", type=whole_number, default=8, metavar="N", help="tasks at once (default: 8)"
        )
        group.add_argument(
            "--max-batch-cost", type=amount_above_zero, metavar="DOLLARS", help="for all tasks, over all resumes"
        )
        group.add_argument("--max-batch-time", type=amount_above_zero, metavar="SECONDS", help="stop after this long")
        group.add_argument("--allow-changes", action="store_true", help="resume with another model or other questions")
        group.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster; an address or scheduler file")
        add_research(parser)


def add_marking(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("marking")
    group.add_argument(
        "--tolerance", type=share, metavar="SHARE", help="accept a figure this near the key: 1%% or 0.01"
    )
    group.add_argument("--judge", action="store_true", help="have a model judge the answers that no rule settles")


def share(text: str) -> float:
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = math.nan
    if not 0 <= value < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share below the whole, such as 1% or 0.01")
    return value


def amount_above_zero(text: str) -> float:
    try:
        amount = float(text)
    except ValueError:
        amount = math.nan
    if not 0 < amount < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above zero")
    return amount
