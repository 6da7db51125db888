"""The result of a run, and its parts."""

from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from open_deep_research.core.errors import BudgetExceededError, SetupError
from open_deep_research.core.revision import Revision
from open_deep_research.core.table import Column

Status = Literal["answered", "partial", "unanswered", "failed"]
StopReason = Literal["limit", "failure", "setup"]
VerdictCode = Literal["contradicted", "not found", "uncited", "not a claim", "caveat", "no verdict", "check failed"]
FieldStatus = Literal["supported", "partly supported", "disputed", "unchecked", "unknown"]
Finding = Literal["supported", "partly supported", "contradicted", "not stated", "source missing", "unchecked"]


def stop_reason_of(error: Exception) -> StopReason:
    if isinstance(error, BudgetExceededError):
        return "limit"
    return "setup" if isinstance(error, SetupError) else "failure"


class Usage(BaseModel):
    """What a run, an agent or one model call has spent. Usages can be added with `+`.

    Attributes:
        model_calls: The number of model calls that were answered.
        input_tokens: The tokens of their prompts.
        output_tokens: The tokens of their replies.
        cached_tokens: The part of `input_tokens` that the provider read from its cache.
        cost_usd: The cost in dollars, or None unless the price of every call is known.
        seconds: The time that it took.
    """

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = None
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
    """A quotation from a stored source. The run fills in every field; a model only chooses the passage.

    Attributes:
        url: The source's address.
        title: The source's title.
        quote: Characters `start` to `end` of the run's file `sources/<source_id>.md`.
        locator: Where to find the quote in the original, such as "p. 12" or "Orders!B4". It may be empty.
        source_id: The id of the stored source.
        start: The offset of the quote's first character.
        end: The offset after its last character.
        retrieved_at: When the source was read, in ISO 8601.
        header: The header of the table that the quoted rows are from.
        notes: Caveats about the source's text, such as that it was read by OCR.
        archived_at: The time of the capture, if `url` is an archived copy.
        attributed: True if the model cited nothing, and the run chose this passage among those that it had shown.
        code: If the quote is output of the run's own code, the Python that led to it. Otherwise empty.
        inputs: The citations that this code's inputs came from, as positions in `Result.citations`, counted from 1.
        read_whole: True if code worked on the whole source, so that the quote only stands for it.
        author: The source's authors or issuer, with "; " between them. This and the next two may be empty.
        date: The date that the source bears, as YYYY, YYYY-MM or YYYY-MM-DD.
        doi: The source's DOI.
    """

    url: str
    title: str
    quote: str
    locator: str
    source_id: str
    start: int
    end: int
    retrieved_at: str
    header: str = ""
    notes: list[str] = []
    archived_at: str | None = None
    attributed: bool = False
    code: str = ""
    inputs: list[int] = []
    read_whole: bool = False
    author: str = ""
    date: str = ""
    doi: str = ""


class Verdict(BaseModel):
    """The result of checking a claim against evidence.

    Attributes:
        status: How much of the claim the evidence supports. It is `unchecked` unless a check reached a decision.
        reason: An explanation for people. Its wording may change, so programs should read `status` and `code`.
        code: Why the claim is `disputed` or `unchecked`, if it is for one of these causes. Otherwise None.
        quote: The words of the evidence that the verifier pointed to, if it was asked for them and they are there.
    """

    status: Literal["supported", "partly supported", "disputed", "unchecked"]
    reason: str
    code: VerdictCode | None = None
    quote: str = ""

    @property
    def supported(self) -> bool:
        """Whether the evidence supports the whole claim."""
        return self.status == "supported"


class Claim(Verdict):
    """A sentence or table row of an answer or report."""

    text: str
    citations: list[int] = []
    """Positions in `Result.citations`, counted from 1."""
    sources: int = 0
    """How many independent sources it cites. Copies of one text count once."""
    challenge: Literal["stands", "refuted"] | None = None
    """The result of a verifier's search for evidence against the claim, or None if none reached a verdict."""
    finding: Finding | None = None
    """In a check of someone else's text, what the claim's sources turned out to say. Otherwise None."""
    references: list[str] = []
    """In such a check, what the text itself cites for the claim: addresses, or entries of its reference list."""


class Figure(BaseModel):
    name: str
    png: str
    """The PNG file, in Base64."""


class Report(BaseModel):
    title: str
    body: str
    """Markdown, without title and bibliography. It has markers [1], [2], … and pictures as `![caption](name)`."""
    figures: list[Figure] = []
    audit: str = ""
    """A paragraph that summarises the audit of the claims."""
    removed_claims: int = 0
    """How many claims the audit took out of the draft, because no source supports them."""
    language: str = ""


