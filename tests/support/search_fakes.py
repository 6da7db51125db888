"""Search services on a loopback `Site`, with each one's own replies to trouble, and a stand-in for ddgs.

serper = FakeSerper(site, [Hit(url, "Voles")])   # or a function from the query to hits
serper.install(monkeypatch)                      # or give `serper.environment` to a child process
serper.script = ["slow_down", "down"]            # the next replies; after them, `serper.state`
"""

from xml.sax.saxutils import escape

import ddgs
from ddgs.exceptions import DDGSException, TimeoutException

from open_deep_research.search.base import Hit
from tests.support.site import Response

VOLES = Hit("https://a.example/voles", "Voles", "Small rodents.")


class _Fake:
    def __init__(self, hits):
        self.hits, self.queries = hits, []
        self.state, self.script = "ok", []

    def _next(self, query):
        self.queries.append(query)
        state = self.script.pop(0) if self.script else self.state
        return state, self.hits(query) if callable(self.hits) else self.hits


class _FakeService(_Fake):
    """A state is "ok", "down", "dropped", a key of `troubles()`, or a `Response`."""

    path = "/search"

    def __init__(self, site, hits=(VOLES,)):
        super().__init__(hits)
        self.key, self.requests = f"dummy-{self.name}/key+0123", []
        self.url = f"{site.url}/{self.name}"
        site.add(f"/{self.name}{self.path}", self._serve)

    @property
    def environment(self):
        return {f"{self.name.upper()}_API_KEY": self.key, f"{self.name.upper()}_BASE_URL": self.url}

    def install(self, monkeypatch):
        for name, value in self.environment.items():
            monkeypatch.setenv(name, value)
        return self

    def _serve(self, request):
        self.requests.append(request)
        query, accepted = self.read(request)
        state, hits = self._next(query)
        if not accepted:
            state = "bad_key"
        if state == "ok":
            return self.reply(query, hits)
        common = {"down": Response("<h1>Bad gateway</h1>", 502), "dropped": Response(None)}
        return state if isinstance(state, Response) else (common | self.troubles())[state]


def _google_items(hits):
    return [
        {"position": position, "title": hit.title, "link": hit.url, "snippet": hit.snippet}
        | ({"date": hit.date} if hit.date else {})
        for position, hit in enumerate(hits, 1)
    ]


class FakeSerpApi(_FakeService):
    name = "serpapi"

    def read(self, request):
        assert (request.method, request.query["engine"]) == ("GET", "google")
        return request.query["q"], request.query.get("api_key") == self.key

    def reply(self, query, hits):
        empty = {"error": "Google hasn't returned any results for this query."}
        return {"search_metadata": {"status": "Success"}} | (
            {"organic_results": _google_items(hits)} if hits else empty
        )

    def troubles(self):
        return {
            "bad_key": Response({"error": "Invalid API key."}, 401),
            "quota": Response({"error": "Your account has run out of searches."}, 429),
            "slow_down": Response({"error": "Hourly throughput limit exceeded."}, 429),
        }


class FakeSerper(_FakeService):
    name = "serper"

    def read(self, request):
        assert request.method == "POST"
        return request.json()["q"], request.headers.get("x-api-key") == self.key

    def reply(self, query, hits):
        return {"searchParameters": {"q": query}, "organic": _google_items(hits), "credits": 1}

    def troubles(self):
        cases = {
            "bad_key": (403, "Unauthorized."),
            "quota": (400, "Not enough credits"),
            "pattern": (400, "Query pattern not allowed for free accounts"),
            "slow_down": (429, "Too many requests"),
        }
        return {name: Response({"message": text, "statusCode": code}, code) for name, (code, text) in cases.items()}


