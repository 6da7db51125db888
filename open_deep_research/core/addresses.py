"""Web addresses as text: when two are the same page, and which ones the user has ruled out."""

import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from open_deep_research.core.errors import RefusedError

_TRACKING = re.compile(
    r"(?:utm_\w+|fbclid|[gd]clid|[gw]braid|msclkid|yclid|mc_[ce]id|igshid|_ga|_gl|_hs\w+|mkt_tok|srsltid)="
)
_SCHEME = re.compile(r"^[a-z*][a-z0-9+.-]*://", re.IGNORECASE)
_ENTRY = re.compile(r"([^/?]*?)(?::(\d+))?([/?].*)?", re.DOTALL)
_DEFAULT_PORTS = {"http": 80, "https": 443}


class DeniedError(RefusedError):
    """An address that is on the `deny` list."""


def without_tracking(url: str) -> str:
    """Remove tracking parameters. The result is still the address to open and to show."""
    if "?" not in url or not _TRACKING.search(url):
        return url
    address, mark, fragment = url.partition("#")
    path, _, query = address.partition("?")
    query = "&".join(pair for pair in query.split("&") if not _TRACKING.match(pair))
    return (f"{path}?{query}" if query else path) + mark + fragment


def canonical(url: str) -> str:
    """Return a form that is equal for the usual spellings of one page. It is for comparing, and may not open."""
    if not (parts := _parts(without_tracking(url.strip()))):
        return url
    host, port, path, query = parts
    host = re.sub(r"^(?:www\.)|(?<=\.)m\.(?=wik\w+\.org$)", "", host)
    site = f"[{host}]" if ":" in host else host
    site += "" if port in _DEFAULT_PORTS.values() else f":{port}"
    query = "&".join(sorted(filter(None, query.split("&")), key=lambda pair: pair.partition("=")[0]))
    # A single-page app's route identifies a page. Any other fragment is only a place on the page.
    fragment = url.partition("#")[2]
    route = f"#{fragment}" if fragment.startswith(("/", "!")) else ""
    if query:
        query = f"?{query}"
    return f"https://{site}{path.rstrip('/')}{query}{route}"


def host_of(url: str) -> str:
    """Return the host in lower case and ASCII, or "" for anything but a web address."""
    return parts[0] if (parts := _parts(url)) else ""


def refusal(url: str, deny: Iterable[str], only: Iterable[str]) -> RefusedError | None:
    """Return the error for an address that may be neither shown nor opened, or None if it is allowed.

    An entry is a host, which covers its subdomains, with an optional port and path prefix. `*` stands for anything.
    Only the start of a `file:` address in `deny` rules out a file.
    """
    if url.startswith("file:") and any(entry.startswith("file:") and url.startswith(entry) for entry in deny):
        return DeniedError(f"{url} is on the deny list")
    if not url.strip().lower().startswith(("http:", "https:")):
        return None
    parts, only = _parts(url), list(only)
    if parts and any(_entry_covers(entry, *parts) for entry in deny):
        return DeniedError(f"{url} is on the deny list")
    if only and not (parts and any(_entry_covers(entry, *parts) for entry in only)):
        return RefusedError(f"{url} is outside the allowed sites ({', '.join(only)})")
    return None


def _entry_covers(entry: str, host: str, port: int, path: str, query: str) -> bool:
    match = _ENTRY.fullmatch(_SCHEME.sub("", entry.strip()).partition("#")[0])
    assert match is not None
    wanted = _ascii(match[1].strip("[]").lstrip("."))
    if match[2] and int(match[2]) != port:
        return False
    if not any(_matches(name, pattern) for name in (host, f"www.{host}") for pattern in (wanted, f"*.{wanted}")):
        return False
    rest = f"{path}?{unquote(query)}" if query else path
    prefix = unquote(match[3] or "").lower()
    prefix = f"/{prefix}" if prefix.startswith("?") else prefix
    return _matches(rest.lower(), f"{prefix}*") or f"{path.lower()}/" == prefix


def _matches(text: str, pattern: str) -> bool:
    """Return whether the whole text matches a pattern in which `*` stands for anything."""
    first, *others = pattern.split("*")
    if not others:
        return text == first
    position = len(first)
    for piece in others[:-1]:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return text.startswith(first) and text.endswith(others[-1]) and position <= len(text) - len(others[-1])


def _parts(url: str) -> tuple[str, int, str, str] | None:
    """Split into host, port, path and query, as a server would understand them."""
    try:
        parts = urlsplit(url.strip().replace("\\", "/"))
        if parts.scheme not in _DEFAULT_PORTS or not parts.hostname:
            return None
        port = parts.port or _DEFAULT_PORTS[parts.scheme]
    except ValueError:
        return None
    steps: list[str] = []
    for step in unquote(parts.path, errors="backslashreplace").split("/"):
        if step == "..":
            del steps[-1:]
        elif step not in ("", "."):
            steps.append(step)
    path = "/" + "/".join(steps)
    if steps and parts.path.endswith("/"):
        path += "/"
    return _ascii(unquote(parts.hostname)), port, path, parts.query


def _ascii(host: str) -> str:
    if not host.isascii():
        with suppress(UnicodeError):
            host = host.encode("idna").decode()
    return host.lower().rstrip(".")
