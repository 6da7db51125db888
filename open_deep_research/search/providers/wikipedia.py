"""The search of Wikipedia, or of another MediaWiki site."""

from urllib.parse import quote

from open_deep_research.core.addresses import host_of
from open_deep_research.core.errors import SearchError
from open_deep_research.search.base import Hit, ProviderTraits, RateLimitError
from open_deep_research.search.providers.http_provider import HttpProvider
from open_deep_research.search.providers.replies import (
    failure,
    list_at,
    text_at,
    without_markup,
)
from open_deep_research.search.query import keywords_of


class Wikipedia(HttpProvider):
    name = "wikipedia"
    address = "https://en.wikipedia.org"
    api_path = "/w/api.php"

    @property
    def traits(self) -> ProviderTraits:
        # Wikimedia allows 200 requests a minute to a client that gives a contact, and 10 to others.
        interval = (0.3 if self.contact else 6.0) if host_of(self.address).endswith("wikipedia.org") else 0.02
        note = "Wikipedia's search needs every word in one article, and covers no other site."
        return ProviderTraits(max_query_chars=300, interval=interval, empty_note=note)

    def search(self, query: str, year: int | None) -> list[Hit]:
        if not (terms := keywords_of(query)):
            return []
        parameters = {"action": "query", "list": "search", "srsearch": " ".join(terms), "srlimit": 10}
        response, data = self.call("GET", "", params=parameters | {"format": "json", "formatversion": 2})
        if response.status == 200 and "query" in data:
            return [
                Hit(self._article(title), title, without_markup(text_at(item, "snippet")))
                for item in list_at(data, "query", "search")
                if (title := text_at(item, "title"))
            ]
        code, message = text_at(data, "error", "code"), text_at(data, "error", "info")
        if code in ("cirrussearch-too-busy-error", "ratelimited"):
            raise RateLimitError("its search is too busy", response.retry_after)
        if response.status == 403:
            raise SearchError("it refuses this client (HTTP 403); set ODR_CONTACT to your e-mail address")
        raise failure(response, message)

    def _article(self, title: str) -> str:
        return f"{self.address}/wiki/{quote(title.replace(' ', '_'), safe='/:(),', errors='replace')}"
