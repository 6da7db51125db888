"""The keys and addresses of outside services, read once and handed to whatever needs them."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, Self
from urllib.parse import urlsplit

from dotenv import dotenv_values

from open_deep_research.core.errors import SetupError
from open_deep_research.core.secrets import register_secrets


def read_env_file() -> dict[str, str]:
    """Return the variables that `.env` in the current folder sets."""
    return {name: value for name, value in dotenv_values(".env", encoding="utf-8-sig").items() if value}


class Credentials:
    """Values under their usual variable names, such as `SERPER_API_KEY` and `SEARXNG_URL`.

    They are never printed or pickled, and `redact` hides the secret ones from the moment that the object is made.
    """

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = dict(values)
        self._only_for: dict[str, frozenset[str]] = {}
        self.is_from_environment = False
        register_secrets(self._values)

    @classmethod
    def from_environment(cls) -> Self:
        """Read the environment and `.env`. A variable beats the file, unless it is an empty `ODR_*` one."""
        variables = {name: value for name, value in os.environ.items() if value or not name.startswith("ODR_")}
        credentials = cls(read_env_file() | variables)
        credentials.is_from_environment = True
        return credentials

    def with_values(self, values: Mapping[str, str]) -> Self:
        """Return a copy in which these values replace its own."""
        copy = type(self)(self._values | dict(values))
        copy._only_for = self._only_for
        return copy

    def sending_only(self, names: Collection[str], address: str) -> Self:
        """Return a copy that keeps all keys but these from the model server at an address."""
        copy = self.with_values({})
        copy._only_for = self._only_for | {address: frozenset(names)}
        return copy

    def key_for(self, name: str, address: str | None) -> str:
        """Return the key to send to a model server, or "" if it is not set."""
        if address in self._only_for and name not in self._only_for[address or ""]:
            # With no key at all, a client library would take one from the environment.
            return "unused"
        return self.get(name)

    def get(self, name: str) -> str:
        """Return a value without the spaces round it, or "" if it is not set."""
        return self._values.get(name, "").strip()

    def address(self, name: str, default: str = "") -> str:
        """Return a service's address without a last slash, or `default` if it is not set.

        Raises:
            SetupError: The value is not an http:// or https:// address.
        """
        if not (address := self.get(name)):
            return default
        with suppress(ValueError):
            parts = urlsplit(address)
            if parts.scheme in ("http", "https") and parts.hostname:
                return address.rstrip("/")
        raise SetupError(f"{name} must be an address that starts with http:// or https://")

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # Keys do not travel: the process that unpickles the object uses its own, or has none.
        return (Credentials.from_environment, ()) if self.is_from_environment else (Credentials, ({},))
