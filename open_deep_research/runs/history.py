"""Past runs, read from their folders."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from open_deep_research.core import events
from open_deep_research.core.errors import SetupError
from open_deep_research.core.result import Usage
from open_deep_research.core.storage import Storage
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import read_events


@dataclass
class Agent:
    """A span of a run. `usage` includes its children's."""

    span: str
    task: str = ""
    steps: list[str] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    error: str | None = None
    children: list["Agent"] = field(default_factory=list)

    def adopt(self, child: "Agent") -> None:
        """Add a child. Those of one role go by their numbers, whichever thread started first."""
        role = child.span.rpartition("-")[0]
        later = (
            at
            for at, other in enumerate(self.children)
            if other.span.rpartition("-")[0] == role and (len(other.span), other.span) > (len(child.span), child.span)
        )
        self.children.insert(next(later, len(self.children)), child)


def summary_of(folder: RunFolder) -> dict[str, Any]:
    """Summarise a run. This reads only the first event and the result, however long the run was."""
    # Read in this order, so that a run that ends meanwhile is not reported as interrupted.
    started, running, result = folder.started(), folder.is_running(), folder.load_result()
    status: str = "running" if running else result.status if result else "interrupted"
    return {
        "run_id": folder.id,
        "started": datetime.fromtimestamp(started.time, UTC).isoformat(timespec="seconds"),
        "kind": started.kind,
        "status": status,
        "question": started.question,
        "answer": result.answer if result else "",
        "usage": result.usage.model_dump() if result else None,
    }


def list_runs(storage: Storage) -> Iterator[dict[str, Any]]:
    """Summarise each run, the newest first. A folder that cannot be read is listed as such."""
    for folder in RunFolder.all_in(storage):
        try:
            yield summary_of(folder)
        except SetupError as error:
            blank = {"started": "", "kind": "", "answer": "", "usage": None}
            yield {"run_id": folder.id, "status": "unreadable", "question": str(error), **blank}


def tree_of(folder: RunFolder) -> Agent:
    """Build the tree of a run's agents, with the steps and usage of each."""
    agents, clocks = {"": Agent("")}, dict[str, float]()
    for event in read_events(folder.events):
        if event.span not in agents:
            agents[event.span] = Agent(event.span)
            agents.get(event.span.rpartition("/")[0], agents[""]).adopt(agents[event.span])
        agent = agents[event.span]
        lineage = [each for span, each in agents.items() if not span or f"{event.span}/".startswith(f"{span}/")]
        if isinstance(event, events.RunResumed):
            # The time between attempts does not count.
            clocks.clear()
        for each in lineage:
            spent = event.usage if isinstance(event, events.ModelCalled) else Usage()
            each.usage += spent.model_copy(update={"seconds": event.time - clocks.get(each.span, event.time)})
            clocks[each.span] = event.time
        match event:
            case events.RunStarted():
                agent.task = event.question
            case events.SpanStarted():
                agent.task = event.task
            case events.SpanEnded():
                agent.error = event.error
            case events.ToolCalled():
                agent.steps.append(f"{event.name}({', '.join(map(repr, event.arguments.values()))})")
            case events.CodeStarted():
                agent.steps.append(event.code)
    return agents[""]
