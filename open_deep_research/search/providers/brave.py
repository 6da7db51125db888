"""The Brave Search API."""

from dataclasses import replace

from open_deep_research.search.base import Hit, ProviderTraits, QuotaError
from open_deep_research.search.providers.http_provider import HttpProvider
from open_deep_research.search.providers.replies import (
    failure,
    list_at,
    read_hits,
    text_at,
    window_values,
    without_markup,
)


class Brave(HttpProvider):
    name = "brave"
    address = "https://api.search.brave.com"
    api_path = "/res/v1/web"
    key_variable = "BRAVE_API_KEY"
    # The slowest plan's rate limit, until a reply states this key's.
    traits = ProviderTraits(filters_by_year=True, interval=1.0)

    def search(self, query: str, year: int | None) -> list[Hit]:
        parameters = {"q": query, "count": "10", "result_filter": "web", "text_decorations": "false"}
        if year is not None:
            parameters["freshness"] = f"{year}-01-01to{year}-12-31"
        headers = {"X-Subscription-Token": self.key, "Accept": "application/json"}
        response, data = self.call("GET", "/search", params=parameters, headers=headers)
        limits, left = (window_values(response, f"X-RateLimit-{name}") for name in ("Limit", "Remaining"))
        if limits and limits[0] >= 1:
            self.traits = replace(self.traits, interval=1 / limits[0])
        if response.status == 200 and ("web" in data or data.get("type") == "search"):
            hits = read_hits(list_at(data, "web", "results"), url="url", snippet="description", date="page_age")
            return [
                Hit(hit.url, without_markup(hit.title), without_markup(hit.snippet), hit.date.partition("T")[0])
                for hit in hits
            ]
        code = text_at(data, "error", "code")
        if response.status in (401, 403) or code == "SUBSCRIPTION_TOKEN_INVALID":
            raise self.bad_key(response)
        # The second window is the month, for which a limit of 0 means none.
        month_spent = any(limits[1:2]) and left[1:2] == [0]
        if response.status == 402 or (response.status == 429 and (month_spent or "QUOTA" in code)):
            raise QuotaError("the account has no searches left")
        raise failure(response, text_at(data, "error", "detail"))