class FieldEvidence(BaseModel):
    """What stands behind one value of a typed answer, or one cell of a table.

    Attributes:
        status: How much of the value its citations support, as for a `Verdict`, or `unknown` if it has no value.
        reason: Why the value is unknown or doubtful, for people. It may be empty if the value is supported.
        citations: Positions in `Result.citations`, counted from 1.
        unit: In a typed answer, the unit that the schema gives the value. A table's units are in its columns.
    """

    status: FieldStatus
    reason: str = ""
    citations: list[int] = []
    unit: str = ""

    @property
    def is_doubtful(self) -> bool:
        """Whether there is a value that its citations were not found to support."""
        return self.status not in ("supported", "unknown")


class Estimate(BaseModel):
    """What a whole table would cost, going by its pilot.

    Attributes:
        rows_done: The rows of the pilot. `Result.data` holds only these.
        rows: The rows of the whole table.
        usage: The estimate for the whole table, the pilot included.
    """

    rows_done: int
    rows: int
    usage: Usage


class Table(BaseModel):
    """The shape of a table. Its rows are in `Result.data`: objects with `name` and each column's name as keys.

    Attributes:
        title: The topic.
        columns: The columns after the row's name, in order.
        completeness: If research found the rows, a sentence or two on how complete the list is. Otherwise empty.
        estimate: After a pilot that left rows to do, the cost of the whole table. Otherwise None.
    """

    title: str
    columns: list[Column]
    completeness: str = ""
    estimate: Estimate | None = None


class MadeFile(BaseModel):
    """A file that the run's code wrote. It can be given to `open`, `shutil.copy` or pandas as it is.

    Attributes:
        name: Its name in the run's `made/` folder, with "/" after any subfolder.
        size: Its length in bytes.
        path: Where it is on the machine that has the run.
    """

    name: str
    size: int
    path: str

    def __fspath__(self) -> str:
        return self.path


class Turn(NamedTuple):
    """An earlier question that a run follows up."""

    question: str
    answer: str
    title: str
    """Of the source that the answer cited first."""


class Result(BaseModel):
    """The answer of a run, with its citations and usage.

    Attributes:
        run_id: The id that `resume`, `replay` and `odr runs` take.
        question: The question, or the topic of a report.
        status: `answered`, `partial` if the work was cut short, `unanswered` if no answer was found, or `failed`.
        answer: The bare answer, or a whole report as Markdown. It is empty if there is none.
        explanation: The reasoning. Its markers [1], [2], … are positions in `citations`, counted from 1.
        warnings: Caveats, such as gaps in the research or an answer without citations.
        citations: The quoted passages.
        claims: The checked claims. The list is empty unless the run was audited.
        report: The parts of a report, or None for a short answer.
        revision: How a revised report differs from the version before it. Otherwise None.
        data: The typed answer, as plain JSON values, or the rows of a table. An unknown value is None. If the
            schema requires one, so that no valid answer can be given, `data` itself is None.
        fields: For the JSON pointer of each value in `data`, such as "/1/built", its citations and status. A row's
            name has an entry only if research found it.
        table: The shape of the table that `data` holds, or None if it holds none.
        files: The files that the run's code made.
        unlisted_files: How many more it made, which are only in the run's `work/`. A warning says why.
        attempts: In heavy mode, each attempt's answer, or "" where it found none.
        agreement: In heavy mode, the share of the attempts that gave the final answer.
        confidence: The embedded reader's score for its answer, from 0 to 1.
        stopped_by: What cut some or all of the work short: a limit, a failure or the set-up.
        error: Why the run failed, or why a resume failed and the earlier answer was kept.
        usage: The model calls, tokens, cost and time.
    """

    run_id: str = ""
    question: str = ""
    status: Status
    answer: str = ""
    explanation: str = ""
    warnings: list[str] = []
    citations: list[Citation] = []
    claims: list[Claim] = []
    report: Report | None = None
    revision: Revision | None = None
    data: Any = None
    fields: dict[str, FieldEvidence] = {}
    table: Table | None = None
    files: list[MadeFile] = []
    unlisted_files: int = 0
    attempts: list[str] = []
    agreement: float | None = None
    confidence: float | None = None
    stopped_by: StopReason | None = None
    error: str | None = None
    usage: Usage = Usage()

    def _repr_html_(self) -> str:
        """Return what Jupyter shows for a result."""
        from open_deep_research.exports.notebook import as_notebook_html

        return as_notebook_html(self)
