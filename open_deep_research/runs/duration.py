"""How long a run has worked, over all its attempts."""

from collections.abc import Sequence
from itertools import pairwise

from open_deep_research.core.events import Event, Observed, RunResumed


def seconds_worked(events: Sequence[Event]) -> float:
    """Add up the time between a log's events, without the wait in a queue and the pauses before a resume."""
    seconds = 0.0
    for before, event in pairwise(events):
        if isinstance(event, Observed) and event.kind == "date":
            # A run looks up the date when its turn comes.
            seconds = 0.0
        elif not isinstance(event, RunResumed):
            seconds += max(0.0, event.time - before.time)
    return seconds
