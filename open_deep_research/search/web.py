"""Web search: providers are tried in order until one answers."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

from open_deep_research.core.errors import BudgetExceededError, FetchError, ResearchError, SearchError
from open_deep_research.core.secrets import redact
from open_deep_research.net.client import HttpClient
from open_deep_research.net.rate import wait_turn
from open_deep_research.search.base import (
    BadKeyError,
    Hit,
    InconclusiveError,
    Provider,
    QuerySyntaxError,
    QuotaError,
    RateLimitError,
    Results,
    Traits,
    TransientError,
)
from open_deep_research.search.providers import configured_names, create_provider
from open_deep_research.search.query import plain_words, shorten, unquoted

# Past this many seconds of failing and waiting, the next provider is the better bet.
_PATIENCE = 10.0
# Seconds for which a provider is skipped. Not for ever, since a server outlives an empty account.
_LONG_REST = 3600.0
_SHORT_REST = 60.0


class WebSearch:
    """Remembers which providers are out of use, so share one among the agents of a run."""

    def __init__(self, client: HttpClient, providers: Sequence[str | Provider] = ()) -> None:
        self._limits = client.limits
        self._patience = min(_PATIENCE, client.limits.timeout)
        self.providers = tuple(
            create_provider(provider, client) if isinstance(provider, str) else provider
            for provider in providers or configured_names()
        )
        # By position in the chain: until when the provider is left alone, and why.
        self._resting: dict[int, tuple[float, str]] = {}

    def search(self, query: str, year: int | None = None) -> Results:
        """Raises SearchError only when every provider failed. Finding nothing is an answer."""
        query = _one_line(query)
        if not query:
            return Results((), self.providers[0].name, ("The query is empty.",))
        setbacks: list[str] = []
        doubtful: Results | None = None
        for position, provider in enumerate(self.providers):
            outcome = self._try(position, query, year)
            if isinstance(outcome, str):
                setbacks.append(f"{provider.name}: {outcome}")
            elif outcome.hits or not _traits(provider).empty_note:
                fallback = (f"Used {provider.name} instead of {setback}." for setback in setbacks)
                return replace(outcome, notes=(*fallback, *outcome.notes))
            else:
                doubtful = outcome
                setbacks.append(f"{provider.name}: nothing found")
        if doubtful:
            return replace(doubtful, notes=(*(f"{setback}." for setback in setbacks), *doubtful.notes))
        raise SearchError(f"Web search failed. {'. '.join(setbacks)}.")

    def _try(self, position: int, query: str, year: int | None) -> Results | str:
        """One provider's results, or the cause of its failure."""
        start = time.monotonic()
        until, cause = self._resting.get(position, (start, ""))
        if start < until:
            return cause
        try:
            return self._ask(self.providers[position], query, year)
        except BudgetExceededError:
            raise
        except Exception as error:  # A bug in one provider must not take the others with it.
            cause, now = _describe(error), time.monotonic()
            if isinstance(error, BadKeyError | QuotaError):
                self._resting[position] = (now + _LONG_REST, cause)
            elif isinstance(error, RateLimitError) and error.retry_after:
                self._resting[position] = (now + min(error.retry_after, _LONG_REST), cause)
            elif now - start >= self._patience and position < len(self.providers) - 1:
                self._resting[position] = (now + _SHORT_REST, cause)
            return cause

    def _ask(self, provider: Provider, query: str, year: int | None) -> Results:
        traits, notes = _traits(provider), []
        if year is not None and not traits.filters_by_year:
            notes.append(f"{provider.name} cannot filter by year, so these results are not limited to {year}.")
            year = None
        if (short := shorten(query, traits.max_query_chars, traits.max_query_words)) != query:
            query = short
            notes.append(f"The query was too long and was shortened to: {query}")
        loose = unquoted(query) or query
        try:
            hits = self._with_retries(provider, query, year)
        except InconclusiveError:
            if loose == query:
                raise
            hits = ()
        except QuerySyntaxError:
            if (plain := plain_words(query)) in (query, ""):
                raise
            query = loose = plain
            notes.append(f"{provider.name} refused quotes or operators, so the query was: {query}")
            hits = self._with_retries(provider, query, year)
        if not hits and loose != query:
            notes.append("Nothing matched the quoted words exactly, so the search was repeated without quotes.")
            hits = self._with_retries(provider, loose, year)
        if not hits and traits.empty_note:
            notes.append(traits.empty_note)
        return Results(hits, provider.name, tuple(map(redact, notes)))

    def _with_retries(self, provider: Provider, query: str, year: int | None) -> tuple[Hit, ...]:
        give_up = time.monotonic() + self._patience
        attempt = 0
        while True:
            wait_turn(provider.name, _traits(provider).interval)
            try:
                return _tidy(provider.search(query, year))
            except (TransientError, FetchError) as error:
                asked = error.retry_after if isinstance(error, TransientError) else None
                pause = max(asked or 0, self._limits.backoff * 2**attempt)
                if attempt >= self._limits.retries or time.monotonic() + pause > give_up:
                    raise
            time.sleep(pause)
            attempt += 1


def _traits(provider: Provider) -> Traits:
    # Someone's own provider works with no more than a name and `search`.
    return getattr(provider, "traits", Traits())


def _describe(error: Exception) -> str:
    text = str(error) if isinstance(error, ResearchError) else f"{type(error).__name__}: {error}"
    return _one_line(redact(text))[:300].rstrip(".")


def _tidy(hits: Iterable[Hit]) -> tuple[Hit, ...]:
    """Web addresses only, each once, with every field on one line."""
    by_address: dict[str, Hit] = {}
    for hit in hits:
        url, title, snippet, date = map(_one_line, (hit.url, hit.title, hit.snippet, hit.date))
        if url.lower().startswith(("http://", "https://")):
            url = url.replace(" ", "%20")
            by_address.setdefault(url, Hit(url, title or url, snippet, date))
    return tuple(by_address.values())


def _one_line(text: str) -> str:
    """Also drops control characters and lone surrogates, which can upset a terminal or an encoder."""
    return " ".join("".join(" " if _is_unsafe(char) else char for char in text).split())


def _is_unsafe(char: str) -> bool:
    return char < " " or "\x7f" <= char <= "\x9f" or "\ud800" <= char <= "\udfff"
