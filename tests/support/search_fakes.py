"""Search services on a loopback `Site`, with each one's own replies to trouble, and a stand-in for ddgs.

serper = FakeSerper(site, [Hit(url, "Voles")])   # or a function from the query to hits
serper.install(monkeypatch)                      # or give `serper.environment` to a child process
serper.script = ["slow_down", "down"]            # the next replies; after them, `serper.state`
"""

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

    def __init__(self, site, hits=(VOLES,)):
        super().__init__(hits)
        self.key, self.requests = f"dummy-{self.name}/key+0123", []
        self.url = f"{site.url}/{self.name}"
        site.add(f"/{self.name}/search", self._serve)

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


class FakeDdgs(_Fake):
    """Replaces `ddgs.DDGS`, whose native HTTP no guard in Python can stop. States: "ok", "timeout", "down"."""

    name = "ddgs"

    def __init__(self, hits=(VOLES,)):
        super().__init__(hits)

    def install(self, monkeypatch):
        monkeypatch.setattr(ddgs, "DDGS", lambda *, timeout: self)
        return self

    def text(self, query, *, max_results):
        state, hits = self._next(query)
        if state != "ok":
            raise {"timeout": TimeoutException("timed out"), "down": DDGSException("ConnectError")}[state]
        if not hits:
            raise DDGSException("No results found.")
        return [{"title": hit.title, "href": hit.url, "body": hit.snippet} for hit in hits[:max_results]]
