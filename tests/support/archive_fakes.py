"""The Wayback Machine and MediaWiki on loopback, with the quirks of the real services."""

import hashlib
import re
from datetime import UTC, datetime
from email.utils import format_datetime
from itertools import groupby
from urllib.parse import urlencode

from open_deep_research.core.rate_limit import RateLimiter
from tests.support.site import Response, Site


def _key(url):
    return re.sub(r"^https?://(www\.)?", "", url).rstrip("/")


def _time(stamp):
    return datetime.strptime(stamp, "%Y%m%d%H%M%S").replace(tzinfo=UTC)


class _Fake(Site):
    """`faults[kind]` is a list of replies that are given, one each, before the true ones."""

    variable = ""

    def __init__(self):
        super().__init__()
        self.pages, self.faults, self.asked = self, {}, []

    def install(self, monkeypatch):
        monkeypatch.setenv(self.variable, self.url)
        # A pause belongs to a port, which a later test may be given.
        monkeypatch.setattr("open_deep_research.browser.archive_service._limiter", RateLimiter())
        monkeypatch.setattr("open_deep_research.browser.archive_service._BACKOFF", 0.001)
        return self

    def get(self, path, default):
        def answer(request):
            kind = self._kind(request)
            self.asked.append(kind)
            return self.faults[kind].pop(0) if self.faults.get(kind) else getattr(self, f"_{kind}")(request)

        return answer


class FakeWayback(_Fake):
    variable = "WAYBACK_BASE_URL"

    def __init__(self):
        super().__init__()
        self.captures = {}
        self.unplayable = set()
        """Stamps that the index lists, but whose snapshot redirects to the nearest other."""

    def capture(self, url, stamp, page):
        """Gives the address at which a person would see it."""
        stamp += "120000" * (len(stamp) == 8)
        self.captures.setdefault(_key(url), {})[stamp] = url, page if isinstance(page, Response) else Response(page)
        return f"{self.url}/web/{stamp}/{url}"

    def _kind(self, request):
        return {"/wayback/available": "availability", "/cdx/search/cdx": "cdx"}.get(request.path, "snapshot")

    def _nearest(self, stamps, stamp):
        wanted = _time(stamp + "00000101000000"[len(stamp) :])
        return min(stamps, key=lambda other: abs(_time(other) - wanted), default=None)

    def _availability(self, request):
        captures = self.captures.get(_key(request.query["url"]), {})
        if not (stamp := self._nearest(captures, request.query["timestamp"])):
            return {"archived_snapshots": {}}
        url, page = captures[stamp]
        link = f"http://web.archive.org/web/{stamp}/{url}"
        closest = {"status": str(page.status), "available": True, "url": link, "timestamp": stamp}
        return {"url": url, "archived_snapshots": {"closest": closest}}

    def _cdx(self, request):
        query = request.query
        rows = [
            {"timestamp": stamp, "original": url, "digest": hashlib.sha1(repr(page.body).encode()).hexdigest()}
            for stamp, (url, page) in sorted(self.captures.get(_key(query["url"]), {}).items())
            if query.get("from", "") <= stamp <= query.get("to", "").ljust(14, "9")
            and query.get("filter") in (None, f"statuscode:{page.status}")
        ]
        if query.get("collapse") == "timestamp:8":
            rows = [next(day) for _, day in groupby(rows, lambda row: row["timestamp"][:8])]
        limit, fields = int(query["limit"]), query["fl"].split(",")
        rows = rows[limit:] if limit < 0 else rows[:limit]
        return [fields, *([row[name] for name in fields] for row in rows)] if rows else []

    def _snapshot(self, request):
        asked, url = re.fullmatch(r"/web/(\d+)id_/(.+)", request.path).groups()
        captures = self.captures.get(_key(url + f"?{urlencode(request.query)}" * bool(request.query)), {})
        if not (stamp := self._nearest(captures.keys() - self.unplayable, asked)):
            return Response("Not archived", 404, headers={"X-Archive-Wayback-Runtime-Error": "NotInArchive"})
        url, page = captures[stamp]
        if stamp != asked:
            return Response(status=302, headers={"Location": f"/web/{stamp}id_/{url}"})
        headers = page.headers | {"Memento-Datetime": format_datetime(_time(stamp), usegmt=True)}
        return Response(page.body, page.status, page.content_type, headers)


class FakeMediaWiki(_Fake):
    variable = "WIKIPEDIA_BASE_URL"

    def __init__(self):
        super().__init__()
        self.revisions, self.redirects, self.most_listed = [], {}, 500

    def edit(self, title, day, html):
        """Call it in order of time. Gives the revision's permanent address."""
        number, sha1 = len(self.revisions) + 1, hashlib.sha1(html.encode()).hexdigest()
        self.revisions.append((title, {"revid": number, "timestamp": f"{day}T08:00:00Z", "sha1": sha1}, html))
        return f"{self.url}/w/index.php?title={title.replace(' ', '_')}&oldid={number}"

    def _kind(self, request):
        assert (request.path, request.query["formatversion"]) == ("/w/api.php", "2")
        return request.query["action"]

    def _parse(self, request):
        title, _, html = self.revisions[int(request.query["oldid"]) - 1]
        return {"parse": {"title": title, "text": f'<div class="mw-parser-output">{html}</div>'}}

    def _query(self, request):
        query = request.query
        if "revids" in query:
            found = [entry for entry in self.revisions if entry[1]["revid"] == int(query["revids"])]
            pages = [{"title": title, "revisions": [revision]} for title, revision, _ in found]
            return {"query": {"pages": pages} if pages else {"badrevids": {query["revids"]: {"missing": True}}}}
        title = self.redirects.get(query["titles"], query["titles"]) if "redirects" in query else query["titles"]
        if not (found := [revision for name, revision, _ in self.revisions if name == title]):
            return {"query": {"pages": [{"title": title, "missing": True}]}}
        if query["rvdir"] == "older":
            found = [each for each in found[::-1] if query.get("rvend", "") <= each["timestamp"] <= query["rvstart"]]
        start = int(query.get("rvcontinue", 0))
        end = start + min(int(query["rvlimit"]), self.most_listed)
        more = {"continue": {"rvcontinue": str(end), "continue": "||"}} if end < len(found) else {}
        return more | {"query": {"pages": [{"title": title} | ({"revisions": found[start:end]} if found else {})]}}
