"""arXiv's API, which answers in Atom."""

import re
from xml.etree.ElementTree import Element

from open_deep_research.core.errors import DocumentError
from open_deep_research.documents.xml_tree import attribute, parse_xml, text_of
from open_deep_research.net.services import ARXIV, ARXIV_INTERVAL
from open_deep_research.search.base import Hit, ProviderTraits, RateLimitError
from open_deep_research.search.providers.http_provider import HttpProvider
from open_deep_research.search.providers.papers import ARXIV_DOI, paper
from open_deep_research.search.providers.replies import failure
from open_deep_research.search.query import keywords_of


class Arxiv(HttpProvider):
    name = ARXIV
    address = "https://export.arxiv.org"
    traits = ProviderTraits(filters_by_year=True, interval=ARXIV_INTERVAL)

    def search(self, query: str, year: int | None) -> list[Hit]:
        if not (terms := [f"all:{term}" for term in keywords_of(query)]):
            return []
        if year is not None:
            terms.append(f"submittedDate:[{year}01010000 TO {year}12312359]")
        parameters = {"search_query": " AND ".join(terms), "max_results": 10, "sortBy": "relevance"}
        response, _ = self.call("GET", "/api/query", params=parameters, headers={"Accept": "application/atom+xml"})
        if response.status in (406, 503):
            raise RateLimitError(f"too many requests (HTTP {response.status})", response.retry_after)
        try:
            feed = parse_xml(response.body)
        except DocumentError:
            raise failure(response) from None
        errors = [entry for entry in feed.iterfind("entry") if "/api/errors" in text_of(entry.find("id"))]
        if response.status != 200 or feed.tag != "feed" or errors:
            raise failure(response, text_of(errors[0].find("summary")) if errors else None)
        return [_paper(entry) for entry in feed.iterfind("entry") if "/abs/" in text_of(entry.find("id"))]


def _paper(entry: Element) -> Hit:
    number = re.sub(r"v\d+$", "", text_of(entry.find("id")).partition("/abs/")[2])
    return paper(
        title=text_of(entry.find("title")),
        url=f"https://arxiv.org/abs/{number}",
        doi=text_of(entry.find("doi")) or ARXIV_DOI + number,
        year=text_of(entry.find("published")),
        authors=map(text_of, entry.iterfind("author/name")),
        venue="arXiv",
        abstract=text_of(entry.find("summary")),
        open_url=attribute(entry, "link[@title='pdf']", "href") or f"https://arxiv.org/pdf/{number}",
    )
