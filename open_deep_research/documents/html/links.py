"""Make link targets absolute and short, and drop those that lead nowhere."""

import re
from urllib.parse import urljoin

from open_deep_research.core.addresses import without_tracking

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):", re.IGNORECASE)
_USEFUL_SCHEMES = {"http", "https", "ftp", "mailto", "doi"}
_UNSAFE = re.compile(r"[\s<>\x00-\x1f]")
_PAIRED_BRACKETS = re.compile(r"[^()]*(?:\([^()]*\)[^()]*)*")
_LONGEST = 2000


class Links:
    """A resolver for the links of one page."""

    def __init__(self, url: str, base: str = "") -> None:
        self._page = url.partition("#")[0]
        self._base = _join(url, base.strip()) or url if url else ""
        self._resolved: dict[str, str] = {}

    def target(self, href: str | None) -> str:
        """Return what to write between the parentheses; empty if the link should be plain text."""
        address, _, fragment = (href or "").strip().partition("#")
        if not address or len(address) + len(fragment) > _LONGEST:
            return ""
        if address not in self._resolved:
            self._resolved[address] = self._resolve(address)
        address = self._resolved[address]
        if not address or (fragment and address == self._page):
            return ""
        target = _UNSAFE.sub(_escape, f"{address}#{fragment}" if fragment else address)
        if ("(" in target or ")" in target) and not _PAIRED_BRACKETS.fullmatch(target):
            return target.replace("(", "%28").replace(")", "%29")
        return target

    def action(self, written: str | None) -> str:
        """Return the address that a form is sent to, which is the page's own if it names none."""
        return self.target((written or "").partition("#")[0]) or self._page

    def _resolve(self, address: str) -> str:
        address = address.replace("\n", "").replace("\t", "")
        if scheme := _SCHEME.match(address):
            if scheme[1].lower() not in _USEFUL_SCHEMES:
                return ""
        elif self._base:
            address = _join(self._base, address)
        return without_tracking(address)


def _escape(character: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in character[0].encode())


def _join(base: str, address: str) -> str:
    try:
        return urljoin(base, address)
    except ValueError:
        return ""
