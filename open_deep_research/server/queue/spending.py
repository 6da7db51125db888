"""What a run's log says that it has spent."""

from contextlib import suppress
from dataclasses import dataclass, field

from open_deep_research.core.events import ModelCalled
from open_deep_research.core.tab import Spend
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import event_in


@dataclass(frozen=True)
class Spending:
    calls: list[ModelCalled] = field(default_factory=list)
    """Without their prompts and replies."""
    last_seq: int = 0

    @classmethod
    def in_log_of(cls, folder: RunFolder) -> "Spending":
        """Read past damaged lines. A run that has been deleted has spent nothing."""
        calls, last_seq = [], 0
        with suppress(OSError), folder.events.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):
                    if line.endswith(b"\n") and (event := event_in(line)):
                        last_seq = event.seq
                        if isinstance(event, ModelCalled):
                            calls.append(event.model_copy(update={"messages": [], "tools": None, "reply": {}}))
        return cls(calls, last_seq)

    @property
    def total(self) -> Spend:
        usages = [call.usage for call in self.calls]
        return Spend(sum(usage.cost_usd or 0 for usage in usages), sum(usage.tokens for usage in usages))
