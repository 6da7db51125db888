"""One provider in use: its rate limit, retries, cache, and cool-down after a failure."""

import json
import math
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict

from open_deep_research.core.addresses import canonical, host_of, without_tracking
from open_deep_research.core.budget import Budget
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import BudgetExceededError, FetchError, ResearchError, SetupError
from open_deep_research.core.rate_limit import RateLimiter
from open_deep_research.core.retry import TransientError, retry
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import Settings
from open_deep_research.net.cache import cache_for
from open_deep_research.net.client import HttpLimits
from open_deep_research.net.services import limiter as _limiter
from open_deep_research.search.base import (
    BadKeyError,
    Hit,
    InconclusiveError,
    Provider,
    ProviderTraits,
    QuerySyntaxError,
    QuotaError,
    Results,
)
from open_deep_research.search.query import plain_words, shorten, unquoted

# Seconds for which a provider is skipped. Not for ever, since a server outlives an empty account.
_LONG_COOL_DOWN = 3600.0
_SHORT_COOL_DOWN = 60.0
# Part of each key, so that entries of another layout are never read.
_CACHE_FORMAT = "search-1"
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class ManagedProvider:
    """Gives up after `retry_seconds` of failing and waiting. One that `has_fallback` is then skipped for a while."""

    def __init__(
        self, provider: Provider, limits: HttpLimits, settings: Settings, *, retry_seconds: float, has_fallback: bool
    ) -> None:
        self.provider, self.name = provider, provider.name
        self._policy, self._cache = limits.retry_policy, cache_for(settings)
        self._cache_seconds = 3600 * settings.cache_hours
        self._retry_seconds, self._has_fallback = min(retry_seconds, limits.timeout), has_fallback
        self._interval = _chosen_interval(self.name, settings.credentials)
        # Not the shared limiter, since another run may have another key.
        self._cool_down, self._cool_down_cause = RateLimiter(), ""

    @property
    def traits(self) -> ProviderTraits:
        # A plug-in needs no more than a name and `search`.
        return getattr(self.provider, "traits", ProviderTraits())

    def search(self, query: str, year: int | None, budget: Budget) -> Results | str:
        """Return the results, or the cause of the failure."""
        if self._cool_down.paused_for(self.name):
            return self._cool_down_cause
        start = time.monotonic()
        try:
            return self._ask_cached(query, year, budget)
        except BudgetExceededError:
            raise
        except Exception as error:  # A bug in one provider must not take the others with it.
            cause = _describe(error)
            if seconds := self._cool_down_after(error, time.monotonic() - start):
                self._cool_down_cause = cause
                self._cool_down.pause(self.name, seconds)
            return cause

    def _cool_down_after(self, error: Exception, elapsed: float) -> float:
        if isinstance(error, BadKeyError | QuotaError):
            return _LONG_COOL_DOWN
        if isinstance(error, TransientError) and error.rate_limited and error.retry_after:
            return min(error.retry_after, _LONG_COOL_DOWN)
        return _SHORT_COOL_DOWN if elapsed >= self._retry_seconds and self._has_fallback else 0

    def _ask_cached(self, query: str, year: int | None, budget: Budget) -> Results:
        address = getattr(self.provider, "address", "")
        if self._cache is None or not address:
            return self._ask(query, year, budget)

        fresh: list[Results] = []

        def make() -> bytes:
            fresh.append(self._ask(query, year, budget))
            # Finding nothing may be an outage in disguise, so it is not kept.
            return json.dumps(asdict(fresh[0])).encode() if fresh[0].hits else b""

        key = json.dumps([_CACHE_FORMAT, self.name, redact(str(address)), query, year])
        stored = self._cache.get_or_make(key, make, self._cache_seconds)
        if fresh:
            return fresh[0]
        data = json.loads(stored)
        return Results(tuple(Hit(**hit) for hit in data["hits"]), self.name, tuple(data["notes"]))

    def _ask(self, query: str, year: int | None, budget: Budget) -> Results:
        traits, notes = self.traits, []
        if year is not None and not traits.filters_by_year:
            notes.append(f"{self.name} cannot filter by year, so these results are not limited to {year}.")
            year = None
        if (short := shorten(query, traits.max_query_chars, traits.max_query_words)) != query:
            query = short
            notes.append(f"The query was too long and was shortened to: {query}")
        loose = unquoted(query) or query
        try:
            hits = self._with_retries(query, year, budget)
        except InconclusiveError:
            if loose == query:
                raise
            hits = ()
        except QuerySyntaxError:
            if (plain := plain_words(query)) in (query, ""):
                raise
            query = loose = plain
            notes.append(f"{self.name} refused quotes or operators, so the query was: {query}")
            hits = self._with_retries(query, year, budget)
        if not hits and loose != query:
            notes.append("Nothing matched the quoted words exactly, so the search was repeated without quotes.")
            hits = self._with_retries(loose, year, budget)
        if not hits and traits.empty_note:
            notes.append(traits.empty_note)
        return Results(hits, self.name, tuple(map(redact, notes)))

    def _with_retries(self, query: str, year: int | None, budget: Budget) -> tuple[Hit, ...]:
        give_up = time.monotonic() + self._retry_seconds
        options = {"budget": budget} if self.traits.takes_budget else {}

        def attempt() -> tuple[Hit, ...]:
            wait_turn(self.name, self._interval or self.traits.interval, budget)
            try:
                return _tidy(self.provider.search(query, year, **options))
            except FetchError as error:
                raise TransientError(str(error)) from None

        def give_up_in_time(error: TransientError, seconds: float) -> None:
            if time.monotonic() + seconds > give_up:
                raise error

        return retry(attempt, self._policy, budget.sleep, give_up_in_time)


def wait_turn(provider: str, interval: float, budget: Budget) -> None:
    """Wait until the provider's rate limit allows a request. Raises if the budget is cancelled or out of time."""
    _limiter.wait_turn(provider, interval, budget.sleep)
    budget.check()


def _chosen_interval(name: str, credentials: Credentials) -> float | None:
    """Read the user's own rate limit, since a service's limit depends on the plan and changes over time."""
    variable = f"{name.upper()}_REQUESTS_PER_MINUTE"
    if not (value := credentials.get(variable)):
        return None
    with suppress(ValueError):
        if 0 < float(value) < math.inf:
            return 60 / float(value)
    raise SetupError(f"{variable} must be a number above zero, not {value!r}")


def _describe(error: Exception) -> str:
    text = str(error) if isinstance(error, ResearchError) else f"{type(error).__name__}: {error}"
    return one_line(redact(text))[:300].rstrip(".")


def _tidy(hits: Iterable[Hit]) -> tuple[Hit, ...]:
    """Keep web addresses only, each once, with every field on one line."""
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
    """Join the lines, and drop control characters and lone surrogates, which can upset a terminal or an encoder."""
    return " ".join(_UNSAFE.sub(" ", text).split())
