"""Web search: providers are tried in order until one answers."""

from collections.abc import Sequence
from dataclasses import replace

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import SearchError
from open_deep_research.core.settings import Settings
from open_deep_research.net.client import HttpClient
from open_deep_research.search.base import Provider, Results
from open_deep_research.search.providers import configured_names, create_provider
from open_deep_research.search.service import ManagedProvider, one_line

# Past this many seconds of failing and waiting, the next provider is the better bet.
_RETRY_SECONDS = 10.0


class WebSearch:
    """Remembers which providers are out of use, so share one among the agents of a run."""

    def __init__(
        self, client: HttpClient, providers: Sequence[str | Provider] = (), settings: Settings | None = None
    ) -> None:
        """Take keys, cache and contact from `settings`. Without them, use the environment's keys and no cache."""
        settings = settings or Settings(cache_hours=0)
        self.providers = tuple(
            create_provider(provider, client, settings.credentials, settings.contact)
            if isinstance(provider, str)
            else provider
            for provider in providers or configured_names(settings.credentials)
        )
        self._services = [
            ManagedProvider(
                provider,
                client.limits,
                settings,
                retry_seconds=_RETRY_SECONDS,
                has_fallback=place < len(self.providers),
            )
            for place, provider in enumerate(self.providers, 1)
        ]

    def search(self, query: str, year: int | None = None, budget: Budget | None = None) -> Results:
        """Return the first provider's results that can be had. Raises SearchError only when every provider failed."""
        query = one_line(query)
        if not query:
            return Results((), self.providers[0].name, ("The query is empty.",))
        failures: list[str] = []
        doubtful: list[Results] = []
        for service in self._services:
            outcome = service.search(query, year, budget or Budget())
            if isinstance(outcome, str):
                failures.append(f"{service.name}: {outcome}")
            elif outcome.hits or not service.traits.empty_note:
                fallback = (f"Used {service.name} instead of {failure}." for failure in failures)
                return replace(outcome, notes=(*fallback, *outcome.notes))
            else:
                doubtful.append(outcome)
                failures.append(f"{service.name}: nothing found")
        if doubtful:
            notes = dict.fromkeys(note for results in doubtful for note in results.notes)
            return replace(doubtful[-1], notes=(*(f"{failure}." for failure in failures), *notes))
        raise SearchError(f"Web search failed. {'. '.join(failures)}.")
