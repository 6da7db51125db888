"""Wikipedia's own history, which has every revision where an archive has a few."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from html import escape
from typing import Any, NamedTuple
from urllib.parse import parse_qs, quote, unquote, urlsplit

from open_deep_research.browser.archive_dates import parse_date
from open_deep_research.browser.archive_service import ArchiveClient, Copy, Version
from open_deep_research.browser.mediawiki_api import MediaWikiApi, own_wiki
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import FetchError

_NAME = "Wikipedia"
_HOST = re.compile(r"(?!www\.|m\.)([a-z-]+)(?:\.m)?\.wikipedia\.org")
_MOST_LISTS = 6
_LIST_SIZE = 500


class UnknownArticleError(FetchError):
    """There is no such article today. It may have been deleted, so an archive may still have it."""


class _Article(NamedTuple):
    site: str
    title: str
    revision: str = ""

    @property
    def url(self) -> str:
        return f"{self.site}/wiki/{self._quoted}"

    def version(self, revision: dict[str, Any]) -> Version:
        address = f"{self.site}/w/index.php?title={self._quoted}&oldid={int(revision['revid'])}"
        return Version(address, parse_date(revision["timestamp"]).first.isoformat(), revision.get("sha1", ""))

    @property
    def _quoted(self) -> str:
        return quote(self.title.replace(" ", "_"), safe="/:,()")


class WikipediaHistory:
    def __init__(self, credentials: Credentials, contact: str) -> None:
        self._own, self._contact = own_wiki(credentials), contact
        self._listed: dict[str, tuple[_Article, Version]] = {}
        """Saves asking again for the date of a revision that has been listed."""

    def keeps(self, url: str) -> bool:
        return self._article(url) is not None

    def original_of(self, address: str) -> str | None:
        """Return the article that an address shows a revision of, or None if it names no revision."""
        article = self._article(address)
        return article.url if article and article.revision else None

    def find(self, caller: ArchiveClient, url: str, moment: datetime) -> Version:
        """Return the revision that was in force at the moment, or else the first."""
        found, _ = self._revisions(caller, url, rvlimit=1, rvdir="older", rvstart=_stamp(moment))
        if not (found := found or self._revisions(caller, url, rvlimit=1, rvdir="newer")[0]):
            raise UnknownArticleError(f"{_NAME} has no revision of {url}")
        return found[0]

    def history(
        self, caller: ArchiveClient, url: str, start: datetime | None, end: datetime
    ) -> tuple[list[Version], str]:
        """List revisions, oldest first, from the one that was in force at `start`; and a caveat."""
        query = {"rvlimit": _LIST_SIZE, "rvdir": "older", "rvstart": _stamp(end)}
        query |= {"rvend": _stamp(start)} if start else {}
        versions: list[Version] = []
        more: dict[str, Any] = {}
        for _ in range(_MOST_LISTS):
            found, more = self._revisions(caller, url, **query | more)
            versions += found
            if not more:
                break
        caveat = f"Only the last {len(versions):,} revisions were listed: ask for a shorter period." if more else ""
        if start:
            versions += self._revisions(caller, url, rvlimit=1, rvdir="older", rvstart=_stamp(start))[0]
        return list(dict.fromkeys(versions))[::-1], caveat

    def fetch(self, caller: ArchiveClient, address: str) -> Copy:
        asked = self._article(address)
        assert asked is not None
        if (key := f"{asked.site} {asked.revision}") not in self._listed:
            self._query(caller, asked, revids=asked.revision)
        with _expecting_its_format():
            article, version = self._listed[key]
            text = self._ask(caller, article, action="parse", oldid=asked.revision, prop="text")["parse"]["text"]
        title, time = escape(article.title), version.time
        body = f"<!doctype html><title>{title}</title><main><h1>{title}</h1>{text}</main>".encode(errors="replace")
        note = (
            f"This is the revision of {article.url} that was saved on {time[:10]} at {time[11:16]} UTC. "
            "What templates add to it is as of today."
        )
        return Copy(version.address, article.url, time, body, "text/html; charset=utf-8", "", note, article.title)

    def _article(self, url: str) -> _Article | None:
        parts = urlsplit(url)
        if language := _HOST.fullmatch(parts.hostname or ""):
            site, path = self._own or f"https://{language[1]}.wikipedia.org", parts.path
        elif self._own and url.startswith(f"{self._own}/"):
            site, path = self._own, parts.path.removeprefix(urlsplit(self._own).path)
        else:
            return None
        query = {name: values[0] for name, values in parse_qs(parts.query).items()}
        if query.get("action", "view") != "view" or "diff" in query:
            return None
        if not path.startswith("/wiki/") and path != "/w/index.php":
            return None
        title = unquote(path.removeprefix("/wiki/")) if path.startswith("/wiki/") else query.get("title", "")
        revision = str(int(query["oldid"])) if re.fullmatch(r"[0-9]{1,15}", query.get("oldid", "")) else ""
        return _Article(site, title, revision) if (title or revision) and "|" not in title else None

    def _revisions(self, caller: ArchiveClient, url: str, **query: Any) -> tuple[list[Version], dict[str, Any]]:
        article = self._article(url)
        assert article is not None
        return self._query(caller, article, titles=article.title.replace("_", " "), redirects=1, **query)

    def _query(self, caller: ArchiveClient, article: _Article, **query: Any) -> tuple[list[Version], dict[str, Any]]:
        """Return revisions, and the parameters that ask for more."""
        with _expecting_its_format():
            reply = self._ask(caller, article, action="query", prop="revisions", rvprop="ids|timestamp|sha1", **query)
            [page] = reply["query"].get("pages") or [{"missing": True}]
            if any(page.get(flag) for flag in ("missing", "invalid", "special")):
                raise UnknownArticleError(f"{_NAME} has no {f'revision {r}' if (r := article.revision) else 'article'}")
            article = article._replace(title=page["title"])
            listed = {f"{article.site} {each['revid']}": article.version(each) for each in page.get("revisions", [])}
            self._listed.update({key: (article, version) for key, version in listed.items()})
            return list(listed.values()), dict(reply.get("continue", {}))

    def _ask(self, caller: ArchiveClient, article: _Article, **query: Any) -> Any:
        return MediaWikiApi(_NAME, caller, article.site, self._contact).ask(**query)


@contextmanager
def _expecting_its_format() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError):
        raise FetchError(f"{_NAME} gave a reply that cannot be read") from None


def _stamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")
