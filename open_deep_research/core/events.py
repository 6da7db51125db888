"""What can happen in a run. The log, the terminal and replay all read these same records."""

from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

from open_deep_research.core.errors import Limit
from open_deep_research.core.outcome import Outcome
from open_deep_research.core.result import Citation, FieldEvidence, Result, Table, Usage

FORMAT_VERSION = 1
AGENT_VERSION = 2
RunKind = Literal["ask", "report", "agent", "check", "table"]
ROW = "row"
"""The role of the span in which a table's row is researched. No row sees the work of another."""


class BaseEvent(BaseModel):
    seq: int = 0
    time: float = 0.0
    """Seconds since 1970."""
    span: str = ""
    """The path of the agent that it happened to, such as `manager/researcher-2`; empty for the run itself."""
    replayed: bool = Field(default=False, exclude=True)
    """Set when a listener is shown it again, during a resume or replay."""


class RunStarted(BaseEvent):
    type: Literal["run_started"] = "run_started"
    format_version: int = FORMAT_VERSION
    version: str
    agent_version: int = 1
    """The version of the agents' behaviour. Replay and resume keep it, so that the run's records still match."""
    run_id: str
    kind: RunKind
    question: str
    settings: dict[str, Any]
    own_model: bool = False
    """Whether the caller passed a `model` object."""
    tools: list[dict[str, Any]] = []
    """Descriptions of the tools that the caller passed."""
    pauses_at_plan: bool = False
    """Whether a report waits for its plan to be approved."""
    rows_file: str | None = None
    """The upload from which a table's rows were read. It is deleted with the run."""

    @property
    def follows(self) -> str | None:
        """The id of the run that this one builds on. The setting may be the path of its folder."""
        return PurePath(self.settings.get("follows") or "").name or None


class RunResumed(BaseEvent):
    type: Literal["run_resumed"] = "run_resumed"
    settings: dict[str, Any]


class PlanProposed(BaseEvent):
    """A report has paused at its plan. The plan that the user approves is logged as the `brief` observation."""

    type: Literal["plan_proposed"] = "plan_proposed"
    plan: dict[str, Any]


class Remarked(BaseEvent):
    """The user has said something to the running run. A `remarks` observation counts those that a span has read."""

    type: Literal["remarked"] = "remarked"
    number: int
    text: str


class Diverged(BaseEvent):
    """On resuming, the span made other requests than before. Its records from `seq` number `since` on are discarded."""

    type: Literal["diverged"] = "diverged"
    since: int


class RunEnded(BaseEvent):
    type: Literal["run_ended"] = "run_ended"
    result: Result


class SpanStarted(BaseEvent):
    type: Literal["span_started"] = "span_started"
    role: str
    task: str


class SpanEnded(BaseEvent):
    type: Literal["span_ended"] = "span_ended"
    error: str | None = None
    outcome: Outcome | None = None
    """How the span's agent ended, if it had one."""
    repairs: int = 0
    """How often the host made up for a faulty reply in this span."""


class ModelCalled(BaseEvent):
    """The prompt, as the model got it, is the first `kept` messages of the span's previous call, then `messages`."""

    type: Literal["model_called"] = "model_called"
    key: str
    role: str
    model: str
    kept: int
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] | None = None
    """None if they are those of the previous call."""
    reply: dict[str, Any]
    usage: Usage


class Observed(BaseEvent):
    """Something from outside that could differ next time: a search, a fetch, the date, what code printed."""

    type: Literal["observed"] = "observed"
    key: str
    kind: str
    value: Any = None


class Failed(BaseEvent):
    """A model call, search, fetch or other outside request that ended in an error."""

    type: Literal["failed"] = "failed"
    key: str
    kind: str
    error: str
    message: str
    limit: Limit | None = None


class ToolCalled(BaseEvent):
    type: Literal["tool_called"] = "tool_called"
    name: str
    arguments: dict[str, Any]
    call: str = ""


class ToolEnded(BaseEvent):
    type: Literal["tool_ended"] = "tool_ended"
    name: str
    call: str
    error: str | None = None


class CodeStarted(BaseEvent):
    type: Literal["code_started"] = "code_started"
    thought: str
    code: str


class CodeEnded(BaseEvent):
    type: Literal["code_ended"] = "code_ended"
    error: str | None = None


class SourceStored(BaseEvent):
    type: Literal["source_stored"] = "source_stored"
    source_id: str
    url: str
    title: str


class PassagesShown(BaseEvent):
    """These labels can be cited from now on. Each maps to (source id, start, end)."""

    type: Literal["passages_shown"] = "passages_shown"
    labels: dict[str, tuple[str, int, int]]


class Notice(BaseEvent):
    """A `warning` also goes into the result."""

    type: Literal["notice"] = "notice"
    level: Literal["info", "warning"] = "info"
    message: str


class Indexing(BaseEvent):
    """How far the indexing of a collection is. It is sent at most twice a second."""

    type: Literal["indexing"] = "indexing"
    collection: str
    """The name of the folder or file."""
    stage: Literal["text", "ocr"]
    done: int
    total: int
    """The files to read in this stage."""
    percent: int
    """Of their bytes."""
    pictures: int = 0
    """The pictures that OCR has read so far."""


class TableStarted(BaseEvent):
    """The columns and rows of a table are settled. After a resume it may come again, and then replaces the first."""

    type: Literal["table_started"] = "table_started"
    table: Table
    rows: list[str]
    """The names of the rows that will be researched, in order."""


class RowEnded(BaseEvent):
    """A row of a table is filled in. Rows end in any order, and a later event for a row replaces an earlier one."""

    type: Literal["row_ended"] = "row_ended"
    index: int
    """Its position in `TableStarted.rows` and in `Result.data`, counted from 0."""
    data: dict[str, Any]
    """The row as it will be in `Result.data`."""
    fields: dict[str, FieldEvidence]
    """By the keys of `data`. Their numbers are positions in this event's `citations`, counted from 1."""
    citations: list[Citation]


Record = ModelCalled | Observed | Failed
Event = (
    RunStarted
    | RunResumed
    | PlanProposed
    | Remarked
    | Diverged
    | RunEnded
    | ToolEnded
    | CodeEnded
    | SpanStarted
    | SpanEnded
    | Record
    | ToolCalled
    | CodeStarted
    | SourceStored
    | PassagesShown
    | Notice
    | Indexing
    | TableStarted
    | RowEnded
)
EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="type")])
