"""The real ddgs package reads result pages in its engines' markup. Only its HTTP client is replaced."""

from html import escape
from types import SimpleNamespace
from urllib.parse import quote

import ddgs.base
import pytest
from ddgs.engines import ENGINES
from ddgs.engines.duckduckgo import Duckduckgo
from ddgs.engines.google import Google
from ddgs.engines.yahoo import Yahoo

from open_deep_research.net.client import HttpClient
from open_deep_research.search.providers.ddgs import Ddgs

ADDRESSES = [
    "https://a.example/Annual%20Report.pdf",
    "https://a.example/wiki/Who%27s_Afraid%3F",
    "https://a.example/C++/a%2Fb?q=R%26D+costs&rate=5%25#top",
]
PAGES = {
    Duckduckgo: lambda url: f'<div class="body"><h2>Voles</h2><a href="{escape(url)}">Small.</a></div>',
    Yahoo: lambda url: (
        '<div class="relsrch"><div class="Title"><h3>Voles</h3>'
        f'<a href="https://r.search.yahoo.com/RU={quote(url, safe="")}/RK=2/RS=x"></a></div></div>'
    ),
    Google: lambda url: (
        f'<?xml?><div><div><a href="/url?q={quote(url, safe=":/")}&amp;sa=U"><span>Voles</span></a></div>'
        "<div><table><tr><td>Small.</td></tr></table></div></div>"
    ),
}


@pytest.mark.parametrize("engine", PAGES)
@pytest.mark.parametrize("address", ADDRESSES)
def test_an_address_arrives_as_its_engine_gave_it(monkeypatch, engine, address):
    http = SimpleNamespace(client=SimpleNamespace(headers_update=lambda _: None, set_cookies=lambda *_: None))
    monkeypatch.setattr(ddgs.base, "HttpClient", lambda **_: http)
    monkeypatch.setattr(engine, "request", lambda *_, **__: PAGES[engine](address))
    monkeypatch.setitem(ENGINES, "text", {engine.name: engine})
    assert [hit.url for hit in Ddgs(HttpClient()).search("voles", None)] == [address]
