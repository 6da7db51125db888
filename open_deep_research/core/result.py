"""What a run hands back."""

from typing import Literal

from pydantic import BaseModel

from open_deep_research.core.errors import BudgetExceededError, SetupError

Status = Literal["answered", "partial", "unanswered", "failed"]
StopReason = Literal["limit", "failure", "setup"]


def stop_reason_of(error: Exception) -> StopReason:
    return (
        "limit" if isinstance(error, BudgetExceededError) else "setup" if isinstance(error, SetupError) else "failure"
    )


class Usage(BaseModel):
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """The part of `input_tokens` that the provider read from its cache."""
    cost_usd: float | None = None
    """None unless the price of every call is known."""
    seconds: float = 0.0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        costs = [part.cost_usd for part in (self, other) if part.model_calls]
        return Usage(
            model_calls=self.model_calls + other.model_calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cost_usd=sum(cost or 0 for cost in costs) if costs and None not in costs else None,
            seconds=self.seconds + other.seconds,
        )


class Citation(BaseModel):
    """`quote` is characters `start` to `end` of the run's file `sources/<source_id>.md`."""

    url: str
    title: str
    quote: str
    locator: str
    source_id: str
    start: int
    end: int
    retrieved_at: str
    header: str = ""
    """The header of the table that the quote's rows are from."""
    notes: list[str] = []
    """Caveats about the source's text, such as that it was read by OCR."""
    archived_at: str | None = None
    """Set if `url` is an old copy of a page: when the page read so."""
    attributed: bool = False
    """The model cited nothing here. The run found this passage among those that it had shown, and checked it."""


class Verdict(BaseModel):
    """Only a real check makes a claim anything but `unchecked`."""

    status: Literal["supported", "partly supported", "disputed", "unchecked"]
    reason: str
    code: Literal["uncited", "not a claim", "check failed"] | None = None
    """Why it is `unchecked`, for programs. `reason` says it for people."""

    @property
    def supported(self) -> bool:
        return self.status == "supported"


class Claim(Verdict):
    """A sentence or table row of an answer or report."""

    text: str
    citations: list[int] = []
    """Numbers from 1, into `Result.citations`."""
    sources: int = 0
    """How many independent sources it cites. Copies of one text count once."""
    challenge: Literal["stands", "refuted"] | None = None
    """What came of it, if a verifier searched for evidence against the claim."""


class Figure(BaseModel):
    name: str
    png: str
    """Base64."""


class Report(BaseModel):
    title: str
    body: str
    """Markdown, without title and bibliography. It has markers [1], [2], … and pictures as `![caption](name)`."""
    figures: list[Figure] = []
    audit: str = ""
    """A paragraph that gives the counts of the claims' check."""
    language: str = ""


class Result(BaseModel):
    run_id: str = ""
    question: str = ""
    status: Status
    answer: str = ""
    explanation: str = ""
    """Its markers [1], [2], … count into `citations`."""
    warnings: list[str] = []
    citations: list[Citation] = []
    claims: list[Claim] = []
    """Empty unless the effort checks them."""
    report: Report | None = None
    """The parts of a report. `answer` is then the whole of it, as Markdown."""
    attempts: list[str] = []
    """In heavy mode, each attempt's own answer; empty where it found none."""
    agreement: float | None = None
    """The share of the attempts that gave the final answer."""
    confidence: float | None = None
    """The embedded reader's probability for its answer."""
    stopped_by: StopReason | None = None
    """What cut some or all of the work short: a cap on tokens, money or time, a failure, or the set-up."""
    error: str | None = None
    """Why the status is `failed`, or why a resume could not better this answer."""
    usage: Usage = Usage()
