"""The Internet Archive's Wayback Machine: the availability API, the CDX index and raw snapshots."""

import re
import zlib
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from open_deep_research.browser.archive_dates import parse_date
from open_deep_research.browser.archive_service import (
    ArchiveBusyError,
    ArchiveClient,
    Copy,
    Version,
    is_exclusion,
    json_of,
)
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import FetchError
from open_deep_research.net.client import Response

_NAME = "The Wayback Machine"
# The Archive asks for 80% of its limits: 30 CDX requests and 600 snapshots a minute. Availability's is not known.
_INTERVALS = {"cdx": 2.5, "snapshot": 0.125, "availability": 1.0}
_MOST_DAYS = 20_000
_CAPTURE = re.compile(r"/web/(\d{4,14})(?:[a-z]{2}_)?/(?:(https?):/+)?(.+)", re.IGNORECASE)
_PUBLIC_HOST = re.compile(r"https?://(?:web\.|www\.)?archive\.org(?=/)", re.IGNORECASE)


class Wayback:
    def __init__(self, credentials: Credentials) -> None:
        own = credentials.address("WAYBACK_BASE_URL")
        self._own = own
        self._base = own or "https://web.archive.org"
        self._availability = f"{own or 'https://archive.org'}/wayback/available"

    @property
    def is_own(self) -> bool:
        """Whether the operator has put another archive in place of the public one."""
        return bool(self._own)

    def original_of(self, address: str) -> str | None:
        """Return the page that an address shows a copy of; None if it is not the address of a copy."""
        capture = self._capture(address)
        return capture[1] if capture else None

    def address_of(self, url: str) -> str:
        """Return where the page's latest copy would be."""
        return f"{self._base}/web/{_stamp(datetime.now(UTC))}/{url}"

    def find(self, caller: ArchiveClient, url: str, moment: datetime) -> Version:
        """Return the last good capture up to the moment, or else the first after it."""
        closest = self._closest(caller, url, moment)
        if closest and datetime.fromisoformat(closest.time) <= moment:
            return closest
        # Availability often says nothing of a page that is archived, and its closest capture may be a later one.
        try:
            found = self._index(caller, url, to=_stamp(moment), limit=-1)
        except FetchError:
            if closest:
                return closest
            raise
        if not (found := found or ([closest] if closest else self._index(caller, url, limit=1))):
            raise FetchError(f"{_NAME} has no copy of {url}")
        return found[-1]

    def history(
        self, caller: ArchiveClient, url: str, start: datetime | None, end: datetime
    ) -> tuple[list[Version], str]:
        """List captures, oldest first, from the one that was the latest at `start`; and a caveat."""
        since = {"from": _stamp(start)} if start else {}
        versions = self._index(caller, url, **since, to=_stamp(end), collapse="timestamp:8", limit=_MOST_DAYS)
        earlier = self._index(caller, url, to=_stamp(start), limit=-1) if start else []
        # Collapsing keeps each day's first capture, which would hide a change on the last day.
        latest = self._index(caller, url, to=_stamp(end), limit=-1) if versions else []
        return list(dict.fromkeys([*earlier, *versions, *latest])), ""

    def fetch(self, caller: ArchiveClient, address: str) -> Copy:
        stamp, url = self._capture(address) or ("", address)
        response = self._get(caller, "snapshot", f"{self._base}/web/{stamp}id_/{url}")
        if "Memento-Datetime" not in response.headers and response.status != 200:
            problem = "has no copy" if response.status == 404 else f"failed (HTTP {response.status}) to give its copy"
            raise FetchError(f"{_NAME} {problem} of {url}")
        # It may have redirected to another time, or to where the page itself redirected.
        stamp, url = self._capture(response.url) or (stamp, url)
        with suppress(KeyError, ValueError):
            stamp = _stamp(parsedate_to_datetime(response.headers["Memento-Datetime"]))
        if len(stamp) != 14:
            raise FetchError(f"{_NAME} did not say when its copy of {url} was taken")
        address, time, _ = self._version(stamp, url)
        if response.status != 200:
            raise FetchError(f"When it was archived on {time[:10]}, {url} answered HTTP {response.status}")
        note = f"This is the Wayback Machine's copy of {url}, taken on {time[:10]} at {time[11:16]} UTC."
        body = _unzipped(response, caller.client.limits.max_bytes)
        return Copy(address, url, time, body, response.content_type, response.filename, note)

    def _capture(self, address: str) -> tuple[str, str] | None:
        host = _PUBLIC_HOST.match(address)
        prefix = host[0] if host else self._base
        match = _CAPTURE.fullmatch(address, len(prefix)) if address.startswith(prefix) else None
        return (match[1], f"{(match[2] or 'http').lower()}://{match[3]}") if match else None

    def _version(self, stamp: str, url: str, digest: str = "") -> Version:
        return Version(f"{self._base}/web/{stamp}/{url}", parse_date(stamp).first.isoformat(), digest)

    def _closest(self, caller: ArchiveClient, url: str, moment: datetime) -> Version | None:
        try:
            response = self._get(caller, "availability", self._availability, url=url, timestamp=_stamp(moment))
            closest = json_of(_NAME, response)["archived_snapshots"]["closest"]
            capture = self._capture(closest["url"])
            return self._version(*capture) if capture and str(closest["status"]) == "200" else None
        except ArchiveBusyError:
            raise
        except (FetchError, LookupError, TypeError):
            return None

    def _index(self, caller: ArchiveClient, url: str, **query: Any) -> list[Version]:
        query |= {"url": url, "matchType": "exact", "output": "json", "filter": "statuscode:200"}
        response = self._get(caller, "cdx", f"{self._base}/cdx/search/cdx", fl="timestamp,original,digest", **query)
        if response.status == 200 and not response.body.strip():
            return []
        try:
            header, *rows = json_of(_NAME, response) or [[]]
            entries = [dict(zip(header, row, strict=True)) for row in rows if row]
            return [self._version(entry["timestamp"], entry["original"], entry["digest"]) for entry in entries]
        except (LookupError, TypeError, ValueError):
            raise FetchError(f"{_NAME} gave a list of captures that cannot be read") from None

    def _get(self, caller: ArchiveClient, kind: str, address: str, /, **params: Any) -> Response:
        rate_limit = (f"{self._base} {kind}", 0 if self._own else _INTERVALS[kind])
        # CDX is the second try for availability.
        response = caller.get(_NAME, address, params, rate_limit=rate_limit, retry_failures=kind != "availability")
        if is_exclusion(response):
            raise FetchError(f"This site is excluded from {_NAME.replace('The', 'the')}")
        return response


def _stamp(moment: datetime) -> str:
    return (moment.astimezone(UTC) if moment.tzinfo else moment).strftime("%Y%m%d%H%M%S")


def _unzipped(response: Response, most_bytes: int) -> bytes:
    """Decompress a capture that came compressed with no header that says so."""
    if not response.body.startswith(b"\x1f\x8b") or response.filename.endswith((".gz", ".tgz")):
        return response.body
    try:
        body = zlib.decompressobj(wbits=31).decompress(response.body, most_bytes + 1)
    except zlib.error:
        raise FetchError("The archived copy's compression is damaged") from None
    if len(body) > most_bytes:
        raise FetchError(f"The archived copy is larger than the limit of {most_bytes / 1e6:g} MB")
    return body
