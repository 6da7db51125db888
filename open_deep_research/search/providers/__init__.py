"""The built-in search providers."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from open_deep_research.core.errors import SetupError
from open_deep_research.net.client import HttpClient
from open_deep_research.search.base import Provider
from open_deep_research.search.providers.ddgs import Ddgs
from open_deep_research.search.providers.google import SerpApi, Serper
from open_deep_research.search.providers.searxng import Searxng


@dataclass(frozen=True)
class _Entry:
    """`create` is given the client and the value of `variable`, without which the provider cannot work."""

    create: Callable[[HttpClient, str], Provider]
    variable: str = ""

    @property
    def value(self) -> str:
        return os.environ.get(self.variable, "").strip() if self.variable else ""

    @property
    def ready(self) -> bool:
        return bool(self.value or not self.variable)


# In the order in which they are tried by default.
_BUILT_IN = {
    "serpapi": _Entry(SerpApi, "SERPAPI_API_KEY"),
    "serper": _Entry(Serper, "SERPER_API_KEY"),
    "searxng": _Entry(Searxng, "SEARXNG_URL"),
    "ddgs": _Entry(lambda client, _: Ddgs(client)),
}


def configured_names() -> list[str]:
    """The providers that can work in this environment."""
    return [name for name, entry in _BUILT_IN.items() if entry.ready]


def create_provider(name: str, client: HttpClient) -> Provider:
    entry = _BUILT_IN.get(name.strip().lower())
    if entry is None:
        raise SetupError(f"Unknown search provider {name!r}; choose from {', '.join(_BUILT_IN)}")
    if not entry.ready:
        raise SetupError(f"Searching with {name} needs {entry.variable}: set it in the environment or in .env")
    return entry.create(client, entry.value)
