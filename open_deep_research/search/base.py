"""What a search provider is, what it returns, and the ways in which it fails."""

from dataclasses import dataclass
from typing import Protocol

from open_deep_research.core.errors import SearchError
from open_deep_research.core.retry import TransientError


@dataclass(frozen=True)
class Hit:
    """One result of a web search. A search provider returns a list of them.

    Attributes:
        url: The page's http:// or https:// address. A hit with any other is dropped.
        title: The page's title. If it is empty, the address is shown.
        snippet: A short excerpt or summary.
        date: When the page was published, as the provider writes it.
        doi: A paper's DOI, by which its records are merged.
        open_url: Where a paper can be read for free.
    """

    url: str
    title: str
    snippet: str = ""
    date: str = ""
    doi: str = ""
    open_url: str = ""


@dataclass(frozen=True)
class Results:
    """`notes` are for the model and the user: a fallback, a year that was ignored, a query that was changed."""

    hits: tuple[Hit, ...]
    provider: str
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class ProviderTraits:
    """What the chain must know of a provider."""

    filters_by_year: bool = False
    max_query_chars: int = 400
    max_query_words: int = 50
    interval: float = 0.0  # seconds between requests, across threads
    # Set by a provider that cannot tell finding nothing from failing. The chain then says so, and asks the next one.
    empty_note: str = ""
    # Set by a provider that makes several requests for one search. Its `search` is then also given `budget`.
    takes_budget: bool = False


ModelInfo = ProviderTraits  # Plug-ins may import it by this name.


class Provider(Protocol):
    """Makes one attempt. Rate limits, retries, fallback and redaction are the chain's work.

    The results of one that has an `address` are cached under it.
    """

    @property
    def name(self) -> str: ...

    @property
    def traits(self) -> ProviderTraits: ...

    def search(self, query: str, year: int | None) -> list[Hit]:
        """Return the hits, if any. A failure raises SearchError, or TransientError if a retry may help."""


class BadKeyError(SearchError):
    """The service refuses us until its key or set-up is changed."""


class QuotaError(SearchError):
    """The account has no searches left."""


class RateLimitError(TransientError):
    """The service asks us to slow down."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message, retry_after, rate_limited=True)


class InconclusiveError(SearchError):
    """Nothing was found while a part of the service was down. A looser query may still work."""


class QuerySyntaxError(SearchError):
    """The service refuses quotes or operators, but may take plain words."""
