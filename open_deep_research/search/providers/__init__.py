"""Search providers by name."""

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
from open_deep_research.search.providers.http_provider import HttpProvider
from open_deep_research.search.providers.indexes import Crossref, OpenAlex, SemanticScholar
from open_deep_research.search.providers.pubmed import PubMed
from open_deep_research.search.providers.searxng import Searxng
from open_deep_research.search.providers.tavily import Tavily
from open_deep_research.search.providers.wikipedia import Wikipedia

# In the order in which they are tried by default.
_CONFIGURED: tuple[type[HttpProvider], ...] = (SerpApi, Serper, Brave, Tavily, Firecrawl, Searxng)
_KEYLESS: tuple[type[Ddgs] | type[HttpProvider], ...] = (Ddgs, Wikipedia)
# A paper that several know keeps the address that the first gives.
_INDEXES: tuple[type[HttpProvider], ...] = (OpenAlex, SemanticScholar, Crossref, PubMed, Arxiv)

_VARIABLES = {each.name: each.key_variable or each.address_variable for each in _CONFIGURED}
_BUILT_IN = {each.name: each for each in (*_CONFIGURED, *_KEYLESS, *_INDEXES)}
SCHOLARLY = tuple(each.name for each in _INDEXES)


def configured_names(credentials: Credentials) -> list[str]:
    """List the web providers that can work with these credentials."""
    configured = [name for name, variable in _VARIABLES.items() if credentials.get(variable)]
    return configured + [each.name for each in _KEYLESS]


def create_provider(name: str, client: HttpClient, credentials: Credentials, contact: str = "") -> Provider:
    """Make a built-in provider or load a plug-in. Raises SetupError for an unknown name or a missing key."""
    if ":" in name:
        return plugins.load(name.strip(), client)
    key = name.strip().lower()
    if key in _VARIABLES and not credentials.get(_VARIABLES[key]):
        raise SetupError(f"Searching with {name} needs {_VARIABLES[key]}: set it in the environment or in .env")
    if key in _BUILT_IN:
        return _BUILT_IN[key](client, credentials, contact)
    if key in (installed := plugins.installed()):
        return plugins.load(installed[key], client)
    names = ", ".join([*_BUILT_IN, *installed])
    raise SetupError(f"Unknown search provider {name!r}; choose from {names}, or give module:Class")
