"""The steps of a deletion, which are all chosen before the first is taken."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pydantic import BaseModel

from open_deep_research.core.text import clip
from open_deep_research.deletion.traces import Traces

_MOST_NAMED = 3


class Deletion(BaseModel):
    """What a deletion removes and what it leaves, in words for the user."""

    runs: list[str] = []
    """The ids of the deleted runs."""
    removed: list[str] = []
    stays: list[str] = []
    follow_ups: list[str] = []
    """The ids of the remaining runs that build on a deleted one."""


@dataclass
class Plan:
    deleted: list[Traces]
    remaining: list[Traces]
    outcome: Deletion = field(default_factory=Deletion)
    steps: list[Callable[[], object]] = field(default_factory=list)

    def remove(self, what: str, *steps: Callable[[], object]) -> None:
        self.outcome.removed.append(what)
        self.steps += steps

    def keep(self, what: str, names: list[str]) -> None:
        """Say that the named things stay, if there are any."""
        if names:
            self.outcome.stays.append(f"{what}: {listed(names)}")


def listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(f"“{clip(name, 80)}”" for name in names[:_MOST_NAMED]) + more
