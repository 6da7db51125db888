"""arXiv's searches and listings, through its API at export.arxiv.org."""

import re
from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element

from open_deep_research.browser.archive_dates import parse_date
from open_deep_research.browser.archive_service import ArchiveClient
from open_deep_research.browser.sites.base import Address, Page, link, page, plain
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import FetchError
from open_deep_research.core.text import clip
from open_deep_research.documents.xml_tree import parse_xml, text_of
from open_deep_research.net.response import Response
from open_deep_research.net.services import ARXIV, ARXIV_INTERVAL

_PUBLIC = "https://export.arxiv.org"
_FIELDS = {
    "all": "all",
    "title": "ti",
    "author": "au",
    "abstract": "abs",
    "comments": "co",
    "journal_ref": "jr",
    "report_num": "rn",
    "paper_id": "id",
    "cross_list_category": "cat",
}
_OPERATORS = {"AND": "AND", "OR": "OR", "NOT": "ANDNOT"}
_ORDERS = {"": "relevance", "submitted_date": "lastUpdatedDate", "announced_date_first": "submittedDate"}
_SUBJECTS = {
    "computer_science": "cs",
    "economics": "econ",
    "eess": "eess",
    "mathematics": "math",
    "q_biology": "q-bio",
    "q_finance": "q-fin",
    "statistics": "stat",
}
_PHYSICS = "astro-ph cond-mat gr-qc hep-ex hep-lat hep-ph hep-th math-ph nlin nucl-ex nucl-th physics quant-ph"
_WITH_SUBCATEGORIES = {*_SUBJECTS.values(), "astro-ph", "cond-mat", "nlin", "physics"}
_LISTING = re.compile(r"/list/([\w.-]+)/(?:(new|recent|pastweek|current)|(\d{4})(?:-(0[1-9]|1[0-2]))?)/?", re.ASCII)
_SEARCH = re.compile(r"/search(?:/([\w-]*))?/?", re.ASCII)
_ROWS, _MOST_ROWS = 25, 200


class Arxiv:
    name = "arXiv's API"

    def __init__(self, credentials: Credentials) -> None:
        self._base = credentials.address("ARXIV_BASE_URL", _PUBLIC)

    def read(self, caller: ArchiveClient, address: Address) -> Page | Response | None:
        if address.host not in ("arxiv.org", "www.arxiv.org", "export.arxiv.org"):
            return None
        if address.path == "/api/query":
            return self._get(caller, address.query)
        if listing := _LISTING.fullmatch(address.path):
            terms = f"{_category(listing[1])}{_period_of_listing(listing[3], listing[4])}"
            order = "announced_date_first" if listing[3] else "-announced_date_first"
            return self._papers(caller, address, terms, order, "skip", "show")
        if (search := _SEARCH.fullmatch(address.path)) and (terms := _search_terms(address.query, search[1] or "")):
            return self._papers(caller, address, terms, address.query.get("order", ""), "start", "size")
        return None

    def _papers(self, caller: ArchiveClient, address: Address, terms: str, order: str, skip: str, size: str) -> Page:
        """List papers. `skip` and `size` are the names that the address has for its first row and its length."""
        start = address.number(skip, 0)
        query = {
            "search_query": terms,
            "start": start,
            "max_results": address.number(size, _ROWS, _MOST_ROWS),
            "sortBy": _ORDERS.get(order.lstrip("-"), "relevance"),
            "sortOrder": "ascending" if order and not order.startswith("-") else "descending",
        }
        feed = parse_xml(self._get(caller, query).body)
        total, entries = int(text_of(feed.find("totalResults"))), feed.findall("entry")
        end = start + len(entries)
        if not entries and start < total:
            raise FetchError(f"{self.name} gave an empty page of its {total:,} results: try again")
        return page(
            f"arXiv: {terms}",
            f"Results in all: {total:,}. Dates are those of submission, so counts can differ from the site's own.",
            *(f"{number}. {_paper(entry)}" for number, entry in enumerate(entries, start + 1)),
            link("Next page", address.changed(**{skip: end})) if end < total else "",
        )

    def _get(self, caller: ArchiveClient, query: Mapping[str, Any]) -> Response:
        response = caller.get(
            self.name,
            f"{self._base}/api/query",
            query,
            rate_limit=(ARXIV, ARXIV_INTERVAL) if self._base == _PUBLIC else (self._base, 0.0),
            retry_failures=True,
            headers={"Accept": "application/atom+xml"},
        )
        if b"arxiv.org/api/errors" in response.body:
            reason = text_of(parse_xml(response.body).find("entry/summary"))
            raise FetchError(f"{self.name} refused: {clip(reason, 200)}")
        if response.status != 200:
            raise FetchError(f"{self.name} failed (HTTP {response.status}): try again later")
        return response


