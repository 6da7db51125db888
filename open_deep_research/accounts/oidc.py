"""The client of an OpenID Connect provider: the authorization code flow, with state, nonce and PKCE."""

import ipaddress
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import urlsplit

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.requests_client import OAuth2Session
from joserfc.errors import JoseError

from open_deep_research.accounts.identities import Identity
from open_deep_research.accounts.names import LONGEST_NAME, printable
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import ResearchError, SetupError
from open_deep_research.core.text import clip

ISSUER_VARIABLE = "ODR_OIDC_ISSUER"
_SECONDS = 15
_LONGEST_SUBJECT = 255


class ProviderError(ResearchError):
    """The provider could not be reached, refused, or sent something that does not pass the checks."""


class _Client(OAuth2Mixin[requests.Response], OpenIDMixin, BaseApp[requests.Response]):
    client_cls = OAuth2Session


@dataclass(frozen=True)
class Attempt:
    """What must be kept from the start of a sign-in until the browser comes back."""

    state: str
    nonce: str
    code_verifier: str
    redirect_uri: str


class Provider:
    """It is first contacted at the first sign-in, so that the server starts while the provider is down."""

    def __init__(self, credentials: Credentials) -> None:
        self._issuer = credentials.address(ISSUER_VARIABLE)
        client_id = credentials.get("ODR_OIDC_CLIENT_ID")
        if not client_id:
            raise SetupError(f"{ISSUER_VARIABLE} is set, so set ODR_OIDC_CLIENT_ID too")
        if not _is_protected(self._issuer):
            raise SetupError(f"{ISSUER_VARIABLE} must start with https://, unless the provider is on this machine")
        self.name = credentials.get("ODR_OIDC_NAME") or urlsplit(self._issuer).hostname or self._issuer
        self._scopes = credentials.get("ODR_OIDC_SCOPES").replace(",", " ").split()
        self._groups_claim = credentials.get("ODR_OIDC_GROUPS_CLAIM") or "groups"
        self._client = _Client(
            FrameworkIntegration("oidc"),
            client_id=client_id,
            client_secret=credentials.get("ODR_OIDC_CLIENT_SECRET") or None,
            server_metadata_url=f"{self._issuer}/.well-known/openid-configuration",
            client_kwargs={"code_challenge_method": "S256", "default_timeout": _SECONDS},
        )

    @classmethod
    def configured(cls, credentials: Credentials) -> Self | None:
        return cls(credentials) if credentials.get(ISSUER_VARIABLE) else None

    def begin(self, redirect_uri: str) -> tuple[str, Attempt]:
        """Return the provider's address to send the browser to."""
        with _as_provider_errors():
            # Some providers refuse a scope that they do not know.
            has_groups = "groups" in self._metadata().get("scopes_supported", ())
            scopes = ["openid", *(self._scopes or ["profile", "email", *["groups"] * has_groups])]
            made = self._client.create_authorization_url(redirect_uri, scope=" ".join(dict.fromkeys(scopes)))
            return made["url"], Attempt(made["state"], made["nonce"], made["code_verifier"], redirect_uri)

    def finish(self, attempt: Attempt, code: str) -> Identity:
        """Trade the code for an ID token, and check its signature, issuer, audience, time and nonce."""
        with _as_provider_errors():
            metadata = self._metadata()
            token = self._client.fetch_access_token(
                attempt.redirect_uri, code=code, code_verifier=attempt.code_verifier
            )
            claims = self._client.parse_id_token(token, attempt.nonce)
            if claims is None:
                raise ProviderError("The identity provider sent no ID token")
            if _claim(claims, self._groups_claim) is None and metadata.get("userinfo_endpoint"):
                # With the ID token's claims beside it, authlib checks that both are about the same subject.
                return self._identity({**self._client.userinfo(token={**token, "userinfo": claims}), **claims})
            return self._identity(claims)

    def _metadata(self) -> dict[str, Any]:
        metadata = self._client.load_server_metadata()
        methods = metadata.get("token_endpoint_auth_methods_supported") or ()
        if self._client.client_secret and "client_secret_post" in methods and "client_secret_basic" not in methods:
            self._client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
        return metadata

    def _identity(self, claims: Mapping[str, Any]) -> Identity:
        subject = claims["sub"]
        if not (isinstance(subject, str) and 0 < len(subject) <= _LONGEST_SUBJECT and subject.isprintable()):
            raise ProviderError("The identity provider sent an ID token without a valid subject")
        names = (_line(claims.get(field)) for field in ("name", "preferred_username", "email", "sub"))
        email = _line(claims.get("email")) if claims.get("email_verified") in (True, "true") else ""
        groups = _claim(claims, self._groups_claim)
        values = [value for value in (groups if isinstance(groups, list) else [groups]) if isinstance(value, str)]
        return Identity(self._issuer, subject, next(filter(None, names), "unnamed"), email or None, values)


def _claim(claims: Any, name: str) -> Any:
    """Look a claim up by its whole name, which may be an address, or else as a path such as `realm_access.roles`."""
    if not isinstance(claims, Mapping):
        return None
    first, dot, rest = name.partition(".")
    return claims.get(name) if name in claims or not dot else _claim(claims.get(first), rest)


def _line(value: Any) -> str:
    return clip(printable(" ".join(value.split())), LONGEST_NAME).strip() if isinstance(value, str) else ""


def _is_protected(address: str) -> bool:
    parts = urlsplit(address)
    try:
        return (
            parts.scheme == "https"
            or parts.hostname == "localhost"
            or ipaddress.ip_address(parts.hostname or "").is_loopback
        )
    except ValueError:
        return False


@contextmanager
def _as_provider_errors() -> Iterator[None]:
    try:
        yield
    except (requests.ConnectionError, requests.Timeout) as error:
        raise ProviderError(f"The identity provider cannot be reached ({type(error).__name__}): try again") from error
    except (AuthlibBaseError, JoseError, requests.RequestException) as error:
        raise ProviderError(f"The sign-in failed at the identity provider: {clip(str(error), 300)}") from error
    except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
        # The libraries raise these for documents of the wrong shape.
        raise ProviderError(f"The identity provider's reply is not OpenID Connect: check {ISSUER_VARIABLE}") from error
