"""How an agent's work ended."""

from typing import Literal

from pydantic import BaseModel

from open_deep_research.core.errors import BudgetExceededError, Limit


class Stop(BaseModel):
    """Why an agent ended early. Code decides by `kind`; `message` is for people and models."""

    kind: Limit | Literal["limit", "repetition", "model error"]
    """`limit` is used when an old log did not record which limit it was."""
    message: str

    @classmethod
    def at_limit(cls, error: BudgetExceededError) -> "Stop":
        return cls(kind=error.limit or "limit", message=str(error))

    def __str__(self) -> str:
        return self.message


class Outcome(BaseModel):
    """What an agent returns: its report, its answer and, if it ended early, the reason."""

    report: str = ""
    """What the agent found, in its own words and with labels."""
    answer: str = ""
    """Its conclusion alone, if it gave that apart from the explanation."""
    stop: Stop | None = None

    @property
    def failed(self) -> bool:
        return self.stop is not None and self.stop.kind == "model error"

    def __str__(self) -> str:
        return self.report if self.report.endswith(self.answer) else f"{self.report}\nAnswer: {self.answer}".strip()
