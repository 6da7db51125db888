"""`odr score`."""

import argparse
import math
from pathlib import Path

from open_deep_research.cli.output import say, say_json, settings_in, spent, tell
from open_deep_research.core.budget import Budget, Limits
from open_deep_research.core.errors import BudgetExceededError, SetupError
from open_deep_research.core.settings import load_settings
from open_deep_research.evals import scores
from open_deep_research.evals.judge import can_judge
from open_deep_research.evals.marking import Marking
from open_deep_research.evals.marks import judge_unjudged
from open_deep_research.evals.results import refuse_to_overwrite
from open_deep_research.evals.score_views import as_html, as_text
from open_deep_research.evals.submission import submission


def score(arguments: argparse.Namespace) -> int:
    paths = [path.expanduser() for path in arguments.results]
    for target in filter(None, (arguments.html, arguments.submission)):
        refuse_to_overwrite(target.expanduser())
    asked = Marking(arguments.tolerance, arguments.judge)
    marking = None if asked.is_exact else asked
    found = scores.score(paths, marking)
    if waiting := [Path(run.path) for run in found.runs if "unjudged" in run.outcomes]:
        _judge(waiting, arguments, marking)
        found = scores.score(paths, marking)
    warnings = [f"{run.name}: {warning}" for run in found.runs for warning in run.warnings]
    if arguments.html:
        _write(arguments.html, as_html(found))
    if arguments.submission:
        text, more = submission(paths)
        _write(arguments.submission, text)
        warnings += more
    if arguments.json:
        say_json(found)
    else:
        say(as_text(found))
    for warning in warnings:
        tell(f"Warning: {warning}")
    return 0


def _judge(paths: list[Path], arguments: argparse.Namespace, marking: Marking | None) -> None:
    settings = load_settings(**settings_in(arguments))
    if not can_judge(settings):
        return
    budget = Budget(Limits(cost=settings.max_cost or math.inf))
    tell(f"Judging with {settings.model_for('verifier')}…")
    try:
        for path in paths:
            judge_unjudged(path, settings, budget, arguments.concurrency, marking)
    except BudgetExceededError as error:
        tell(f"Warning: judging stopped early: {error}")
    tell(f"Judging took {spent(budget.usage)}")


def _write(path: Path, text: str) -> None:
    path = path.expanduser()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(errors="replace"))
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}") from None
    tell(f"Wrote {path}")
