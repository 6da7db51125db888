"""Google's results, as sold by two unrelated companies."""

import re

from open_deep_research.core.errors import SearchError
from open_deep_research.core.retry import TransientError
from open_deep_research.net.client import Response
from open_deep_research.net.deadline import Deadline
from open_deep_research.net.failures import NETWORK_ERRORS, explain
from open_deep_research.search.base import Hit, ProviderTraits, QuerySyntaxError, QuotaError
from open_deep_research.search.providers.http_provider import HttpProvider
from open_deep_research.search.providers.replies import failure, json_object, read_hits, value_at

# Google ignores the words after the 32nd, and operators tend to come last.
_GOOGLE = ProviderTraits(filters_by_year=True, max_query_words=32, interval=0.02)


class SerpApi(HttpProvider):
    name = "serpapi"
    address = "https://serpapi.com"
    key_variable = "SERPAPI_API_KEY"
    traits = _GOOGLE

    def search(self, query: str, year: int | None) -> list[Hit]:
        response = self._request(_parameters(query, year))
        data = json_object(response)
        state, message = value_at(data, "search_metadata", "status"), data.get("error")
        # A search that finds nothing has an `error` too, so only the state tells.
        if response.status == 200 and (state == "Success" or "organic_results" in data):
            return read_hits(data.get("organic_results"), url="link", snippet="snippet")
        if response.status in (401, 403):
            raise self.bad_key(response)
        if response.status == 429 and re.search(r"out of searches|no searches left", str(message), re.IGNORECASE):
            raise QuotaError("the account has no searches left")
        if response.status == 200 and state:
            raise TransientError(str(failure(response, message or f"its state is {state}")))
        raise failure(response, message)

    def _request(self, parameters: dict[str, str]) -> Response:
        from serpapi import GoogleSearch

        search = GoogleSearch({**parameters, "api_key": self.key, "output": "json"})
        search.BACKEND, search.timeout = self.address, self.client.limits.timeout
        try:
            reply = Deadline(self.client.limits.timeout).run(search.get_response)
        except NETWORK_ERRORS as error:
            reason, transient = explain(error)
            raise (TransientError if transient else SearchError)(reason) from None
        return Response(self.address, reply.status_code, reply.headers, reply.content)


class Serper(HttpProvider):
    name = "serper"
    address = "https://google.serper.dev"
    key_variable = "SERPER_API_KEY"
    traits = _GOOGLE

    def search(self, query: str, year: int | None) -> list[Hit]:
        response, data = self.call("POST", "/search", headers={"X-API-KEY": self.key}, json=_parameters(query, year))
        message = data.get("message")
        if response.status == 200 and ("organic" in data or "searchParameters" in data):
            return read_hits(data.get("organic"), url="link", snippet="snippet")
        if response.status in (401, 403):
            raise self.bad_key(response)
        if response.status == 400 and "credits" in str(message).lower():
            raise QuotaError("the account has no credits left")
        if response.status == 400 and "pattern not allowed" in str(message).lower():
            raise QuerySyntaxError("this account may not use quotes or operators")
        raise failure(response, message)


def _parameters(query: str, year: int | None) -> dict[str, str]:
    return {"q": query, **year_range(year)}


def year_range(year: int | None) -> dict[str, str]:
    return {} if year is None else {"tbs": f"cdr:1,cd_min:01/01/{year},cd_max:12/31/{year}"}
