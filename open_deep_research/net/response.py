"""A complete reply."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from email.utils import collapse_rfc2231_value, parsedate_to_datetime
from urllib.parse import unquote, urlsplit

from requests.structures import CaseInsensitiveDict

_LONGEST_NAME_BYTES = 150
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Response:
    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes = field(repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "headers", CaseInsensitiveDict(self.headers))

    @property
    def content_type(self) -> str:
        """The header as sent, with its charset; empty if there was none."""
        return self.headers.get("Content-Type", "")

    @property
    def filename(self) -> str:
        """A base name that is safe to create on any system. Never empty."""
        from_address = unquote(urlsplit(self.url).path.rstrip("/").rpartition("/")[2])
        return _safe_name(self._offered_name()) or _safe_name(from_address) or "download"

    @property
    def retry_after(self) -> float | None:
        """The seconds that the server asks us to wait."""
        value = self.headers.get("Retry-After", "").strip()
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
            return float(value)
        with suppress(ValueError, OverflowError):
            return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
        return None

    def _offered_name(self) -> str:
        message = Message()
        message["Content-Disposition"] = self.headers.get("Content-Disposition", "")
        with suppress(ValueError, TypeError):
            names = [value for key, value in message.get_params([], "Content-Disposition") if key == "filename"]
            # The encoded form, filename*, is listed last and is the one to prefer.
            for name in reversed(names):
                return collapse_rfc2231_value(name) if isinstance(name, tuple) else unquote(header_text(name))
        return ""


def header_text(value: str) -> str:
    """Decode a header again: it is read as Latin-1, but servers mostly write UTF-8."""
    with suppress(UnicodeError):
        return value.encode("latin-1").decode()
    return value


def _safe_name(name: str) -> str:
    base = re.split(r"[/\\]", name)[-1]
    base = "".join(char if char.isprintable() and char not in '<>:"|?*' else "_" for char in base)
    base = base.lstrip(". -").rstrip(". ")
    if _WINDOWS_DEVICE.match(base):
        base = f"_{base}"
    if len(base.encode()) > _LONGEST_NAME_BYTES:
        suffix = found[0] if (found := re.search(r"(\.[A-Za-z0-9]{1,8}){1,2}$", base)) else ""
        base = base.encode()[: _LONGEST_NAME_BYTES - len(suffix)].decode(errors="ignore").rstrip(". ") + suffix
    return base
