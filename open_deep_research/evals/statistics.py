"""How far a score can be trusted."""

from math import comb, sqrt

_Z_95 = 1.959963984540054


def wilson_interval(correct: int, total: int) -> tuple[float, float]:
    """Return the 95% interval for a share. Unlike the normal one, it holds for few tasks and near 0 or 1."""
    centre = correct + _Z_95**2 / 2
    half = _Z_95 * sqrt(correct * (total - correct) / total + _Z_95**2 / 4)
    low, high = (centre - half) / (total + _Z_95**2), (centre + half) / (total + _Z_95**2)
    return 0.0 if correct == 0 else low, 1.0 if correct == total else high


def mcnemar_p(only_first: int, only_second: int) -> float:
    """Return the exact two-sided chance of so uneven a split of the tasks on which two equally good runs differ."""
    differing = only_first + only_second
    tail, ways = 0, 1
    for wins in range(min(only_first, only_second) + 1):
        tail += ways
        ways = ways * (differing - wins) // (wins + 1)
    return min(1.0, 2 * tail / (1 << differing))


def pass_at(k: int, correct: int, attempts: int) -> float:
    """Return the chance that k of a task's attempts, drawn at random, include a right one."""
    return 1 - comb(attempts - correct, k) / comb(attempts, k)
