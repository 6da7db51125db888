"""Requests to a MediaWiki site's API, at the pace that all of Wikimedia's sites share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from open_deep_research.browser.archive_service import ArchiveBusyError, ArchiveClient, json_of
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import FetchError
from open_deep_research.core.text import clip
from open_deep_research.net.response import Response
from open_deep_research.net.services import WIKIMEDIA, contact_advice, is_wikimedia, wikimedia_interval


def own_wiki(credentials: Credentials) -> str:
    """Return the address of the operator's own wiki, or ""."""
    address = credentials.address("WIKIPEDIA_BASE_URL").removesuffix("/w/api.php")
    # The variable may only pick the language for searches. An article's history is on its own language's site.
    return "" if is_wikimedia(address) else address


@dataclass(frozen=True)
class MediaWikiApi:
    """The API of the wiki at `site`. `name` is for messages."""

    name: str
    caller: ArchiveClient
    site: str
    contact: str

    def get(self, path: str, query: Mapping[str, Any]) -> Response:
        """Return a successful reply as it came, or raise FetchError."""
        pace = (WIKIMEDIA, wikimedia_interval(self.contact)) if is_wikimedia(self.site) else (self.site, 0.0)
        try:
            response = self.caller.get(self.name, self.site + path, query, rate_limit=pace, retry_failures=True)
        except ArchiveBusyError as error:
            raise ArchiveBusyError(f"{error}{contact_advice(self.site, 429, self.contact)}") from None
        if response.status != 200:
            advice = contact_advice(self.site, response.status, self.contact)
            raise FetchError(f"{self.name} failed (HTTP {response.status}){advice}")
        return response

    def ask(self, **query: Any) -> Any:
        """Return the JSON reply to a query, or raise FetchError. A parameter that is None is left out."""
        reply = json_of(self.name, self.get("/w/api.php", query | {"format": "json", "formatversion": 2}))
        if error := reply.get("error"):
            raise FetchError(f"{self.name} refused: {clip(str(error.get('info') or error.get('code')), 200)}")
        return reply
