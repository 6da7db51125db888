"""Whose turn it is. Places are shared out level by level, down the tree of groups and then among a group's members."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)
Branch = tuple[str, ...]


@dataclass(frozen=True)
class Claim:
    branch: Branch
    """The way from the root to the one who asks. No branch may be the start of another."""
    scopes: Mapping[Hashable, int | None] = field(default_factory=dict)
    """What the run counts against, each with its limit on runs at once, if it has one."""

    @classmethod
    def of(cls, lineage: Sequence[str], user_id: str | None, limits: Mapping[tuple[str, str], int]) -> "Claim":
        """Make the claim of a member. `limits` are by group and member, where "" stands for the whole group."""
        scopes = [(group, member) for group in lineage for member in {"", user_id or ""}]
        # A group's own members together get the same share as each of its children.
        return cls((*lineage, "", user_id or ""), {scope: limits.get(scope) for scope in scopes})


class FairShare(Generic[T]):
    """A free place goes to the branch with the fewest running, and among those to the one that was served longest ago.

    A branch's share does not depend on how many runs, members or groups are under it. The caller keeps threads apart.
    """

    def __init__(self, places: int) -> None:
        self._places = places
        self._waiting: dict[Branch, dict[T, Claim]] = {}
        self._running: dict[T, Claim] = {}
        self._busy: Counter[Hashable] = Counter()
        self._served: dict[Branch, int] = {}
        self._clock = count(1)

    def add(self, item: T, claim: Claim) -> None:
        self._waiting.setdefault(claim.branch, {})[item] = claim

    def withdraw(self, item: T, claim: Claim) -> bool:
        """Take an item out of the line. Return whether it was waiting."""
        line = self._waiting.get(claim.branch, {})
        was_waiting = line.pop(item, None) is not None
        if not line:
            self._waiting.pop(claim.branch, None)
        return was_waiting

    def finish(self, item: T) -> None:
        if claim := self._running.pop(item, None):
            self._busy.subtract(_counters(claim))

    def take(self) -> T | None:
        """Return the item that starts now, or None if none may."""
        if len(self._running) >= self._places:
            return None
        firsts = (next(iter(line.items())) for line in self._waiting.values())
        ready = [(item, claim) for item, claim in firsts if self._has_room(claim)]
        if not ready:
            return None
        for depth in count(1):
            if len(ready) == 1:
                break
            rivals = defaultdict(list)
            for item, claim in ready:
                rivals[claim.branch[:depth]].append((item, claim))
            ready = rivals[min(rivals, key=lambda branch: (self._busy["branch", branch], self._served.get(branch, 0)))]
        [(item, claim)] = ready
        self.withdraw(item, claim)
        self._running[item] = claim
        self._busy.update(_counters(claim))
        self._served |= dict.fromkeys(_levels(claim), next(self._clock))
        return item

    def _has_room(self, claim: Claim) -> bool:
        return all(most is None or self._busy["scope", scope] < most for scope, most in claim.scopes.items())


def _levels(claim: Claim) -> list[Branch]:
    return [claim.branch[: depth + 1] for depth in range(len(claim.branch))]


def _counters(claim: Claim) -> list[Hashable]:
    return [*(("branch", level) for level in _levels(claim)), *(("scope", scope) for scope in claim.scopes)]
