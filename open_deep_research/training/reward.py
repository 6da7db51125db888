"""The reward: a right answer, times how well the model's own citations match the gold evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote

from open_deep_research.core.evidence import Passage
from open_deep_research.evals.scoring import is_accepted
from open_deep_research.training.questions import Hop, Question

Reason = Literal["right", "badly cited", "wrong", "repaired", "cut short"]


@dataclass(frozen=True)
class Reward:
    value: float | None
    """From 0 to 1. None if the rollout was cut short, which says nothing of how good its actions were."""
    reason: Reason


CUT_SHORT = Reward(None, "cut short")


def reward_for(question: Question, answer: str, cited: Sequence[Passage], repairs: int) -> Reward:
    """Score a finished rollout.

    Args:
        question: The question, with its answer and evidence.
        answer: The model's answer.
        cited: The passages that the model itself cited.
        repairs: How often the host made up for a faulty reply.
    """
    if not is_accepted(answer, [question.answer, *question.other_answers]):
        return Reward(0.0, "wrong")
    if repairs:
        return Reward(0.0, "repaired")
    # Code prints whatever a model types into it.
    passages = [passage for passage in dict.fromkeys(cited) if not passage.source.is_computed]
    score = _f1(question, passages)
    return Reward(score, "right" if score == 1 else "badly cited")


def _f1(question: Question, passages: list[Passage]) -> float:
    """Precision counts too, or citing every passage would pay."""
    if not question.evidence:
        return float(any(_squeezed(question.answer) in _squeezed(passage.in_context) for passage in passages))
    found = sum(any(holds(passage, hop) for passage in passages) for hop in question.evidence)
    useful = sum(any(holds(passage, hop) for hop in question.evidence) for passage in passages)
    if not found:
        return 0.0
    recall, precision = found / len(question.evidence), useful / len(passages)
    return 2 * recall * precision / (recall + precision)


def holds(passage: Passage, hop: Hop) -> bool:
    """Return whether a passage has a hop's quote, or most of one that runs over its edge."""
    reach = len(hop.quote) // 2
    around = passage.source.text[max(passage.start - reach, 0) : passage.end + reach]
    # "She was born in 1901." can stand on many pages.
    is_its_document = unquote(passage.source.url).endswith(f"#{hop.document}")
    return is_its_document and _squeezed(hop.quote) in _squeezed(around)


def _squeezed(text: str) -> str:
    return " ".join(text.casefold().split())
