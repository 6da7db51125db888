"""Web search: providers are tried in order until one answers."""

import time
from collections.abc import Iterable, Sequence

from open_deep_research.core.errors import BudgetExceededError, FetchError, ResearchError, SearchError
from open_deep_research.core.secrets import redact
from open_deep_research.net.client import HttpClient
from open_deep_research.net.rate import wait_turn
from open_deep_research.search.base import (
    BadKeyError,
    Hit,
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


class WebSearch:
    """Remembers which providers are out of use, so share one among the agents of a run."""

    def __init__(self, client: HttpClient, providers: Sequence[str | Provider] = ()) -> None:
        self._limits = client.limits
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
        failures: list[str] = []
        for position, provider in enumerate(self.providers):
            until, cause = self._resting.get(position, (0.0, ""))
            if time.monotonic() >= until:
                try:
                    hits, notes = self._ask(provider, query, year)
                except BudgetExceededError:
                    raise
                except Exception as error:  # A bug in one provider must not take the others with it.
                    cause = _describe(error)
                    if rest := _rest_after(error):
                        self._resting[position] = (time.monotonic() + rest, cause)
                else:
                    fallback = [f"Used {provider.name} instead of {failure}." for failure in failures]
                    return Results(hits, provider.name, (*fallback, *map(redact, notes)))
            failures.append(f"{provider.name}: {cause}")
        raise SearchError(f"Web search failed. {'. '.join(failures)}.")

    def _ask(self, provider: Provider, query: str, year: int | None) -> tuple[tuple[Hit, ...], list[str]]:
        traits, notes = _traits(provider), []
        if year is not None and not traits.filters_by_year:
            notes.append(f"{provider.name} cannot filter by year, so these results are not limited to {year}.")
            year = None
        if (short := shorten(query, traits.max_query_chars, traits.max_query_words)) != query:
            query = short
            notes.append(f"The query was too long and was shortened to: {query}")
        try:
            hits = self._with_retries(provider, query, year)
        except QuerySyntaxError:
            if (plain := plain_words(query)) in (query, ""):
                raise
            query = plain
            notes.append(f"{provider.name} refused quotes or operators, so the query was: {query}")
            hits = self._with_retries(provider, query, year)
        if not hits and (loose := unquoted(query)) not in (query, ""):
            notes.append("Nothing matched the quoted words exactly, so the search was repeated without quotes.")
            hits = self._with_retries(provider, loose, year)
        if not hits and traits.empty_note:
            notes.append(traits.empty_note)
        return hits, notes

    def _with_retries(self, provider: Provider, query: str, year: int | None) -> tuple[Hit, ...]:
        give_up = time.monotonic() + min(_PATIENCE, self._limits.timeout)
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


def _rest_after(error: Exception) -> float:
    """The seconds for which a provider is skipped. Not for ever, since a server outlives an empty account."""
    if isinstance(error, BadKeyError | QuotaError):
        return 3600.0
    return min(error.retry_after or 0, 3600.0) if isinstance(error, RateLimitError) else 0.0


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