class FakeSearxng(_FakeService):
    name = "searxng"

    @property
    def environment(self):
        return {"SEARXNG_URL": self.url}

    def read(self, request):
        return request.query["q"], request.query.get("format") == "json"

    def reply(self, query, hits):
        results = [
            {"url": hit.url, "title": hit.title, "content": hit.snippet, "publishedDate": hit.date or None}
            for hit in hits
        ]
        return {"query": query, "results": results, "answers": [], "unresponsive_engines": []}

    def troubles(self):
        return {
            "bad_key": Response("<h1>Forbidden</h1>", 403),
            "slow_down": Response("Too Many Requests", 429, "text/plain"),
            "engines_down": Response({"results": [], "unresponsive_engines": [["google", "timeout"]]}),
        }


class FakeBrave(_FakeService):
    name, path = "brave", "/res/v1/web/search"

    def read(self, request):
        assert request.headers["accept"] == "application/json"
        return request.query["q"], request.headers.get("x-subscription-token") == self.key

    def reply(self, query, hits):
        results = [{"title": h.title, "url": h.url, "description": f"<strong>{h.snippet}</strong>"} for h in hits]
        body = {"type": "search", "query": {"original": query}} | ({"web": {"results": results}} if hits else {})
        return Response(body, headers={"X-RateLimit-Limit": "50, 0", "X-RateLimit-Remaining": "49, 0"})

    def troubles(self):
        def error(status, code, limit="1, 2000", left="0, 1500"):
            body = {"type": "ErrorResponse", "error": {"status": status, "code": code, "detail": "No."}}
            return Response(body, status, headers={"X-RateLimit-Limit": limit, "X-RateLimit-Remaining": left})

        return {
            "bad_key": error(422, "SUBSCRIPTION_TOKEN_INVALID"),
            "bad_parameter": error(422, "VALIDATION"),
            "quota": error(429, "RATE_LIMITED", left="1, 0"),
            "slow_down": error(429, "RATE_LIMITED"),
            "slow_down_unlimited": error(429, "RATE_LIMITED", "50, 0", "0, 0"),
        }


class FakeTavily(_FakeService):
    name = "tavily"

    def read(self, request):
        assert request.method == "POST"
        return request.json()["query"], request.headers.get("authorization") == f"Bearer {self.key}"

    def reply(self, query, hits):
        return {"query": query, "results": [{"title": h.title, "url": h.url, "content": h.snippet} for h in hits]}

    def troubles(self):
        cases = {"bad_key": 401, "quota": 432, "spending_cap": 433, "slow_down": 429}
        return {name: Response({"detail": {"error": "No."}}, status) for name, status in cases.items()}


class FakeFirecrawl(FakeTavily):
    name, path = "firecrawl", "/v2/search"

    def reply(self, query, hits):
        web = [{"url": hit.url, "title": hit.title, "description": hit.snippet} for hit in hits]
        return {"success": True, "data": {"web": web} if web else {}, "creditsUsed": 2}

    def troubles(self):
        cases = {"bad_key": 401, "quota": 402, "slow_down": 429, "failed": 200}
        return {name: Response({"success": False, "error": "No."}, status) for name, status in cases.items()}


class FakeWikipedia(_FakeService):
    """Gives titles, from which the provider makes addresses."""

    name, path = "wikipedia", "/w/api.php"

    def read(self, request):
        assert (request.query["list"], request.query["format"]) == ("search", "json")
        assert request.headers["user-agent"].startswith("OpenDeepResearch")
        return request.query["srsearch"], True

    def reply(self, query, hits):
        items = [{"title": h.title, "snippet": f'<span class="searchmatch">{escape(h.snippet)}</span>'} for h in hits]
        return {"query": {"searchinfo": {"totalhits": len(hits)}, "search": items}}

    def troubles(self):
        return {
            "slow_down": Response("Too many requests", 429),
            "busy": Response({"error": {"code": "cirrussearch-too-busy-error", "info": "Busy."}}),
            "failed": Response({"error": {"code": "cirrussearch-query-too-long", "info": "Too long."}}),
        }


PAPER = Hit("", "Burrows of the field vole", "Voles dig.", "2020", "10.1234/Vole", "https://free.example/vole.pdf")


