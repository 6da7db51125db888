"""What the accuracy benchmarks share: reading rows, and counting outcomes by group."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def read_rows(path: Path) -> list[Row]:
    """Read a JSON Lines file."""
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


class Tally:
    """Passes and failures under named measures."""

    def __init__(self) -> None:
        self._outcomes: dict[str, list[bool]] = defaultdict(list)
        self.misses: list[str] = []

    def count(self, passed: bool, *measures: str, about: str) -> None:
        """Record one outcome under each measure. `about` describes it in the list of misses."""
        for measure in measures:
            self._outcomes[measure].append(passed)
        if not passed:
            self.misses.append(f"{measures[0]}: {about}")

    def percentages(self) -> dict[str, float]:
        return {name: round(100 * sum(passed) / len(passed), 1) for name, passed in self._outcomes.items()}
