"""Histories, diffs and special pages of Wikimedia's wikis, through MediaWiki's API."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from selectolax.lexbor import LexborHTMLParser

from open_deep_research.browser.archive_service import ArchiveClient
from open_deep_research.browser.mediawiki_api import MediaWikiApi, own_wiki
from open_deep_research.browser.sites.base import Address, Page, link, minute, page, plain, quoted, table
from open_deep_research.core.errors import FetchError
from open_deep_research.core.settings import Settings
from open_deep_research.core.text import clip
from open_deep_research.net.response import Response
from open_deep_research.net.services import is_wikimedia
from open_deep_research.search.providers.replies import without_markup

# Most other hosts under wikimedia.org are no wikis.
_WIKIS_OF_WIKIMEDIA_ORG = ("commons", "meta", "species", "foundation", "incubator")
_ROWS, _MOST_ROWS = 50, 500


class MediaWiki:
    name = "The wiki's API"

    def __init__(self, settings: Settings) -> None:
        self._own, self._contact = own_wiki(settings.credentials), settings.contact

    def read(self, caller: ArchiveClient, address: Address) -> Page | Response | None:
        host = address.host.replace(".m.", ".")
        if self._own and address.url.startswith(f"{self._own}/"):
            site = api_site = self._own
        elif is_wikimedia(address.url) and _is_wiki(host):
            site = f"https://{host}"
            api_site = self._own if self._own and host.endswith(".wikipedia.org") else site
        else:
            return None
        api = MediaWikiApi(self.name, caller, api_site, self._contact)
        path = address.path.removeprefix(urlsplit(site).path)
        if path == "/w/api.php":
            response = api.get(path, {"format": "json", **address.query})
            # An error comes with status 200, and must not be cached or cited.
            if code := response.headers.get("MediaWiki-API-Error"):
                raise FetchError(f"{self.name} refused ({code}): {clip(response.body.decode(errors='replace'), 300)}")
            return response
        if path.startswith(("/api/rest_v1/", "/w/rest.php/")):
            # A slash in a title must stay encoded.
            return api.get(urlsplit(address.url).path.removeprefix(urlsplit(site).path), address.query)
        if path.startswith("/wiki/"):
            return _Request(api, site, address, path.removeprefix("/wiki/").replace("_", " ")).answer()
        if path == "/w/index.php":
            return _Request(api, site, address, address.query.get("title", "").replace("_", " ")).answer()
        return None


def _is_wiki(host: str) -> bool:
    return not host.endswith("wikimedia.org") or host.removesuffix(".wikimedia.org") in _WIKIS_OF_WIKIMEDIA_ORG


@dataclass(frozen=True)
class _Request:
    """One address on a wiki. Links lead to `site`."""

    api: MediaWikiApi
    site: str
    address: Address
    title: str

    def answer(self) -> Page | None:
        query = self.address.query
        if "search" in query:
            return self._search(query["search"])
        if "diff" in query:
            return self._diff(query.get("oldid", ""), query["diff"])
        if self.title.lower().startswith("special:"):
            return self._special()
        if not self.title:
            return None
        if "pagefrom" in query or "from" in query:
            return self._category()
        routes: dict[str, Callable[[str], Page]] = {
            "history": self._history,
            "raw": self._wikitext,
            "edit": self._wikitext,
        }
        route = routes.get(query.get("action", ""))
        # A page's ordinary view has no route: robots.txt closes some on purpose, such as debates about people.
        return route(self.title) if route else None

    def _special(self) -> Page | None:
        name, _, target = self.title.partition(":")[2].partition("/")
        target = target or self.address.query.get("target", "")
        if name.lower() == "log":
            return self._log(target)
        if name.lower() == "diff" and target:
            old, _, new = target.rpartition("/")
            return self._diff(old, new)
        routes: dict[str, Callable[[str], Page]] = {
            "search": self._search,
            "history": self._history,
            "pagehistory": self._history,
            "contributions": self._contributions,
            "contribs": self._contributions,
            "whatlinkshere": self._links_here,
        }
        route = routes.get(name.lower())
        return route(target) if route and target else None

    def _history(self, title: str) -> Page:
        properties = "ids|timestamp|user|size|comment|flags|tags"
        found, onward = self._by_time("rv", prop="revisions", titles=title, rvprop=properties)
        rows = [
            (*self._revision(each), plain(each.get("user", "(hidden)")), each.get("size", ""), _summary(each))
            for each in _only_page(found, title)["revisions"]
        ]
        header = ("Time (UTC)", "Change", "User", "Bytes", "Summary")
        return page(f"{title}: revision history", self._order(), table(header, rows), onward)

    def _contributions(self, user: str) -> Page:
        properties = "ids|title|timestamp|comment|sizediff|flags|tags"
        found, onward = self._by_time("uc", list="usercontribs", ucuser=user, ucprop=properties)
        rows = [
            (*self._revision(each), self._article(each["title"]), f"{each.get('sizediff', 0):+}", _summary(each))
            for each in found["usercontribs"]
        ]
        header = ("Time (UTC)", "Change", "Page", "Bytes", "Summary")
        return page(f"Contributions of {user}", self._order(), table(header, rows), onward)

    def _log(self, kind: str) -> Page:
        query = self.address.query
        wanted = {"letype": kind or query.get("type"), "leuser": query.get("user"), "letitle": query.get("page")}
        filters = {name: value for name, value in wanted.items() if value}
        found, onward = self._by_time("le", list="logevents", **filters)
        rows = [
            (
                minute(each["timestamp"]),
                *(plain(each.get(key)) for key in ("type", "action", "title", "user", "comment")),
            )
            for each in found["logevents"]
        ]
        header = ("Time (UTC)", "Log", "Action", "Page", "User", "Reason")
        return page(" ".join(["Log", *filters.values()]), self._order(), table(header, rows), onward)

    def _links_here(self, title: str) -> Page:
        options = {"blcontinue": self.address.query.get("offset"), "blnamespace": self.address.query.get("namespace")}
        reply = self.api.ask(action="query", list="backlinks", bltitle=title, bllimit=self._limit, **options)
        rows = [
            (self._article(each["title"]) + (" (redirect)" if each.get("redirect") else ""),)
            for each in reply["query"]["backlinks"]
        ]
        return page(f"Pages that link to {title}", table(["Page"], rows), self._next(reply, "blcontinue"))

    def _category(self) -> Page:
        query = self.address.query
        # The site's own links name the first page to show. Ours carry the API's mark, which is exact.
        start = {"cmstartsortkeyprefix": query.get("pagefrom") or query["from"], "cmcontinue": query.get("offset")}
        reply = self.api.ask(action="query", list="categorymembers", cmtitle=self.title, cmlimit=200, **start)
        rows = [(self._article(each["title"]),) for each in reply["query"]["categorymembers"]]
        return page(self.title, table(["Page"], rows), self._next(reply, "cmcontinue"))

    def _search(self, words: str) -> Page:
        spaces = "|".join(name[2:] for name in self.address.query if re.fullmatch(r"ns\d+", name))
        options = {"sroffset": self.address.number("offset", 0), "srsort": self.address.query.get("sort")}
        limit = self.address.number("limit", 20, _MOST_ROWS)
        reply = self.api.ask(
            action="query", list="search", srsearch=words, srlimit=limit, srnamespace=spaces or None, **options
        )
        found = reply["query"]
        rows = [(self._article(each["title"]), plain(without_markup(each["snippet"]))) for each in found["search"]]
        total = f"Results in all: {found['searchinfo']['totalhits']:,}."
        return page(f"Search for {words}", total, table(("Page", "Text"), rows), self._next(reply, "sroffset"))

    def _diff(self, old: str, new: str) -> Page:
        if new.isdigit() and int(new):
            is_pair = old.isdigit() and int(old)
            ends = {"fromrev": old, "torev": new} if is_pair else {"fromrev": new, "torelative": "prev"}
        elif old.isdigit():
            ends = {"fromrev": old, "torelative": new if new in ("prev", "next") else "cur"}
        else:
            ends = {"fromtitle": self.title, "torelative": "prev"}
        found = self.api.ask(action="compare", prop="diff|ids|title|user|comment|timestamp", **ends)["compare"]
        rows = [
            (
                side.title(),
                self._revision({"revid": found[f"{side}revid"], "timestamp": found.get(f"{side}timestamp")})[0],
                plain(found.get(f"{side}user")),
                plain(found.get(f"{side}comment")),
            )
            for side in ("from", "to")
            if f"{side}revid" in found
        ]
        revisions = table(("Revision", "Time (UTC)", "User", "Summary"), rows)
        changes = _changes(found["body"]) or ["The text is the same."]
        return page(f"{found.get('totitle', self.title)}: difference between revisions", revisions, *changes)

    def _wikitext(self, title: str) -> Page:
        revision = self.address.number("oldid", 0, 10**15)
        which = {"revids": revision} if revision else {"titles": title}
        found = self.api.ask(action="query", prop="revisions", rvprop="content", rvslots="main", **which)["query"]
        return page(f"{title}: wikitext", _only_page(found, title)["revisions"][0]["slots"]["main"]["content"])

    def _by_time(self, prefix: str, **query: Any) -> tuple[dict[str, Any], str]:
        """Ask for a list in order of time. Return it, and the link to its next page."""
        offset = self.address.query.get("offset", "")
        if "|" in offset:
            query[f"{prefix}continue"] = offset
        elif offset:
            query[f"{prefix}start"] = offset + "00000101000000"[len(offset) :] if offset.isdigit() else offset
        query |= {f"{prefix}limit": self._limit, f"{prefix}dir": "newer" if self._is_oldest_first else "older"}
        reply = self.api.ask(action="query", **query)
        return reply["query"], self._next(reply, f"{prefix}continue")

    @property
    def _limit(self) -> int:
        return self.address.number("limit", _ROWS, _MOST_ROWS)

    @property
    def _is_oldest_first(self) -> bool:
        return self.address.query.get("dir") == "prev"

    def _order(self) -> str:
        options = f"In the address, offset=YYYYMMDD starts at a date, and limit={_MOST_ROWS} lists more."
        if self._is_oldest_first:
            return f"Oldest first. {options}"
        return f"Newest first; see also {link('oldest first', self.address.changed(dir='prev', offset=''))}. {options}"

    def _next(self, reply: dict[str, Any], name: str) -> str:
        mark = reply.get("continue", {}).get(name)
        return link("Next page", self.address.changed(offset=mark)) if mark else "This is the end of the list."

    def _revision(self, revision: dict[str, Any]) -> tuple[str, str]:
        index, number = f"{self.site}/w/index.php", int(revision["revid"])
        time = minute(revision["timestamp"]) or number
        return link(time, f"{index}?oldid={number}"), link("diff", f"{index}?diff={number}")

    def _article(self, title: str) -> str:
        return link(title, f"{self.site}/wiki/{quoted(title.replace(' ', '_'))}")


def _only_page(found: dict[str, Any], title: str) -> dict[str, Any]:
    [entry] = found.get("pages") or [{"missing": True}]
    if entry.get("missing") or entry.get("invalid"):
        raise FetchError(f"The wiki has no page called {title}", 404)
    return {"revisions": [], **entry}


def _summary(revision: dict[str, Any]) -> str:
    marks = ["minor"] if revision.get("minor") else []
    marks += revision.get("tags", [])
    return plain(f"{revision.get('comment', '')} ({', '.join(marks)})" if marks else revision.get("comment"))


def _changes(rows: str) -> list[str]:
    """Write the lines that a diff's table rows remove and add, each with the words that differ."""
    changes = []
    for cell in LexborHTMLParser(f"<table>{rows}</table>").css("td"):
        classes = (cell.attributes.get("class") or "").split()
        if {"diff-deletedline", "diff-addedline"} & set(classes) and (text := plain(cell.text())):
            verb = "Added" if "diff-addedline" in classes else "Removed"
            words = " … ".join(plain(each.text()) for each in cell.css("ins, del"))
            changes.append(f"{verb} line: {text}" + (f"\n{verb} words: {words}" if words else ""))
    return changes
