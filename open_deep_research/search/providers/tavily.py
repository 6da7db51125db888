"""Tavily's search API."""

from typing import Any

from open_deep_research.search.base import Hit, ProviderTraits, QuotaError
from open_deep_research.search.providers.http_provider import HttpProvider
from open_deep_research.search.providers.replies import failure, read_hits, text_at
from open_deep_research.search.query import sites, without_operators


class Tavily(HttpProvider):
    name = "tavily"
    address = "https://api.tavily.com"
    key_variable = "TAVILY_API_KEY"
    traits = ProviderTraits(filters_by_year=True, max_query_words=400, interval=0.6)

    def search(self, query: str, year: int | None) -> list[Hit]:
        body: dict[str, Any] = {"query": query, "max_results": 10}
        domains = {"include_domains": sites(query), "exclude_domains": sites(query, excluded=True)}
        if any(domains.values()):
            body |= {"query": without_operators(query) or query, **domains}
        if year is not None:
            body |= {"start_date": f"{year}-01-01", "end_date": f"{year}-12-31"}
        headers = {"Authorization": f"Bearer {self.key}"}
        response, data = self.call("POST", "/search", headers=headers, json=body)
        if response.status == 200 and "results" in data:
            return read_hits(data["results"], url="url", snippet="content", date="published_date")
        if response.status in (401, 403):
            raise self.bad_key(response)
        if response.status in (432, 433):
            raise QuotaError("the account has no credits left")
        raise failure(response, text_at(data, "detail", "error"))
