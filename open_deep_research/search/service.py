"""One provider in use: its pace, retries, cache, and the time for which it is left alone after failing."""

import json
import math
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict

from open_deep_research.core.addresses import canonical, host_of, without_tracking
from open_deep_research.core.errors import BudgetExceededError, FetchError, ResearchError, SetupError
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import Settings
from open_deep_research.net.cache import cache_for
from open_deep_research.net.client import Limits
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
from open_deep_research.search.query import plain_words, shorten, unquoted

# Seconds for which a provider is skipped. Not for ever, since a server outlives an empty account.
_LONG_REST = 3600.0
_SHORT_REST = 60.0
# Part of each key, so that entries of another layout are never read.
_CACHE_FORMAT = "search-1"


class Service:
    """Past `patience` seconds of failing and waiting, it gives up. An `expendable` one is then skipped for a while."""

    def __init__(
        self, provider: Provider, limits: Limits, settings: Settings | None, *, patience: float, expendable: bool
    ) -> None:
        self.provider, self.name = provider, provider.name
        self._limits, self._cache = limits, cache_for(settings) if settings else None
        self._cache_seconds = 3600 * settings.cache_hours if settings else 0
        self._patience, self._expendable = min(patience, limits.timeout), expendable
        self._interval = _chosen_interval(self.name)
        self._rest = (-math.inf, "")

    @property
    def traits(self) -> Traits:
        # Someone's own provider works with no more than a name and `search`.
        return getattr(self.provider, "traits", Traits())

    def search(self, query: str, year: int | None) -> Results | str:
        """The results, or the cause of the failure."""
        start, (until, cause) = time.monotonic(), self._rest
        if start < until:
            return cause
        try:
            return self._ask_once(query, year)
        except BudgetExceededError:
            raise
        except Exception as error:  # A bug in one provider must not take the others with it.
            cause, now = _describe(error), time.monotonic()
            if isinstance(error, BadKeyError | QuotaError):
                self._rest = (now + _LONG_REST, cause)
            elif isinstance(error, RateLimitError) and error.retry_after:
                self._rest = (now + min(error.retry_after, _LONG_REST), cause)
            elif now - start >= self._patience and self._expendable:
                self._rest = (now + _SHORT_REST, cause)
            return cause

    def _ask_once(self, query: str, year: int | None) -> Results:
        address = getattr(self.provider, "address", "")
        if self._cache is None or not address:
            return self._ask(query, year)

        fresh: list[Results] = []

        def make() -> bytes:
            fresh.append(self._ask(query, year))
            # Finding nothing may be an outage in disguise, so it is not kept.
            return json.dumps(asdict(fresh[0])).encode() if fresh[0].hits else b""

        key = json.dumps([_CACHE_FORMAT, self.name, redact(str(address)), query, year])
        stored = self._cache.get_or_make(key, make, self._cache_seconds)
        if fresh:
            return fresh[0]
        data = json.loads(stored)
        return Results(tuple(Hit(**hit) for hit in data["hits"]), self.name, tuple(data["notes"]))

    def _ask(self, query: str, year: int | None) -> Results:
        traits, notes = self.traits, []
        if year is not None and not traits.filters_by_year:
            notes.append(f"{self.name} cannot filter by year, so these results are not limited to {year}.")
            year = None
        if (short := shorten(query, traits.max_query_chars, traits.max_query_words)) != query:
            query = short
            notes.append(f"The query was too long and was shortened to: {query}")
        loose = unquoted(query) or query
        try:
            hits = self._with_retries(query, year)
        except InconclusiveError:
            if loose == query:
                raise
            hits = ()
        except QuerySyntaxError:
            if (plain := plain_words(query)) in (query, ""):
                raise
            query = loose = plain
            notes.append(f"{self.name} refused quotes or operators, so the query was: {query}")
            hits = self._with_retries(query, year)
        if not hits and loose != query:
            notes.append("Nothing matched the quoted words exactly, so the search was repeated without quotes.")
            hits = self._with_retries(loose, year)
        if not hits and traits.empty_note:
            notes.append(traits.empty_note)
        return Results(hits, self.name, tuple(map(redact, notes)))

    def _with_retries(self, query: str, year: int | None) -> tuple[Hit, ...]:
        give_up = time.monotonic() + self._patience
        attempt = 0
        while True:
            wait_turn(self.name, self._interval or self.traits.interval)
            try:
                return _tidy(self.provider.search(query, year))
            except (TransientError, FetchError) as error:
                asked = error.retry_after if isinstance(error, TransientError) else None
                pause = max(asked or 0, self._limits.backoff * 2**attempt)
                if attempt >= self._limits.retries or time.monotonic() + pause > give_up:
                    raise
            time.sleep(pause)
            attempt += 1


def _chosen_interval(name: str) -> float | None:
    """A service's limit depends on the user's plan, and changes over time."""
    variable = f"{name.upper()}_REQUESTS_PER_MINUTE"
    if not (value := os.environ.get(variable, "").strip()):
        return None
    with suppress(ValueError):
        if 0 < float(value) < math.inf:
            return 60 / float(value)
    raise SetupError(f"{variable} must be a number above zero, not {value!r}")


def _describe(error: Exception) -> str:
    text = str(error) if isinstance(error, ResearchError) else f"{type(error).__name__}: {error}"
    return one_line(redact(text))[:300].rstrip(".")


def _tidy(hits: Iterable[Hit]) -> tuple[Hit, ...]:
    """Web addresses only, each once, with every field on one line."""
    by_address: dict[str, Hit] = {}
    for hit in hits:
        if url := _web_address(hit.url):
            title, snippet, date, doi = map(one_line, (hit.title, hit.snippet, hit.date, hit.doi))
            by_address.setdefault(
                canonical(url), Hit(url, title or url, snippet, date, doi, _web_address(hit.open_url))
            )
    return tuple(by_address.values())


def _web_address(text: str) -> str:
    url = without_tracking(one_line(text).replace(" ", "%20"))
    return url if host_of(url) else ""


def one_line(text: str) -> str:
    """Also drops control characters and lone surrogates, which can upset a terminal or an encoder."""
    return " ".join("".join(" " if _is_unsafe(char) else char for char in text).split())


def _is_unsafe(char: str) -> bool:
    return char < " " or "\x7f" <= char <= "\x9f" or "\ud800" <= char <= "\udfff"