class _FakeIndex(_FakeService):
    """A hit's snippet is the paper's abstract."""

    def __init__(self, site, hits=(PAPER,)):
        super().__init__(site, hits)


class FakeArxiv(_FakeIndex):
    name, path = "arxiv", "/api/query"

    def read(self, request):
        assert "atom" in request.headers["accept"]
        return request.query["search_query"], True

    def reply(self, query, hits):
        return self._feed(
            f"<entry><id>http://arxiv.org/abs/2001.{number:05}v2</id><title>{escape(hit.title)}</title>"
            f"<summary>{escape(hit.snippet)}</summary><published>{hit.date}-01-01T00:00:00Z</published>"
            f'<author><name>A. Brook</name></author><link href="{hit.open_url}" title="pdf"/>'
            f"{f'<arxiv:doi>{hit.doi}</arxiv:doi>' * bool(hit.doi)}</entry>"
            for number, hit in enumerate(hits)
        )

    def _feed(self, entries, status=200):
        spaces = 'xmlns="http://www.w3.org/2005/Atom" xmlns:arxiv="http://arxiv.org/schemas/atom"'
        return Response(f"<feed {spaces}>{''.join(entries)}</feed>", status, "application/atom+xml")

    def troubles(self):
        error = "<entry><id>http://arxiv.org/api/errors#id</id><title>Error</title><summary>Bad id</summary></entry>"
        slow = {"slow_down": 429, "unavailable": 503, "not_acceptable": 406}
        return {name: Response("Rate exceeded.", code) for name, code in slow.items()} | {
            "failed": self._feed([error], 400)
        }


class FakeOpenAlex(_FakeIndex):
    name, path = "openalex", "/works"

    def read(self, request):
        assert not set("*?") & set(request.query["search"])
        return request.query["search"], request.headers.get("authorization") in (None, f"Bearer {self.key}")

    def reply(self, query, hits):
        results = [
            {
                "id": f"https://openalex.org/W{number}",
                "doi": f"https://doi.org/{hit.doi}" if hit.doi else None,
                "title": hit.title,
                "publication_year": int(hit.date),
                "authorships": [{"author": {"display_name": "A. Brook"}}],
                "primary_location": {"source": None},
                "open_access": {"oa_url": hit.open_url or None},
                "abstract_inverted_index": {w: [at] for at, w in reversed([*enumerate(hit.snippet.split())])} or None,
            }
            for number, hit in enumerate(hits)
        ]
        return {"meta": {"count": len(hits)}, "results": results}

    def troubles(self):
        body = {"error": "No", "message": "No."}
        return {
            "bad_key": Response(body, 403),
            "quota": Response(body, 429, headers={"X-RateLimit-Remaining": "0", "Retry-After": "49210"}),
            "slow_down": Response(body, 429, headers={"X-RateLimit-Remaining": "900"}),
        }


class FakeCrossref(_FakeIndex):
    name, path = "crossref", "/works"

    def read(self, request):
        return request.query["query.bibliographic"], True

    def reply(self, query, hits):
        items = [
            {
                "DOI": hit.doi,
                "title": [hit.title],
                "author": [{"given": "A.", "family": "Brook"}],
                "issued": {"date-parts": [[int(hit.date), 3]]},
                "abstract": f"<jats:p>{escape(hit.snippet)}</jats:p>",
            }
            for hit in hits
        ]
        return {"status": "ok", "message-type": "work-list", "message": {"total-results": len(hits), "items": items}}

    def troubles(self):
        failed = {"status": "failed", "message": [{"type": "integer-not-valid", "message": "No."}]}
        return {"slow_down": Response("", 429), "failed": Response(failed, 400)}