def _search_terms(query: Mapping[str, str], archive: str) -> str:
    """Write the simple or the advanced form's fields as a query of the API. Return "" if they ask for nothing."""
    terms = _words(query.get("query", ""), query.get("searchtype", "all"))
    for row in (name.removesuffix("-term") for name in query if re.fullmatch(r"terms-\d+-term", name)):
        if words := _words(query[f"{row}-term"], query.get(f"{row}-field", "all")):
            operator = _OPERATORS.get(query.get(f"{row}-operator", ""), "AND")
            terms = f"({terms} {operator} {words})" if terms else words
    archives = [code for subject, code in _SUBJECTS.items() if query.get(f"classification-{subject}")]
    if query.get("classification-physics"):
        chosen = query.get("classification-physics_archives", "all")
        archives += _PHYSICS.split() if chosen == "all" else [chosen]
    if archive not in ("", "advanced"):
        archives.append(archive)
    terms = " AND ".join(filter(None, [terms, _group([_category(each) for each in archives], "OR")]))
    return terms + _period_of_search(query) if terms else ""


def _words(text: str, field: str) -> str:
    if field not in _FIELDS:
        raise FetchError(f"arXiv's API cannot search by {clip(field, 40)}; it can by {', '.join(_FIELDS)}")
    return _group([f"{_FIELDS[field]}:{word}" for word in re.findall(r'"[^"]+"|\w[\w.*-]*', text)], "AND")


def _group(terms: list[str], operator: str) -> str:
    joined = f" {operator} ".join(terms)
    return f"({joined})" if len(terms) > 1 else joined


def _category(name: str) -> str:
    return f"cat:{name}.*" if name in _WITH_SUBCATEGORIES else f"cat:{name}"


def _period_of_search(query: Mapping[str, str]) -> str:
    kind = query.get("date-filter_by")
    if kind == "specific_year":
        return _period(query.get("date-year", ""), query.get("date-year", ""))
    if kind == "date_range":
        return _period(query.get("date-from_date", "1991"), query.get("date-to_date", "2099"))
    if kind == "past_12":
        raise FetchError("For arXiv's API, give the period as date-filter_by=date_range with date-from_date")
    return ""


def _period_of_listing(year: str | None, month: str | None) -> str:
    if not year:
        return ""
    period = f"{year}-{month}" if month else year
    return _period(period, period)


def _period(first: str, last: str) -> str:
    return f" AND submittedDate:[{parse_date(first).first:%Y%m%d%H%M} TO {parse_date(last).last:%Y%m%d%H%M}]"


def _paper(entry: Element) -> str:
    number = text_of(entry.find("id")).partition("/abs/")[2]
    names = [text_of(name) for name in entry.iterfind("author/name")]
    facts = [
        ", ".join(names) if len(names) <= 10 else f"{', '.join(names[:10])} and {len(names) - 10} more",
        f"Submitted {text_of(entry.find('published'))[:10]}",
        ", ".join(category.get("term", "") for category in entry.iterfind("category")),
        clip(text_of(entry.find("summary")), 200),
    ]
    return f"{link(text_of(entry.find('title')), f'https://arxiv.org/abs/{number}')}. {plain('. '.join(facts))}"
