"""PubMed's E-utilities: one request for the ids, one for their records and one for the abstracts."""

from typing import Any

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import DocumentError, FetchError
from open_deep_research.documents.xml_tree import parse_xml, text_of
from open_deep_research.net.client import Response
from open_deep_research.search.base import Hit, ProviderTraits
from open_deep_research.search.providers.http_provider import HttpProvider
from open_deep_research.search.providers.papers import paper
from open_deep_research.search.providers.replies import failure, list_at, text_at, value_at
from open_deep_research.search.query import keywords_of
from open_deep_research.search.service import wait_turn


class PubMed(HttpProvider):
    name = "pubmed"
    address = "https://eutils.ncbi.nlm.nih.gov"
    api_path = "/entrez/eutils"
    key_variable = "PUBMED_API_KEY"

    @property
    def traits(self) -> ProviderTraits:
        return ProviderTraits(filters_by_year=True, interval=0.11 if self.key else 0.37, takes_budget=True)

    def search(self, query: str, year: int | None, budget: Budget | None = None) -> list[Hit]:
        budget = budget or Budget()
        if not (terms := keywords_of(query)):
            return []
        dates = {} if year is None else {"datetype": "pdat", "mindate": str(year), "maxdate": str(year)}
        found = self._json("esearch", "esearchresult", term=" ".join(terms), retmax="10", sort="relevance", **dates)
        ids = [number for number in list_at(found, "idlist") if isinstance(number, str) and number.isdecimal()]
        if not ids:
            return []
        wait_turn(self.name, self.traits.interval, budget)
        records = self._json("esummary", "result", id=",".join(ids))
        wait_turn(self.name, self.traits.interval, budget)
        abstracts = self._abstracts(ids)
        return [
            _paper(number, value_at(records, number), abstracts.get(number, ""))
            for number in ids
            if text_at(records, number, "title")
        ]

    def _abstracts(self, ids: list[str]) -> dict[str, str]:
        """Fetch the abstracts. A failure gives none, since the hits are worth having without them."""
        try:
            articles = parse_xml(self._call("efetch", id=",".join(ids), retmode="xml")[0].body)
        except (DocumentError, FetchError):
            return {}
        return {
            text_of(citation.find("PMID")): " ".join(map(text_of, citation.iterfind("Article/Abstract/AbstractText")))
            for citation in articles.iter("MedlineCitation")
        }

    def _json(self, utility: str, field: str, **parameters: str) -> Any:
        response, data = self._call(utility, retmode="json", **parameters)
        problem = text_at(data, "error") or text_at(data, field, "ERROR")
        if response.status == 200 and field in data and not problem:
            return data[field]
        if response.status == 400 and "key" in problem.lower():
            raise self.bad_key(response)
        raise failure(response, problem)

    def _call(self, utility: str, **parameters: str) -> tuple[Response, dict[str, Any]]:
        email = self.contact if "@" in self.contact else ""
        common = {"db": "pubmed", "tool": "open-deep-research", "email": email, "api_key": self.key}
        given = {name: value for name, value in (common | parameters).items() if value}
        return self.call("GET", f"/{utility}.fcgi", params=given)


def _paper(number: str, record: Any, abstract: str) -> Hit:
    ids = {text_at(entry, "idtype"): text_at(entry, "value") for entry in list_at(record, "articleids")}
    return paper(
        title=text_at(record, "title"),
        url=f"https://pubmed.ncbi.nlm.nih.gov/{number}/",
        doi=ids.get("doi", ""),
        year=text_at(record, "pubdate"),
        authors=(text_at(author, "name") for author in list_at(record, "authors")),
        venue=text_at(record, "source"),
        abstract=abstract,
        open_url=f"https://pmc.ncbi.nlm.nih.gov/articles/{ids['pmc']}/" if ids.get("pmc") else "",
    )
