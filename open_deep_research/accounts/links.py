"""The addresses that people are sent."""

from urllib.parse import urlsplit

from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import SetupError

PUBLIC_URL_VARIABLE = "ODR_PUBLIC_URL"


def public_url(credentials: Credentials) -> str:
    """Return the address at which browsers reach the server, or "" if the operator has not given it."""
    address = credentials.address(PUBLIC_URL_VARIABLE)
    if any(urlsplit(address)[2:]):
        raise SetupError(f"{PUBLIC_URL_VARIABLE} cannot have a path: give it as https://research.example.org")
    return address


def invitation_path(secret: str) -> str:
    # After the #, the secret reaches no log of whatever previews the link.
    return f"/#/invitation/{secret}"
