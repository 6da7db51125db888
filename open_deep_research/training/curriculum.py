"""Chooses each step's questions. Only a question whose rollouts differ in reward teaches anything."""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice

from pydantic import BaseModel

from open_deep_research.training.questions import FORMAT_VERSION, Question

# Past this, a model would learn the answer and not the method.
_MOST_ROUNDS = 3


class Group(BaseModel):
    """The rollouts of one question at one step: a line of `rollouts.jsonl`."""

    format_version: int = FORMAT_VERSION
    step: int
    task_id: str
    rewards: list[float | None]
    reasons: list[str]

    @property
    def is_mixed(self) -> bool:
        return len(set(self.rewards) - {None}) > 1


class Curriculum:
    """A round asks each of its questions once. Those with mixed rewards stay for the next, and new ones fill it up.

    Its choices follow from the seed and the recorded groups, so every process and a resume make the same.
    """

    def __init__(self, questions: Sequence[Question], per_step: int, round_steps: int, seed: int) -> None:
        self._per_step, self._round_steps, self._chance = per_step, round_steps, random.Random(seed)
        self._waiting: Iterator[Question] = cycle(self._chance.sample(questions, len(questions)))
        self._rounds: list[list[Question]] = []
        self._mixed: set[tuple[int, str]] = set()

    def record(self, groups: Iterable[Group]) -> None:
        self._mixed |= {(group.step // self._round_steps, group.task_id) for group in groups if group.is_mixed}

    def questions_for(self, step: int) -> list[Question]:
        """Return the questions of a step, counted from 0. The rounds before its own must have been recorded."""
        number, place = divmod(step, self._round_steps)
        while len(self._rounds) <= number:
            kept = [question for question in self._rounds[-1] if self._stays(question)] if self._rounds else []
            chosen = [*kept, *islice(self._waiting, self._per_step * self._round_steps - len(kept))]
            self._rounds.append(self._chance.sample(chosen, len(chosen)))
        return self._rounds[number][place * self._per_step : (place + 1) * self._per_step]

    def _stays(self, question: Question) -> bool:
        last = len(self._rounds) - 1
        was_mixed = [(last - back, question.task_id) in self._mixed for back in range(_MOST_ROUNDS)]
        return was_mixed[0] and not all(was_mixed)
