"""How a model is shown what the user has said since the run began."""

from collections.abc import Sequence


def told(remarks: Sequence[str]) -> str:
    """Return a paragraph to add to a prompt, or nothing if there are no remarks."""
    return "".join(f"\n\nThe user adds, and this overrides the task where they differ: {text}" for text in remarks)
