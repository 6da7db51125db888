"""The search of Wikipedia, or of another MediaWiki site."""

from urllib.parse import quote

from open_deep_research.core.errors import SearchError
from open_deep_research.net.services import WIKIMEDIA, contact_advice, is_wikimedia, wikimedia_interval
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
    name = WIKIMEDIA
    address = "https://en.wikipedia.org"
    api_path = "/w/api.php"

    @property
    def traits(self) -> ProviderTraits:
        interval = wikimedia_interval(self.contact) if is_wikimedia(self.address) else 0.02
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
        if advice := contact_advice(self.address, response.status, self.contact):
            raise RateLimitError(f"too many requests (HTTP {response.status}){advice}", response.retry_after)
        raise failure(response, message)

    def _article(self, title: str) -> str:
        return f"{self.address}/wiki/{quote(title.replace(' ', '_'), safe='/:(),', errors='replace')}"
