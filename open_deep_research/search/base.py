"""What a search provider is, what it returns, and the ways in which it fails."""

from dataclasses import dataclass
from typing import Protocol

from open_deep_research.core.errors import SearchError


@dataclass(frozen=True)
class Hit:
    url: str
    title: str
    snippet: str = ""
    date: str = ""
    doi: str = ""
    open_url: str = ""
    """Where a paper can be read for free."""


@dataclass(frozen=True)
class Results:
    """`notes` are for the model and the user: a fallback, a year that was ignored, a query that was changed."""

    hits: tuple[Hit, ...]
    provider: str
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Traits:
    """What the chain must know of a provider."""

    filters_by_year: bool = False
    max_query_chars: int = 400
    max_query_words: int = 50
    interval: float = 0.0  # seconds between requests, across threads
    # Set by a provider that cannot tell finding nothing from failing. The chain then says so, and asks the next one.
    empty_note: str = ""


class Provider(Protocol):
    """Makes one attempt. Pacing, retries, fallback and redaction are the chain's work.

    The results of one that has an `address` are cached under it.
    """

    @property
    def name(self) -> str: ...

    @property
    def traits(self) -> Traits: ...

    def search(self, query: str, year: int | None) -> list[Hit]:
        """An empty list means that nothing was found. A failure raises SearchError or one of its kinds."""


class BadKeyError(SearchError):
    """The service refuses us until its key or set-up is changed."""


class QuotaError(SearchError):
    """The account has no searches left."""


class TransientError(SearchError):
    """A failure that may be gone in a moment. `retry_after` is the wait that the service asked for."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RateLimitError(TransientError):
    """The service asks us to slow down."""


class InconclusiveError(SearchError):
    """Nothing was found while a part of the service was down. A looser query may still work."""


class QuerySyntaxError(SearchError):
    """The service refuses quotes or operators, but may take plain words."""
