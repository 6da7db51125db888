"""The file that GAIA's leaderboard takes."""

import json
from collections.abc import Sequence
from pathlib import Path

from open_deep_research.core.text import count
from open_deep_research.evals.marks import mark_run
from open_deep_research.evals.scores import most_voted

_TEST_TASKS = 301


def submission(paths: Sequence[Path]) -> tuple[str, list[str]]:
    """Return the text, and warnings. Even a failed task has a line. Several runs vote; a tie goes to the first."""
    runs = [mark_run(path) for path in paths]
    answers = {}
    for task_id in dict.fromkeys(task_id for run in runs for task_id in run.marks):
        winners = most_voted(run.marks[task_id] for run in runs if task_id in run.marks)
        answers[task_id] = winners[0][0].answer if winners else ""
    warnings = []
    if blank := sum(not answer for answer in answers.values()):
        warnings.append(f"The submission has an empty answer for {count(blank, 'task')}.")
    if len(answers) != _TEST_TASKS or any(run.split not in ("test", "") for run in runs):
        warnings.append(f"The leaderboard wants the {_TEST_TASKS} tasks of GAIA's test split, and these are not those.")
    lines = (json.dumps({"task_id": task_id, "model_answer": answer}) + "\n" for task_id, answer in answers.items())
    return "".join(lines), warnings
