"""From a group's rewards to the weight of each sequence in the loss."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from open_deep_research.training.tokens import TokenSequence


@dataclass(frozen=True)
class Rollout:
    sequences: list[TokenSequence]
    reward: float | None


def leave_one_out(rewards: Sequence[float | None]) -> list[float]:
    """Return each reward less the mean of the others. One that is None gets 0, and is in no mean."""
    scored = [reward for reward in rewards if reward is not None]
    if len(set(scored)) < 2:
        return [0.0] * len(rewards)
    total, others = sum(scored), len(scored) - 1
    return [0.0 if reward is None else reward - (total - reward) / others for reward in rewards]


def weighted_sequences(group: Sequence[Rollout], chance: random.Random) -> list[tuple[TokenSequence, float]]:
    """Return the sequences to learn from, each once and with its weight. There are no more of them than rollouts.

    TRL takes one sequence for each rollout. Of a rollout in rounds, one round is drawn and stands for them all, which
    leaves the expected gradient as it is. Equal sequences are merged and their weights added, which saves their passes.
    """
    merged: dict[tuple[int, ...], tuple[TokenSequence, float]] = {}
    for rollout, advantage in zip(group, leave_one_out([each.reward for each in group]), strict=True):
        if advantage:
            sequence = chance.choice(rollout.sequences)
            key = (*sequence.ids, *sequence.mask)
            merged[key] = sequence, merged.get(key, (sequence, 0.0))[1] + advantage * len(rollout.sequences)
    return list(merged.values())


def tokens_in_loss(group: Sequence[Rollout]) -> int:
    """Count the tokens that a token-level loss is averaged over: the model's own, in rollouts that were not cut."""
    return sum(sum(sequence.mask) for each in group if each.reward is not None for sequence in each.sequences)