class FakeSemanticScholar(_FakeIndex):
    name, path = "semantic_scholar", "/graph/v1/paper/search"

    def read(self, request):
        assert "externalIds" in request.query["fields"]
        return request.query["query"], request.headers.get("x-api-key") in (None, self.key)

    def reply(self, query, hits):
        data = [
            {
                "url": f"https://www.semanticscholar.org/paper/{number}",
                "title": hit.title,
                "year": int(hit.date),
                "abstract": hit.snippet or None,
                "externalIds": {"DOI": hit.doi} if hit.doi else {},
                "authors": [{"name": "A. Brook"}],
                "openAccessPdf": {"url": hit.open_url} if hit.open_url else None,
            }
            for number, hit in enumerate(hits)
        ]
        return {"total": len(hits), "offset": 0} | ({"data": data} if data else {})

    def troubles(self):
        return {
            "bad_key": Response({"message": "Forbidden"}, 403),
            "slow_down": Response({"message": "Too Many Requests.", "code": "429"}, 429),
        }


class FakePubMed(_FakeIndex):
    name, path = "pubmed", "/entrez/eutils/esearch.fcgi"

    def __init__(self, site, hits=(PAPER,)):
        super().__init__(site, hits)
        self._papers = {}
        site.add("/pubmed/entrez/eutils/esummary.fcgi", self._summaries)
        site.add("/pubmed/entrez/eutils/efetch.fcgi", self._abstracts)

    def read(self, request):
        assert (request.query["db"], request.query["retmode"]) == ("pubmed", "json")
        return request.query["term"], request.query.get("api_key") in (None, self.key)

    def reply(self, query, hits):
        ids = [self._papers.setdefault(hit, str(111 + len(self._papers))) for hit in hits]
        return {"esearchresult": {"count": str(len(ids)), "idlist": ids}}

    def _asked(self, request):
        return {number: hit for hit, number in self._papers.items() if number in request.query["id"].split(",")}

    def _summaries(self, request):
        records = {
            number: {
                "title": hit.title,
                "pubdate": f"{hit.date} Mar",
                "authors": [{"name": "A. Brook"}],
                "articleids": [{"idtype": "doi", "value": hit.doi}, {"idtype": "pmc", "value": f"PMC{number}"}],
            }
            for number, hit in self._asked(request).items()
        }
        return {"result": {"uids": list(records), **records}}

    def _abstracts(self, request):
        articles = "".join(
            f"<PubmedArticle><MedlineCitation><PMID>{number}</PMID><Article><Abstract><AbstractText>"
            f"<i>{escape(hit.snippet)}</i></AbstractText></Abstract></Article></MedlineCitation></PubmedArticle>"
            for number, hit in self._asked(request).items()
        )
        return Response(f"<PubmedArticleSet>{articles}</PubmedArticleSet>", content_type="text/xml")

    def troubles(self):
        return {
            "bad_key": Response({"error": "API key invalid", "api-key": self.key}, 400),
            "slow_down": Response({"error": "API rate limit exceeded", "api-key": self.key}, 429),
            "failed": Response({"esearchresult": {"ERROR": "Search Backend failed"}}),
        }


INDEXES = (FakeOpenAlex, FakeSemanticScholar, FakeCrossref, FakePubMed, FakeArxiv)


class FakeDdgs(_Fake):
    """Replaces `ddgs.DDGS`, whose native HTTP no guard in Python can stop. States: "ok", "timeout", "down"."""

    name = "ddgs"

    def __init__(self, hits=(VOLES,)):
        super().__init__(hits)
        self.backends = []

    def install(self, monkeypatch):
        monkeypatch.setattr(ddgs, "DDGS", lambda *, timeout: self)
        return self

    def text(self, query, *, max_results, backend):
        self.backends.append(backend)
        state, hits = self._next(query)
        if state != "ok":
            raise {"timeout": TimeoutException("timed out"), "down": DDGSException("ConnectError")}[state]
        if not hits:
            raise DDGSException("No results found.")
        return [{"title": hit.title, "href": hit.url, "body": hit.snippet} for hit in hits[:max_results]]
