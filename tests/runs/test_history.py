from open_deep_research.core.events import SpanStarted
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.history import tree_of
from open_deep_research.runs.log import EventLog


def test_parallel_agents_are_listed_by_number_whichever_started_first(tmp_path):
    folder = RunFolder(tmp_path)
    log = EventLog(folder.events)
    for span in ("scope-1", "researcher-10", "researcher-2", "researcher-1", "writer-1"):
        log.append(SpanStarted(span=span, role=span.split("-")[0], task=""))
    spans = [agent.span for agent in tree_of(folder).children]
    assert spans == ["scope-1", "researcher-1", "researcher-2", "researcher-10", "writer-1"]
