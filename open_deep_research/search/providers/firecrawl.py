"""Firecrawl's search API, version 2."""

from open_deep_research.search.base import Hit, ProviderTraits, QuotaError
from open_deep_research.search.providers.google import year_range
from open_deep_research.search.providers.http_provider import HttpProvider
from open_deep_research.search.providers.replies import failure, list_at, read_hits


class Firecrawl(HttpProvider):
    name = "firecrawl"
    address = "https://api.firecrawl.dev"
    api_path = "/v2"
    key_variable = "FIRECRAWL_API_KEY"
    traits = ProviderTraits(filters_by_year=True, max_query_chars=500, interval=0.6)

    def search(self, query: str, year: int | None) -> list[Hit]:
        body = {"query": query, "limit": 10, **year_range(year)}
        headers = {"Authorization": f"Bearer {self.key}"}
        response, data = self.call("POST", "/search", headers=headers, json=body)
        if response.status == 200 and data.get("success") is True:
            return read_hits(list_at(data, "data", "web"), url="url", snippet="description")
        if response.status == 401:
            raise self.bad_key(response)
        if response.status == 402:
            raise QuotaError("the account has no credits left")
        raise failure(response, data.get("error"))
