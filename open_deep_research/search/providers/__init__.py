"""Search providers by name."""

from collections.abc import Callable

from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import SetupError
from open_deep_research.net.client import HttpClient
from open_deep_research.search.base import Provider
from open_deep_research.search.providers import plugins
from open_deep_research.search.providers.arxiv import Arxiv
from open_deep_research.search.providers.brave import Brave
from open_deep_research.search.providers.ddgs import Ddgs
from open_deep_research.search.providers.firecrawl import Firecrawl
from open_deep_research.search.providers.google import SerpApi, Serper
from open_deep_research.search.providers.indexes import Crossref, OpenAlex, SemanticScholar
from open_deep_research.search.providers.pubmed import PubMed
from open_deep_research.search.providers.searxng import Searxng
from open_deep_research.search.providers.tavily import Tavily
from open_deep_research.search.providers.wikipedia import Wikipedia

_Create = Callable[[HttpClient, str, Credentials], Provider]

# In the order in which they are tried by default. Each is given the value of its variable.
_KEYED: dict[str, tuple[_Create, str]] = {
    "serpapi": (SerpApi, "SERPAPI_API_KEY"),
    "serper": (Serper, "SERPER_API_KEY"),
    "brave": (Brave, "BRAVE_API_KEY"),
    "tavily": (Tavily, "TAVILY_API_KEY"),
    "firecrawl": (Firecrawl, "FIRECRAWL_API_KEY"),
    "searxng": (Searxng, "SEARXNG_URL"),
}
# These are given the operator's contact.
_KEYLESS: dict[str, _Create] = {"ddgs": lambda client, *_: Ddgs(client), "wikipedia": Wikipedia}
# A paper that several know keeps the address that the first gives.
SCHOLARLY: dict[str, _Create] = {
    "openalex": OpenAlex,
    "semantic_scholar": SemanticScholar,
    "crossref": Crossref,
    "pubmed": PubMed,
    "arxiv": Arxiv,
}


def configured_names(credentials: Credentials) -> list[str]:
    """List the web providers that can work with these credentials."""
    return [name for name, (_, variable) in _KEYED.items() if credentials.get(variable)] + list(_KEYLESS)


def create_provider(name: str, client: HttpClient, credentials: Credentials, contact: str = "") -> Provider:
    """Make a built-in provider or load a plug-in. Raises SetupError for an unknown name or a missing key."""
    if ":" in name:
        return plugins.load(name.strip(), client)
    key = name.strip().lower()
    if key in _KEYED:
        create, variable = _KEYED[key]
        if not (value := credentials.get(variable)):
            raise SetupError(f"Searching with {name} needs {variable}: set it in the environment or in .env")
        return create(client, value, credentials)
    if keyless := (_KEYLESS | SCHOLARLY).get(key):
        return keyless(client, contact, credentials)
    if key in (installed := plugins.installed()):
        return plugins.load(installed[key], client)
    names = ", ".join([*_KEYED, *_KEYLESS, *SCHOLARLY, *installed])
    raise SetupError(f"Unknown search provider {name!r}; choose from {names}, or give module:Class")
