"""Folders, commits, tags, issue lists and raw files of public repositories, through GitHub's REST API."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from open_deep_research.browser.archive_service import ArchiveClient, json_of
from open_deep_research.browser.sites.base import Address, Page, link, minute, page, plain, quoted, table
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import FetchError
from open_deep_research.core.secrets import redact
from open_deep_research.core.text import clip
from open_deep_research.net.response import Response

_NAME = "GitHub's API"
_SITE = "https://github.com"
_PATH = re.compile(r"/([\w-]+/[\w.-]+)/([a-z]+)(?:/(.*?))?/?", re.ASCII)
_LAST_PAGE = re.compile(r'[?&]page=(\d+)[^>]*>; rel="last"')
_SORT = re.compile(r"(?<!\S)sort:(\S+?)(?:-(asc|desc))?(?!\S)")
_KIND = re.compile(r"\b(?:is|type):(?:issue|pr|pull-request)\b")
# As on the site, so that a link to a later page shows the same rows there.
_COMMITS_A_PAGE, _RESULTS_A_PAGE = 35, 25
_MOST_RESULTS = _MOST_FILES = 1000
_MOST_STEPS_IN_A_REF = 3


class GitHub:
    name = _NAME

    def __init__(self, credentials: Credentials) -> None:
        self._base = credentials.address("GITHUB_BASE_URL", "https://api.github.com")
        self._token = credentials.get("GITHUB_TOKEN")
        self._public: set[str] = set()

    def read(self, caller: ArchiveClient, address: Address) -> Page | Response | None:
        if address.host not in ("github.com", "www.github.com"):
            return None
        # Searches go without the token, which would let them find private repositories.
        api = _Api(caller, self._base)
        if address.path == "/search":
            return _search_site(api, address)
        if not (match := _PATH.fullmatch(address.path)):
            return None
        name, kind, rest = match[1], match[2], match[3] or ""
        if kind == "raw" and rest:
            raw = f"{urlsplit(address.url).scheme}://raw.githubusercontent.com/{name}/{quoted(rest)}"
            return caller.client.fetch(raw, caller.budget)
        if kind in ("issues", "pulls") and rest in ("", "search"):
            words = f"repo:{name} {address.query.get('q', 'is:open')}"
            return _search_issues(api, address, words, "pr" if kind == "pulls" else "issue")
        route = _ROUTES.get(kind)
        if not route or (rest and kind in ("releases", "contributors")):
            return None
        return route(_Repository(self._for_repository(api, name), name, address), rest)

    def _for_repository(self, api: "_Api", name: str) -> "_Api":
        """Add the token, once the repository is known to be public: a page could steer the model to a private one."""
        api = replace(api, base=f"{api.base}/repos/{name}", token=self._token)
        if self._token and name not in self._public:
            if api.get("")[0]["private"]:
                raise _not_found()
            self._public.add(name)
        return api


@dataclass(frozen=True)
class _Api:
    caller: ArchiveClient
    base: str
    token: str = ""

    def get(self, path: str, /, **query: Any) -> tuple[Any, str]:
        """Return the JSON reply and its Link header, or raise FetchError."""
        headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        response = self.caller.get(
            _NAME, self.base + path, query, rate_limit=(_NAME, 0.0), retry_failures=True, headers=headers
        )
        if response.status != 200:
            raise self._failure(response)
        return json_of(_NAME, response), response.headers.get("Link", "")

    def _failure(self, response: Response) -> FetchError:
        if response.status == 404:
            return _not_found()
        if response.status == 401 and self.token:
            return FetchError(f"{_NAME} refused the token (HTTP 401): renew GITHUB_TOKEN or unset it")
        if response.headers.get("X-RateLimit-Remaining") == "0":
            remedy = "try again later" if self.token else "set GITHUB_TOKEN to raise it, or try again later"
            if response.headers.get("X-RateLimit-Resource") == "search":
                remedy = "try again in a minute"
            return FetchError(f"The rate limit of {_NAME} is used up: {remedy}")
        said = []
        with suppress(ValueError, LookupError, TypeError):
            body = json.loads(response.body)
            said.append(body["message"])
            said.append(body["errors"][0]["message"])
        return FetchError(redact(f"{_NAME} failed (HTTP {response.status}). {clip(': '.join(said), 300)}".strip()))


def _not_found() -> FetchError:
    return FetchError("GitHub has no such public repository, branch or path", 404)


@dataclass(frozen=True)
class _Repository:
    """Each route takes what follows its name in the address."""

    api: _Api
    name: str
    address: Address

    def tree(self, rest: str) -> Page:
        ref, path, (entries, _) = self._at_ref(
            rest, lambda ref, path: self.api.get(f"/contents/{quoted(path)}".rstrip("/"), ref=ref or None)
        )
        ref, rows = ref or "HEAD", []
        for entry in entries if isinstance(entries, list) else [entries]:
            url = self._url(f"{'tree' if entry['type'] == 'dir' else 'raw'}/{ref}/{entry['path']}")
            rows.append((link(entry["name"], url), plain(entry["type"]), entry["size"] or ""))
        history = link("Commits", self._url(f"commits/{ref}/{path}"))
        caveat = f"The API lists only the first {_MOST_FILES:,} entries." if len(rows) >= _MOST_FILES else ""
        return page(f"{self.name}/{path} at {ref}", history, table(("Name", "Type", "Bytes"), rows), caveat)

    def commits(self, rest: str) -> Page:
        query = self.address.query
        # The site counts from a commit: "after=SHA 34" is the second page.
        after = re.fullmatch(r"([0-9a-f]{7,64}) ([0-9]{1,9})", query.get("after", ""))
        number = (int(after[2]) + 1) // _COMMITS_A_PAGE + 1 if after else 1
        options = {"author": query.get("author"), "per_page": _COMMITS_A_PAGE, "page": number}
        for name, time in (("since", "T00:00:00Z"), ("until", "T23:59:59Z")):
            if day := query.get(name):
                options[name] = day if "T" in day else day + time
        ref, path, (commits, links) = self._at_ref(
            rest,
            lambda ref, path: self.api.get("/commits", sha=ref or None, path=path or query.get("path"), **options),
        )
        onward = []
        if commits and (last := _LAST_PAGE.search(links)):
            head = after[1] if after else commits[0]["sha"]
            for label, skipped in (("Next page", number), ("Last page (oldest)", int(last[1]) - 1)):
                onward.append(link(label, self.address.changed(after=f"{head} {skipped * _COMMITS_A_PAGE - 1}")))
        options_text = "Newest first. In the address, since=YYYY-MM-DD, until=YYYY-MM-DD and author=NAME filter them."
        title = f"Commits of {self.name}/{path} at {ref or 'HEAD'}"
        return page(title, options_text, self._commit_table(commits), " ".join(onward))

    def compare(self, rest: str) -> Page:
        found, _ = self.api.get(f"/compare/{quoted(rest if '...' in rest else f'HEAD...{rest}')}")
        total = f"Commits in all: {found['total_commits']:,}. Listed: {len(found['commits'])}."
        rows = [(plain(f["filename"]), plain(f["status"]), f["additions"], f["deletions"]) for f in found["files"]]
        files = table(("File", "Status", "Lines added", "Lines removed"), rows)
        return page(f"{self.name}: {rest}", total, self._commit_table(found["commits"]), files)

    def tags(self, _: str) -> Page:
        return self._list("tags", ("Tag", "Commit"), self._ref_row, link("Releases", self._url("releases")))

    def branches(self, _: str) -> Page:
        return self._list("branches", ("Branch", "Commit"), self._ref_row)

    def releases(self, _: str) -> Page:
        def row(each: dict[str, Any]) -> tuple[str, ...] | None:
            if each["draft"]:
                return None
            tag = link(each["tag_name"], each["html_url"])
            return tag, plain(each["name"]), minute(each["published_at"]), plain(clip(each["body"] or "", 200))

        return self._list("releases", ("Tag", "Name", "Published (UTC)", "Notes"), row)

    def contributors(self, _: str) -> Page:
        return self._list("contributors", ("User", "Commits"), lambda e: (plain(e["login"]), e["contributions"]))

    def _list(self, kind: str, header: tuple[str, ...], row: Callable[[Any], Any], preface: str = "") -> Page:
        number = self.address.number("page", 1)
        entries, links = self.api.get(f"/{kind}", per_page=100, page=number)
        onward = link("Next page", self.address.changed(page=number + 1)) if 'rel="next"' in links else ""
        return page(f"{kind.title()} of {self.name}", preface, table(header, filter(None, map(row, entries))), onward)

    def _ref_row(self, entry: dict[str, Any]) -> tuple[str, str]:
        return link(entry["name"], self._url(f"tree/{entry['name']}")), self._commit_link(entry["commit"]["sha"])

    def _commit_table(self, commits: list[dict[str, Any]]) -> str:
        rows = []
        for each in commits:
            commit, login = each["commit"], (each["author"] or {}).get("login")
            author = plain(commit["author"]["name"] + (f" ({login})" if login else ""))
            subject = plain(commit["message"].partition("\n")[0])
            rows.append((self._commit_link(each["sha"]), minute(commit["committer"]["date"]), author, subject))
        return table(("Commit", "Committed (UTC)", "Author", "Subject"), rows)

    def _commit_link(self, sha: str) -> str:
        return link(sha[:7], self._url(f"commit/{sha[:12]}"))

    def _url(self, path: str) -> str:
        return f"{_SITE}/{self.name}/{quoted(path)}"

    def _at_ref(self, rest: str, ask: Callable[[str, str], tuple[Any, str]]) -> tuple[str, str, tuple[Any, str]]:
        """Split into ref and path, and ask for them. A branch's name may hold slashes, so each split is tried."""
        steps = rest.split("/")
        for length in range(1, min(len(steps), _MOST_STEPS_IN_A_REF) + 1):
            ref, path = "/".join(steps[:length]), "/".join(steps[length:])
            try:
                return ref, path, ask(ref, path)
            except FetchError as error:
                if error.status != 404:
                    raise
        raise _not_found()


