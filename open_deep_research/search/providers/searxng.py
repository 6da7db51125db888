"""A SearXNG instance that the operator names."""

import re
from dataclasses import replace

from open_deep_research.search.base import BadKeyError, Hit, InconclusiveError, ProviderTraits
from open_deep_research.search.providers.http_provider import HttpProvider
from open_deep_research.search.providers.replies import failure, read_hits

# At the start of a word these choose an engine, a language or a timeout, or redirect to another site.
_COMMAND = re.compile(r"(?<!\S)[!:<]+")


class Searxng(HttpProvider):
    name = "searxng"
    address_variable = "SEARXNG_URL"
    traits = ProviderTraits(interval=0.02)

    def search(self, query: str, year: int | None) -> list[Hit]:
        parameters = {"q": " ".join(_COMMAND.sub("", query).split()), "format": "json"}
        response, data = self.call("GET", "/search", params=parameters)
        if response.status == 401:
            raise BadKeyError("the instance wants a password; write it in SEARXNG_URL, before the host")
        if response.status == 403:
            raise BadKeyError("the instance refuses JSON; add json to search.formats in its settings.yml")
        if response.status != 200 or "results" not in data:
            raise failure(response, data.get("error"))
        hits = read_hits(data["results"], url="url", snippet="content", date="publishedDate")
        if not hits and isinstance(silent := data.get("unresponsive_engines"), list) and silent:
            names = ", ".join(str(engine[0] if isinstance(engine, list) and engine else engine) for engine in silent)
            raise InconclusiveError(f"no results, but some of its engines did not answer ({names})")
        return [replace(hit, date=hit.date.partition("T")[0]) for hit in hits]
