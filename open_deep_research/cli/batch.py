"""`odr gaia` and `odr batch`."""

import argparse
import gc
import math
import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

from tqdm import tqdm

from open_deep_research.cli.output import harmless, say, say_json, settings_in, tell
from open_deep_research.core.errors import ResearchError
from open_deep_research.core.settings import EMBEDDED, Role, Settings, load_settings
from open_deep_research.core.text import clip, count
from open_deep_research.evals.marking import Marking
from open_deep_research.evals.plan import Tally, select
from open_deep_research.evals.results import Row
from open_deep_research.evals.runner import BatchConfig, run_batch
from open_deep_research.evals.task import TaskSet

_GO_ON = "The same command goes on from here."


def gaia(arguments: argparse.Namespace) -> int:
    from open_deep_research.evals.gaia import load_gaia

    # First, since the download needs the token in .env.
    settings = load_settings(**settings_in(arguments))
    data_dir = Path(arguments.data_dir).expanduser() if arguments.data_dir else None
    tasks = load_gaia(arguments.set_to_run, data_dir)
    if arguments.use_open_models:
        models = ", ".join(dict.fromkeys(map(settings.model_for, get_args(Role))))
        tell(
            f"--use-open-models chooses no model, and this run uses {models}. "
            "--model-id names an open one, such as ollama/qwen3."
        )
    if settings.uses_web and not settings.contact.strip():
        tell(
            "Warning: many GAIA questions need Wikipedia, which slows down or blocks clients that give no contact. "
            "Set ODR_CONTACT to your e-mail address, and check the set-up with `odr doctor --live`."
        )
    return _run(arguments, settings, tasks, arguments.set_to_run, arguments.run_name)


def batch(arguments: argparse.Namespace) -> int:
    from open_deep_research.evals.question_files import load_questions

    settings, file = load_settings(**settings_in(arguments)), Path(arguments.file).expanduser()
    name = file.stem if arguments.run_name is None else arguments.run_name
    return _run(arguments, settings, load_questions(file), "batch", name)


def _run(arguments: argparse.Namespace, settings: Settings, tasks: TaskSet, split: str, name: str) -> int:
    chosen = BatchConfig(
        select(tasks, arguments.level or (), arguments.task_id or (), arguments.limit),
        name,
        settings,
        split,
        concurrency=arguments.concurrency,
        max_cost=arguments.max_batch_cost or math.inf,
        max_time=arguments.max_batch_time or math.inf,
        scheduler=arguments.scheduler,
        allow_changes=arguments.allow_changes,
        marking=Marking(arguments.tolerance, arguments.judge),
    )
    if settings.model_for("writer") == EMBEDDED and not settings.model_id and not arguments.quiet:
        tell("No model is named, so the small embedded one reads (--model-id names another).")
    bar = _Bar(quiet=arguments.quiet)
    try:
        with closing(bar):
            tally = run_batch(chosen, bar)
    except (KeyboardInterrupt, ResearchError, OSError):
        if bar.has_started:
            tell(f"What has finished is in {chosen.path}. {_GO_ON}")
        raise
    if arguments.json:
        say_json({"path": str(chosen.path)} | asdict(tally))
    else:
        say(f"{tally.finished} of {count(tally.tasks, 'task')}, {_standing(tally)}\n{chosen.path}")
    if tally.stopped_by:
        left = count(tally.tasks - tally.finished, "task")
        tell(f"Stopped by {tally.stopped_by} with {left} left. Run it again to go on, with a higher limit if need be.")
    elif tally.failed:
        tell("The same command tries the failed tasks again.")
    return 1 if tally.stopped_by or tally.failed == tally.tasks else 0


def _standing(tally: Tally) -> str:
    parts = [f"{tally.correct}/{tally.scored} right ({tally.correct / tally.scored:.1%})"] if tally.scored else []
    parts += [f"{tally.failed} failed"] if tally.failed else []
    return ", ".join(
        [*parts, f"${tally.cost_usd:.{2 if tally.cost_usd >= 1 else 4}f}" if tally.cost_usd else "no known cost"]
    )


class _Bar:
    def __init__(self, *, quiet: bool) -> None:
        self.has_started, self._quiet = False, quiet
        self._bar: tqdm[Any] | None = None

    def __call__(self, tally: Tally, row: Row | None) -> None:
        if row is None:
            self.has_started = True
            # The libraries are loaded by now, and each full collection would stall all tasks to walk them.
            gc.freeze()
            self._bar = tqdm(
                total=tally.tasks,
                initial=tally.finished,
                postfix=_standing(tally),
                unit="task",
                smoothing=0,
                dynamic_ncols=True,
                disable=self._quiet,
                # A log file keeps every frame.
                mininterval=0.1 if sys.stderr.isatty() else 10,
            )
        elif self._bar is not None:
            if row["status"] == "failed" and not self._quiet:
                tqdm.write(harmless(f"Task {row['task_id']} failed: {clip(row['agent_error'], 240)}"), sys.stderr)
            self._bar.set_postfix_str(_standing(tally), refresh=False)
            self._bar.update()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
