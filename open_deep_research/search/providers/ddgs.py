"""Search without a key: the ddgs package reads the result pages of several engines."""

import math

from open_deep_research.core.errors import SearchError
from open_deep_research.core.retry import TransientError
from open_deep_research.net.client import HttpClient
from open_deep_research.net.deadline import Deadline
from open_deep_research.search.base import Hit, ProviderTraits
from open_deep_research.search.providers.replies import read_hits

_ENGINE_TIMEOUT = 5


class Ddgs:
    name = address = "ddgs"
    traits = ProviderTraits(
        interval=1.0,
        empty_note="ddgs also finds nothing when its engines block it, so pages on this may still exist.",
    )

    def __init__(self, client: HttpClient, *_: object) -> None:
        self._timeout = client.limits.timeout

    def search(self, query: str, year: int | None) -> list[Hit]:
        from ddgs import DDGS
        from ddgs.exceptions import DDGSException, TimeoutException

        engines = DDGS(timeout=min(_ENGINE_TIMEOUT, math.ceil(self._timeout)))
        try:
            items = Deadline(self._timeout).run(lambda: engines.text(query, max_results=10))
        except TimeoutError:
            raise SearchError("timed out waiting for its engines") from None
        except TimeoutException:
            raise TransientError("timed out waiting for its engines") from None
        except DDGSException as error:
            if "no results found" in str(error).lower():
                return []
            raise TransientError(f"its engines could not be reached ({error})") from None
        return read_hits(items, url="href", snippet="body")
