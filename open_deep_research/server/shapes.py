"""What the API takes and gives. docs/api.md explains each field."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from open_deep_research.core.events import RunKind
from open_deep_research.core.result import Claim, Result, Status, Usage
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import Effort
from open_deep_research.core.table import MOST_COLUMNS, MOST_ROWS
from open_deep_research.search.quality import Quality

State = Literal["queued", "running", "waiting", "interrupted", Status]
UploadId = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
Amount = Annotated[float, Field(gt=0, le=1e9, allow_inf_nan=False)]
Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
Sentences = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
LONGEST_QUESTION = 20_000
MOST_UPLOADS = 20
PUBLISHABLE = ("answered", "partial")
_CHAT_ERROR_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


def as_json(content: Any) -> bytes:
    """Write JSON on one line, with no secret."""
    return redact(json.dumps(content, ensure_ascii=False, separators=(",", ":"))).encode(errors="replace")


class RedactedResponse(JSONResponse):
    def render(self, content: Any) -> bytes:
        return as_json(content)


class ErrorBody(BaseModel):
    detail: str


class ChatError(BaseModel):
    message: str
    type: str
    param: str | None = None
    code: str | None = None


class ChatErrorBody(BaseModel):
    error: ChatError

    @classmethod
    def of(cls, status: int, message: str) -> "ChatErrorBody":
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return cls(error=ChatError(message=message, type=kind, code=_CHAT_ERROR_CODES.get(status)))


def refusal(path: str, status: int, detail: str, headers: Mapping[str, str] | None = None) -> RedactedResponse:
    """Return an error in the shape that the callers of this path expect."""
    body = ChatErrorBody.of(status, detail) if path.startswith("/v1/") else ErrorBody(detail=detail)
    return RedactedResponse(body.model_dump(), status, headers)


class Caps(BaseModel):
    max_cost: Amount | None = Field(default=None, description="Dollars")
    max_tokens: Annotated[int, Field(gt=0, le=10**12)] | None = None
    max_time: Amount | None = Field(default=None, description="Seconds")


class NewCaps(Caps):
    """Limits in place of a run's own."""

    model_config = ConfigDict(extra="forbid")


class RemarkRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"text": "Leave out the prices."}]})

    text: Sentences


class Subtopic(BaseModel):
    title: Line
    question: Sentences


class Plan(BaseModel):
    """The plan of a report. Each subtopic goes to a researcher of its own."""

    model_config = ConfigDict(extra="forbid")

    title: Line
    assumptions: list[Sentences] = Field([], max_length=20)
    subtopics: list[Subtopic] = Field(min_length=1, max_length=12)


class ResearchRequest(Caps):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"question": "How tall is Ben Nevis?"}]})

    question: str = Field(min_length=1, max_length=LONGEST_QUESTION)
    report: bool = False
    review_plan: bool = Field(False, description="Pause a report until its plan is approved")
    answer_schema: dict[str, Any] | None = Field(None, alias="schema", description="A JSON Schema for the answer")
    effort: Effort | None = None
    model: str | None = Field(None, max_length=200, description="One of those that /api/config lists")
    length: Literal["short", "medium", "long"] | None = None
    language: str | None = Field(None, min_length=1, max_length=40)
    uploads: list[UploadId] = Field([], max_length=MOST_UPLOADS)
    follows: str | None = Field(None, max_length=100, description="The id of a finished run")


class TableRequest(Caps):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"topic": "Scottish hills", "rows": ["Ben Nevis"], "columns": ["Height"]}]},
    )

    topic: str = Field(min_length=1, max_length=20_000)
    columns: list[Annotated[str, Field(max_length=2000)]] = Field(
        min_length=1, max_length=MOST_COLUMNS, description='Each as "NAME: QUESTION" or "NAME [KIND, UNIT]: QUESTION"'
    )
    rows: list[str] = Field([], max_length=MOST_ROWS, description="With no rows, research finds them")
    rows_upload: UploadId | None = Field(None, description="An uploaded CSV, xlsx or text file of rows")
    pilot: int = Field(0, ge=0, le=MOST_ROWS, description="Do only this many rows, and estimate the whole")
    effort: Effort | None = None
    model: str | None = Field(None, max_length=200, description="One of those that /api/config lists")
    uploads: list[UploadId] = Field([], max_length=MOST_UPLOADS)


class Accepted(BaseModel):
    run_id: str
    state: State


class RunView(Accepted):
    kind: RunKind
    question: str
    started: str
    effort: str | None
    model: str
    follows: str | None
    files: list[str]
    limits: dict[str, int | float | None]
    author: str | None = Field(description="Who started it, if a user did")
    can_change: bool = Field(description="Whether the caller may steer, stop, resume and delete it")
    can_publish: bool
    can_cancel: bool
    can_resume: bool
    can_remark: bool
    can_repeat: bool
    limit_reached: str | None = Field(description="The one of `limits` that cut the run short")
    missing_documents: list[str] = Field(description="The collections that it searched and this server lacks")
    plan: dict[str, Any] | None = Field(description="The plan that awaits approval")
    error: str | None
    result: Result | None
    html: str | None


class BatchSummary(BaseModel):
    batch_id: str
    name: str
    states: dict[str, int]
    """How many of the runs that the row stands for are in each state."""


class HistoryRow(BaseModel):
    run_id: str
    state: Literal[State, "unreadable"]
    started: str = ""
    kind: str = ""
    question: str
    answer: str = ""
    usage: Usage | None = None
    follows: str | None = None
    batch: BatchSummary | None = None
    author: str | None = None
    can_change: bool = False


class History(BaseModel):
    runs: list[HistoryRow]
    total: int
    next: str | None


class SourceView(BaseModel):
    source_id: str
    url: str
    title: str
    host: str
    quality: Quality
    retrieved_at: str
    archived_at: str | None
    locator: str
    before: str
    quote: str
    after: str
    omitted_before: int
    omitted_after: int
    claims: list[Claim] = []
    inputs: list[int] = []
    """For a cited computation, the numbers of the citations that its inputs came from."""


class Upload(BaseModel):
    upload_id: str
    name: str
    size: int


class ModelChoice(BaseModel):
    id: str
    ready: bool
    problem: str | None
    efforts: list[Effort]


class Config(BaseModel):
    version: str
    model: str
    models: list[ModelChoice]
    effort: Effort
    limits: dict[str, int | float | None]
    web: bool
    documents: bool
    concurrency: int
    formats: list[str]
    max_upload_bytes: int


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    version: str
