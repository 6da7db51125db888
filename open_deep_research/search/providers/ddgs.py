"""Search without a key: the ddgs package reads the result pages of several engines."""

import math
import random
import time
from urllib.parse import parse_qs, urlsplit

from open_deep_research.core.errors import SearchError
from open_deep_research.core.retry import TransientError
from open_deep_research.net.client import HttpClient
from open_deep_research.net.deadline import Deadline
from open_deep_research.net.services import WIKIMEDIA, limiter, wikimedia_interval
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
        # ddgs names no contact, so Wikimedia counts its requests together with ours only if we name none either.
        self._wikimedia_key = "wikipedia without a contact" if client.contact else WIKIMEDIA

    def search(self, query: str, year: int | None) -> list[Hit]:
        from ddgs import DDGS
        from ddgs.exceptions import DDGSException, TimeoutException
        from ddgs.results import BaseResult, TextResult

        # ddgs decodes each address, which cannot be undone, and has no option to leave it alone.
        TextResult._normalizers = {**BaseResult._normalizers, "href": _address_in}
        engines = DDGS(timeout=min(_ENGINE_TIMEOUT, math.ceil(self._timeout)))
        try:
            items = Deadline(self._timeout).run(lambda: engines.text(query, max_results=10, backend=self._backend()))
        except TimeoutError:
            raise SearchError("timed out waiting for its engines") from None
        except TimeoutException:
            raise TransientError("timed out waiting for its engines") from None
        except DDGSException as error:
            if "no results found" in str(error).lower():
                return []
            raise TransientError(f"its engines could not be reached ({error})") from None
        return read_hits(items, url="href", snippet="body")

    def _backend(self) -> str:
        """Choose the engines. Wikipedia's makes two requests to its API, so it is used only if a turn is free."""
        from ddgs.engines import ENGINES

        if limiter.wait_turn(self._wikimedia_key, 2 * wikimedia_interval(contact=""), time.sleep, longest=0):
            return "auto"
        others = [name for name in ENGINES["text"] if name != "wikipedia"]
        return ",".join(random.sample(others, len(others)))


def _address_in(link: str) -> str:
    """Return a result's address as its engine gave it. Google's is encoded once more, inside a link of its own."""
    if link.startswith("/url?"):
        link = parse_qs(urlsplit(link).query).get("q", [link])[0]
    return link.replace(" ", "%20")
