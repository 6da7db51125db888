"""The indexes of all fields of scholarship: OpenAlex, Crossref and Semantic Scholar."""

from typing import Any

from open_deep_research.search.base import Hit, ProviderTraits, QuotaError
from open_deep_research.search.providers.http_provider import HttpProvider
from open_deep_research.search.providers.papers import ARXIV_DOI, paper
from open_deep_research.search.providers.replies import (
    failure,
    list_at,
    text_at,
    value_at,
    window_values,
)
from open_deep_research.search.query import keywords_of, unquoted, without_operators


class OpenAlex(HttpProvider):
    name = "openalex"
    address = "https://api.openalex.org"
    key_variable = "OPENALEX_API_KEY"
    traits = ProviderTraits(filters_by_year=True, max_query_chars=300, interval=0.02)
    _FIELDS = "id,doi,title,publication_year,authorships,primary_location,open_access,abstract_inverted_index"

    def search(self, query: str, year: int | None) -> list[Hit]:
        if not (terms := keywords_of(query)):
            return []
        parameters = {"search": " ".join(terms), "per_page": "10", "select": self._FIELDS}
        if year is not None:
            parameters["filter"] = f"publication_year:{year}"
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        response, data = self.call("GET", "/works", params=parameters, headers=headers)
        if response.status == 200 and "results" in data:
            return [self._paper(work) for work in list_at(data, "results")]
        if response.status in (401, 403) and self.key:
            raise self.bad_key(response)
        spent = window_values(response, "X-RateLimit-Remaining") == [0] or (response.retry_after or 0) > 600
        if response.status == 429 and spent:
            raise QuotaError("today's budget is spent" + ("" if self.key else "; OPENALEX_API_KEY raises it"))
        raise failure(response, data.get("message"))

    @staticmethod
    def _paper(work: Any) -> Hit:
        index = value_at(work, "abstract_inverted_index")
        words = index if isinstance(index, dict) else {}
        places = sorted((place, word) for word in words for place in list_at(words, word) if isinstance(place, int))
        return paper(
            title=text_at(work, "title"),
            url="" if text_at(work, "doi") else text_at(work, "id"),
            doi=text_at(work, "doi"),
            year=value_at(work, "publication_year"),
            authors=(text_at(entry, "author", "display_name") for entry in list_at(work, "authorships")),
            venue=text_at(work, "primary_location", "source", "display_name"),
            abstract=" ".join(word for _, word in places),
            open_url=text_at(work, "open_access", "oa_url"),
        )


class Crossref(HttpProvider):
    name = "crossref"
    address = "https://api.crossref.org"

    @property
    def traits(self) -> ProviderTraits:
        return ProviderTraits(filters_by_year=True, interval=0.34 if "@" in self.contact else 1.0)

    def search(self, query: str, year: int | None) -> list[Hit]:
        if not (words := unquoted(without_operators(query))):
            return []
        fields = "DOI,title,author,issued,container-title,abstract"
        parameters = {"query.bibliographic": words, "rows": "10", "select": fields}
        if "@" in self.contact:
            parameters["mailto"] = self.contact
        if year is not None:
            parameters["filter"] = f"from-pub-date:{year}-01-01,until-pub-date:{year}-12-31"
        response, data = self.call("GET", "/works", params=parameters)
        if response.status != 200 or data.get("status") != "ok":
            raise failure(response, text_at(data, "message", 0, "message"))
        return [
            paper(
                title=text_at(work, "title", 0),
                url="",
                doi=text_at(work, "DOI"),
                year=value_at(work, "issued", "date-parts", 0, 0),
                authors=(
                    f"{text_at(one, 'given')} {text_at(one, 'family')}".strip() for one in list_at(work, "author")
                ),
                venue=text_at(work, "container-title", 0),
                abstract=text_at(work, "abstract"),
                open_url="",
            )
            for work in list_at(data, "message", "items")
        ]


class SemanticScholar(HttpProvider):
    name = "semantic_scholar"
    address = "https://api.semanticscholar.org"
    key_variable = "SEMANTIC_SCHOLAR_API_KEY"
    traits = ProviderTraits(filters_by_year=True, interval=1.0)
    _FIELDS = "title,year,abstract,url,venue,authors,externalIds,openAccessPdf"

    def search(self, query: str, year: int | None) -> list[Hit]:
        # Hyphenated words are said to match nothing.
        if not (words := unquoted(without_operators(query)).replace("-", " ").strip()):
            return []
        parameters = {"query": words, "limit": "10", "fields": self._FIELDS}
        if year is not None:
            parameters["year"] = str(year)
        headers = {"x-api-key": self.key} if self.key else {}
        response, data = self.call("GET", "/graph/v1/paper/search", params=parameters, headers=headers)
        if response.status == 200 and ("data" in data or "total" in data):
            return [self._paper(work) for work in list_at(data, "data")]
        if response.status in (401, 403) and self.key:
            raise self.bad_key(response)
        # Its text for a 429 is a long advertisement for keys.
        raise failure(response, None if response.status == 429 else data.get("error") or data.get("message"))

    @staticmethod
    def _paper(work: Any) -> Hit:
        preprint = text_at(work, "externalIds", "ArXiv")
        doi = text_at(work, "externalIds", "DOI") or (preprint and ARXIV_DOI + preprint)
        return paper(
            title=text_at(work, "title"),
            url="" if doi else text_at(work, "url"),
            doi=doi,
            year=value_at(work, "year"),
            authors=(text_at(author, "name") for author in list_at(work, "authors")),
            venue=text_at(work, "venue"),
            abstract=text_at(work, "abstract"),
            open_url=text_at(work, "openAccessPdf", "url") or (preprint and f"https://arxiv.org/pdf/{preprint}"),
        )