_ROUTES: dict[str, Callable[[_Repository, str], Page]] = {
    "tree": _Repository.tree,
    "commits": _Repository.commits,
    "compare": _Repository.compare,
    "tags": _Repository.tags,
    "branches": _Repository.branches,
    "releases": _Repository.releases,
    "contributors": _Repository.contributors,
}


def _search_site(api: _Api, address: Address) -> Page | None:
    words, kind = address.query.get("q"), address.query.get("type", "repositories").lower()
    if words and kind in ("issues", "pullrequests"):
        return _search_issues(api, address, words, "issue" if kind == "issues" else "pr")
    if not words or kind != "repositories":
        return None
    order = {"sort": address.query.get("s"), "order": address.query.get("o")}
    items, total, onward = _search(api, address, "repositories", q=words, **order)
    rows = [(link(e["full_name"], e["html_url"]), e["stargazers_count"], plain(e["description"])) for e in items]
    return page(f"Repositories: {words}", total, table(("Repository", "Stars", "About"), rows), onward)


def _search_issues(api: _Api, address: Address, words: str, kind: str) -> Page:
    if not _KIND.search(words):
        words += f" is:{kind}"
    sort = _SORT.search(words)
    order = {"sort": sort[1], "order": sort[2] or "desc"} if sort else {"sort": "created", "order": "desc"}
    items, total, onward = _search(api, address, "issues", q=" ".join(_SORT.sub("", words).split()), **order)
    rows = [
        (
            link(f"#{each['number']}", each["html_url"]),
            plain(each["title"]),
            "merged" if each.get("pull_request", {}).get("merged_at") else plain(each["state"]),
            plain((each["user"] or {}).get("login")),
            minute(each["created_at"]),
            minute(each["closed_at"]),
            plain(", ".join(label["name"] for label in each["labels"])),
        )
        for each in items
    ]
    header = ("Number", "Title", "State", "Author", "Opened (UTC)", "Closed (UTC)", "Labels")
    return page(f"Issues and pull requests: {words}", total, table(header, rows), onward)


def _search(api: _Api, address: Address, kind: str, **query: Any) -> tuple[list[Any], str, str]:
    """Return one page of results, a sentence with their number, and the link to the next page."""
    counter = "p" if address.path == "/search" else "page"
    number = address.number(counter, 1)
    found, links = api.get(f"/search/{kind}", per_page=_RESULTS_A_PAGE, page=number, **query)
    total = f"Results in all: {found['total_count']:,}."
    if found["total_count"] > _MOST_RESULTS:
        total += f" Only the first {_MOST_RESULTS:,} can be listed."
    if found.get("incomplete_results"):
        total += " The search timed out, so some are missing."
    onward = link("Next page", address.changed(**{counter: number + 1})) if 'rel="next"' in links else ""
    return found["items"], total, onward
