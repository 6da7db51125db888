"""Google's results, as sold by two unrelated companies."""

import re
from dataclasses import replace

from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import SearchError
from open_deep_research.core.retry import TransientError
from open_deep_research.net.client import HttpClient, Response
from open_deep_research.net.deadline import Deadline
from open_deep_research.net.failures import NETWORK_ERRORS, explain
from open_deep_research.search.base import BadKeyError, Hit, ProviderTraits, QuerySyntaxError, QuotaError
from open_deep_research.search.providers.replies import base_address, failure, json_object, read_hits

# Google ignores the words after the 32nd, and operators tend to come last.
_GOOGLE = ProviderTraits(filters_by_year=True, max_query_words=32)


class SerpApi:
    name = "serpapi"
    traits = replace(_GOOGLE, interval=0.02)

    def __init__(self, client: HttpClient, key: str, credentials: Credentials) -> None:
        self._timeout = client.limits.timeout
        self._key = key
        self.address = base_address(credentials, "SERPAPI_BASE_URL", "https://serpapi.com")

    def search(self, query: str, year: int | None) -> list[Hit]:
        response = self._request(_parameters(query, year))
        data = json_object(response)
        metadata, message = data.get("search_metadata"), data.get("error")
        state = metadata.get("status") if isinstance(metadata, dict) else None
        # A search that finds nothing has an `error` too, so only the state tells.
        if response.status == 200 and (state == "Success" or "organic_results" in data):
            return read_hits(data.get("organic_results"), url="link", snippet="snippet")
        if response.status in (401, 403):
            raise BadKeyError(f"the key was refused (HTTP {response.status}); check SERPAPI_API_KEY")
        if response.status == 429 and re.search(r"out of searches|no searches left", str(message), re.IGNORECASE):
            raise QuotaError("the account has no searches left")
        if response.status == 200 and state:
            raise TransientError(str(failure(response, message or f"its state is {state}")))
        raise failure(response, message)

    def _request(self, parameters: dict[str, str]) -> Response:
        from serpapi import GoogleSearch

        search = GoogleSearch({**parameters, "api_key": self._key, "output": "json"})
        search.BACKEND, search.timeout = self.address, self._timeout
        try:
            reply = Deadline(self._timeout).run(search.get_response)
        except NETWORK_ERRORS as error:
            reason, transient = explain(error)
            raise (TransientError if transient else SearchError)(reason) from None
        return Response(self.address, reply.status_code, reply.headers, reply.content)


class Serper:
    name = "serper"
    traits = replace(_GOOGLE, interval=0.02)

    def __init__(self, client: HttpClient, key: str, credentials: Credentials) -> None:
        self._client = client
        self._key = key
        self.address = base_address(credentials, "SERPER_BASE_URL", "https://google.serper.dev")

    def search(self, query: str, year: int | None) -> list[Hit]:
        response = self._client.call(
            "POST", f"{self.address}/search", headers={"X-API-KEY": self._key}, json=_parameters(query, year)
        )
        data = json_object(response)
        message = data.get("message")
        if response.status == 200 and ("organic" in data or "searchParameters" in data):
            return read_hits(data.get("organic"), url="link", snippet="snippet")
        if response.status in (401, 403):
            raise BadKeyError(f"the key was refused (HTTP {response.status}); check SERPER_API_KEY")
        if response.status == 400 and "credits" in str(message).lower():
            raise QuotaError("the account has no credits left")
        if response.status == 400 and "pattern not allowed" in str(message).lower():
            raise QuerySyntaxError("this account may not use quotes or operators")
        raise failure(response, message)


def _parameters(query: str, year: int | None) -> dict[str, str]:
    return {"q": query, **year_range(year)}


def year_range(year: int | None) -> dict[str, str]:
    return {} if year is None else {"tbs": f"cdr:1,cd_min:01/01/{year},cd_max:12/31/{year}"}
