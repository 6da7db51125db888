"""Makes a fictional world and questions about it from a seed, with no model."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from open_deep_research.core.errors import SetupError
from open_deep_research.training.questions import Question, Synthesized
from open_deep_research.training.world import expressions
from open_deep_research.training.world.dice import Dice
from open_deep_research.training.world.encyclopedia import Encyclopedia
from open_deep_research.training.world.expressions import Chain, Comparison
from open_deep_research.training.world.phrasing import Phraser
from open_deep_research.training.world.wordings import Writer

MAX_QUESTIONS = 50_000
"""Beyond this, a held-out world would run short of names."""
_MIN_PAGES = 150
_SHARES = {1: 35, 2: 45, 3: 20, 4: 10}
_DEFAULT_DIFFICULTIES = (1, 2, 3)
_SHARE_FRAMED = 0.25


class _Shape(NamedTuple):
    kind: str
    relations: int
    """How many are followed from the start."""


_SHAPES = {
    1: {_Shape("lookup", 1): 1},
    2: {_Shape("chain", 2): 13, _Shape("intersection", 0): 3, _Shape("comparison", 0): 3, _Shape("blurred", 1): 2},
    3: {_Shape("chain", 3): 6, _Shape("blurred", 2): 3, _Shape("intersection", 1): 1},
    4: {_Shape("chain", 4): 2, _Shape("blurred", 3): 6, _Shape("intersection", 2): 2},
}


def synthesize_world(
    seed: int, questions: int, *, held_out: bool = False, difficulty: Collection[int] | None = None
) -> Synthesized:
    """Invent an encyclopedia, and questions about it that have one answer and no shortcut.

    Args:
        seed: The same arguments give the same world, on any machine.
        questions: How many to make. The world has about 1.5 pages for each, and at least 150.
        held_out: Whether to use the names and wordings that are kept for tests, which no other world has.
        difficulty: The only difficulties to make, from 1 to 4. By default, 35% are 1, 45% are 2 and 20% are 3.

    Raises:
        SetupError: The number of questions or a difficulty is out of range.
    """
    levels = sorted(set(_DEFAULT_DIFFICULTIES if difficulty is None else difficulty))
    if not 1 <= questions <= MAX_QUESTIONS:
        raise SetupError(
            f"A world holds 1 to {MAX_QUESTIONS:,} questions, not {questions:,}. For more, use more seeds."
        )
    if not levels or not set(levels) <= set(_SHARES):
        raise SetupError(f"A world's questions have difficulty 1, 2, 3 or 4. Choose among those, not {levels}.")
    label = f"{'held-out' if held_out else 'world'}-{seed}"
    if tuple(levels) != _DEFAULT_DIFFICULTIES:
        label += f"-d{''.join(map(str, levels))}"
    dice = Dice(label)
    writer = Writer(dice, held_out)
    world = Encyclopedia(max(_MIN_PAGES, questions * 3 // 2), dice, writer)
    phraser = Phraser(world, writer)
    unused = {shape: dice.shuffled(_candidates(world, shape, dice)) for level in levels for shape in _SHAPES[level]}
    made: list[Question] = []
    for level in dice.shuffled(_mix(levels, questions)):
        shapes = {shape: weight for shape, weight in _SHAPES[level].items() if unused[shape]}
        if not shapes:
            raise SetupError(f"World {seed} has too few questions of difficulty {level}. Try another seed.")
        shape = dice.weighted(shapes)
        text, answer, evidence = phraser.phrase(unused[shape].pop())
        if dice.chance(_SHARE_FRAMED):
            text = writer.say("question", "frame", question=text)
        task_id = f"{label}-{len(made) + 1}"
        made.append(
            Question(
                task_id=task_id, question=text, answer=answer, difficulty=level, kind=shape.kind, evidence=evidence
            )
        )
    return Synthesized(made, [page.record() for page in dice.shuffled(world.pages.values())])


def _mix(levels: Sequence[int], questions: int) -> list[int]:
    """List each question's difficulty, in the levels' shares."""
    slots = [level for level in levels for _ in range(_SHARES[level])]
    return [slots[number * len(slots) // questions] for number in range(questions)]


def _candidates(world: Encyclopedia, shape: _Shape, dice: Dice) -> Sequence[Chain | Comparison]:
    match shape.kind:
        case "comparison":
            return expressions.comparisons(world, dice)
        case "intersection":
            starts = expressions.shared(world, dice)
        case "blurred":
            starts = expressions.described(world)
        case _:
            starts = expressions.named(world)
    return expressions.chains(world, starts, shape.relations)
