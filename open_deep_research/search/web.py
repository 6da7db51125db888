"""Web search: providers are tried in order until one answers."""

from collections.abc import Sequence
from dataclasses import replace

from open_deep_research.core.errors import SearchError
from open_deep_research.core.settings import Settings
from open_deep_research.net.client import HttpClient
from open_deep_research.search.base import Provider, Results
from open_deep_research.search.providers import configured_names, create_provider
from open_deep_research.search.service import Service, one_line

# Past this many seconds of failing and waiting, the next provider is the better bet.
_PATIENCE = 10.0


class WebSearch:
    """Remembers which providers are out of use, so share one among the agents of a run."""

    def __init__(
        self, client: HttpClient, providers: Sequence[str | Provider] = (), settings: Settings | None = None
    ) -> None:
        """`settings` give the cache and the contact address."""
        contact = settings.contact if settings else ""
        self.providers = tuple(
            create_provider(provider, client, contact) if isinstance(provider, str) else provider
            for provider in providers or configured_names()
        )
        self._services = [
            Service(provider, client.limits, settings, patience=_PATIENCE, expendable=place < len(self.providers))
            for place, provider in enumerate(self.providers, 1)
        ]

    def search(self, query: str, year: int | None = None) -> Results:
        """Raises SearchError only when every provider failed. Finding nothing is an answer."""
        query = one_line(query)
        if not query:
            return Results((), self.providers[0].name, ("The query is empty.",))
        setbacks: list[str] = []
        doubtful: list[Results] = []
        for service in self._services:
            outcome = service.search(query, year)
            if isinstance(outcome, str):
                setbacks.append(f"{service.name}: {outcome}")
            elif outcome.hits or not service.traits.empty_note:
                fallback = (f"Used {service.name} instead of {setback}." for setback in setbacks)
                return replace(outcome, notes=(*fallback, *outcome.notes))
            else:
                doubtful.append(outcome)
                setbacks.append(f"{service.name}: nothing found")
        if doubtful:
            notes = dict.fromkeys(note for results in doubtful for note in results.notes)
            return replace(doubtful[-1], notes=(*(f"{setback}." for setback in setbacks), *notes))
        raise SearchError(f"Web search failed. {'. '.join(setbacks)}.")
