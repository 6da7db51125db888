"""Firecrawl's search API, version 2."""

from open_deep_research.core.credentials import Credentials
from open_deep_research.net.client import HttpClient
from open_deep_research.search.base import BadKeyError, Hit, ProviderTraits, QuotaError
from open_deep_research.search.providers.google import year_range
from open_deep_research.search.providers.replies import base_address, failure, json_object, list_at, read_hits


class Firecrawl:
    name = "firecrawl"
    traits = ProviderTraits(filters_by_year=True, max_query_chars=500, interval=0.6)

    def __init__(self, client: HttpClient, key: str, credentials: Credentials) -> None:
        self._client, self._key = client, key
        self.address = base_address(credentials, "FIRECRAWL_BASE_URL", "https://api.firecrawl.dev").removesuffix("/v2")

    def search(self, query: str, year: int | None) -> list[Hit]:
        body = {"query": query, "limit": 10, **year_range(year)}
        headers = {"Authorization": f"Bearer {self._key}"}
        response = self._client.call("POST", f"{self.address}/v2/search", headers=headers, json=body)
        data = json_object(response)
        if response.status == 200 and data.get("success") is True:
            return read_hits(list_at(data, "data", "web"), url="url", snippet="description")
        if response.status == 401:
            raise BadKeyError("the key was refused (HTTP 401); check FIRECRAWL_API_KEY")
        if response.status == 402:
            raise QuotaError("the account has no credits left")
        raise failure(response, data.get("error"))
