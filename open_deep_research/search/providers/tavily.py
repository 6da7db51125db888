"""Tavily's search API."""

from typing import Any

from open_deep_research.core.credentials import Credentials
from open_deep_research.net.client import HttpClient
from open_deep_research.search.base import BadKeyError, Hit, ProviderTraits, QuotaError
from open_deep_research.search.providers.replies import base_address, failure, json_object, read_hits, text_at
from open_deep_research.search.query import sites, without_operators


class Tavily:
    name = "tavily"
    traits = ProviderTraits(filters_by_year=True, max_query_words=400, interval=0.6)

    def __init__(self, client: HttpClient, key: str, credentials: Credentials) -> None:
        self._client, self._key = client, key
        self.address = base_address(credentials, "TAVILY_BASE_URL", "https://api.tavily.com")

    def search(self, query: str, year: int | None) -> list[Hit]:
        body: dict[str, Any] = {"query": query, "max_results": 10}
        domains = {"include_domains": sites(query), "exclude_domains": sites(query, excluded=True)}
        if any(domains.values()):
            body |= {"query": without_operators(query) or query, **domains}
        if year is not None:
            body |= {"start_date": f"{year}-01-01", "end_date": f"{year}-12-31"}
        headers = {"Authorization": f"Bearer {self._key}"}
        response = self._client.call("POST", f"{self.address}/search", headers=headers, json=body)
        data = json_object(response)
        if response.status == 200 and "results" in data:
            return read_hits(data["results"], url="url", snippet="content", date="published_date")
        if response.status in (401, 403):
            raise BadKeyError(f"the key was refused (HTTP {response.status}); check TAVILY_API_KEY")
        if response.status in (432, 433):
            raise QuotaError("the account has no credits left")
        raise failure(response, text_at(data, "detail", "error"))
