"""Reads `questions.jsonl` as `odr batch` does, and adds what only training needs."""

from pathlib import Path

from pydantic import ValidationError

from open_deep_research.core.errors import SetupError
from open_deep_research.evals.question_files import read_records, tasks_from
from open_deep_research.evals.records import Record
from open_deep_research.evals.task import Task
from open_deep_research.training.questions import Question
from open_deep_research.training.rows import mistake_in, refuse_newer, require


def read_questions(path: Path) -> list[Question]:
    records = read_records(require(path))
    for record in records:
        refuse_newer(path, record.fields.get("formatversion"))
    return [_question(path, record, task) for record, task in zip(records, tasks_from(records, path), strict=True)]


def _question(path: Path, record: Record, task: Task) -> Question:
    if not task.true_answer:
        raise SetupError(f"{path}, {record.place}: there is no answer to reward: add one under the name `answer`")
    if task.files:
        raise SetupError(f"{path}, {record.place}: a training question has no attachment: put its text in the corpus")
    try:
        return Question(
            task_id=task.task_id,
            question=task.question,
            answer=task.true_answer,
            other_answers=list(task.other_answers),
            difficulty=int(task.level) if task.level.isdecimal() else 1,
            kind=str(record.fields.get("kind") or ""),
            evidence=record.fields.get("evidence") or [],
        )
    except ValidationError as error:
        raise mistake_in(path, record.place, error) from None
