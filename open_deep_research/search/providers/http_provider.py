"""What the providers that call an HTTP API share: their address, their key and their requests."""

from typing import Any
from urllib.parse import urlsplit

from open_deep_research.core.credentials import Credentials
from open_deep_research.net.client import HttpClient, Response
from open_deep_research.search.base import BadKeyError, Provider
from open_deep_research.search.providers.replies import json_object


class HttpProvider(Provider):
    """A provider behind an HTTP API. A subclass sets `name`, `address` and `traits`, and writes `search`."""

    name: str
    address = ""
    """The service's usual address. The variable `NAME_BASE_URL`, or `address_variable`, replaces it."""
    address_variable = ""
    api_path = ""
    """The part of the API's path that people paste with its address, as they do /search and a query."""
    key_variable = ""

    def __init__(self, client: HttpClient, credentials: Credentials, contact: str = "") -> None:
        self.client, self.contact, self.key = client, contact, credentials.get(self.key_variable)
        parts = urlsplit(credentials.address(self.address_variable or f"{self.name.upper()}_BASE_URL", self.address))
        path = parts.path.rstrip("/").removesuffix("/search").removesuffix(self.api_path)
        self.address = f"{parts.scheme}://{parts.netloc}{path}"

    def call(self, method: str, path: str, **request: Any) -> tuple[Response, dict[str, Any]]:
        """Make one request. Return the reply and its JSON object, which is empty if it has none."""
        response = self.client.call(method, f"{self.address}{self.api_path}{path}", **request)
        return response, json_object(response)

    def bad_key(self, response: Response) -> BadKeyError:
        return BadKeyError(f"the key was refused (HTTP {response.status}); check {self.key_variable}")
