import select
import socket

import pytest

from open_deep_research.browser.chromium import find_browser
from open_deep_research.browser.web_pages import WebPages
from open_deep_research.core.errors import DocumentError, RefusedError
from open_deep_research.core.settings import Settings
from open_deep_research.documents.converter import MarkdownConverter
from open_deep_research.net.client import HttpLimits
from tests.support.site import Response

BROWSER = find_browser(None)
PROSE = "Water voles dig their burrows in the banks of slow rivers. " * 6

pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium and the render extra")


def pages(**settings):
    return WebPages(Settings(allow_host="127.0.0.1", browser=BROWSER, **settings), lambda budget: MarkdownConverter())


def shell(script):
    return f'<!doctype html><html><title>App</title><div id="root"></div><script type="module">{script}</script>'


def redirect(target):
    return Response(status=302, headers={"Location": target})


def test_a_page_is_rendered_through_our_client_and_cached(site):
    site.add("/data", lambda request: {"text": f"{request.json()['city']}: {PROSE}"})
    site.add("/api", Response(status=307, headers={"Location": "/data"}))
    script = """const reply = await fetch("/api", {method: "POST", body: JSON.stringify({city: "Zürich"})});
        root.innerHTML = `<p>${(await reply.json()).text} <a href="next">More</a></p>`"""
    site.add("/app.js", Response(script, content_type="text/javascript"))
    site.add("/go", redirect(site.add("/app/", shell('import "/app.js"'))))
    url = site.add("/start", shell('location = "/go"'))
    for source in (pages(cache_hours=1).load(url), pages(cache_hours=1).load(url)):
        assert source.text.startswith("Zürich: Water voles") and f"({site.url}/app/next)" in source.text
        assert (source.url, source.title) == (f"{site.url}/app/", "App")
    assert [request.path for request in site.requests] == ["/start", "/go", "/app/", "/app.js", "/api", "/data"]
    assert all(request.headers["user-agent"].startswith("OpenDeepResearch") for request in site.requests)


def test_the_page_has_no_other_way_out(site):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        port, udp_port = tcp.getsockname()[1], udp.getsockname()[1]
        site.add("/hop", redirect(f"http://localhost:{port}/"))
        script = f"""
            for (const url of ["http://localhost:{port}/", "/hop", "/denied"]) await fetch(url).catch(() => 0);
            new WebSocket("ws://127.0.0.1:{port}/");
            new Worker(URL.createObjectURL(new Blob(['new WebSocket("ws://127.0.0.1:{port}/")'])));
            window.open("http://localhost:{port}/");
            document.head.insertAdjacentHTML("beforeend", '<link rel="preconnect" href="http://127.0.0.1:{port}">');
            const peer = new RTCPeerConnection({{iceServers: [
                {{urls: "stun:127.0.0.1:{udp_port}"}},
                {{urls: "turn:127.0.0.1:{port}?transport=tcp", username: "a", credential: "b"}},
            ]}});
            peer.createDataChannel("data");
            await peer.setLocalDescription();
            root.innerHTML = '<p>{PROSE}</p><iframe src="http://localhost:{port}/"></iframe>';
        """
        assert "burrows" in pages(deny="127.0.0.1/denied").load(site.add("/a", shell(script))).text
        assert select.select([tcp, udp], [], [], 0)[0] == []
    assert [request.path for request in site.requests] == ["/a", "/hop"]


def test_a_script_cannot_lead_to_a_denied_page(site):
    site.add("/denied", PROSE)
    with pytest.raises(RefusedError, match="deny list"):
        pages(deny="127.0.0.1/denied").load(site.add("/a", shell('location = "/denied"')))


def test_a_script_that_never_ends_is_given_up(site):
    web = pages()
    web.client.limits = HttpLimits(timeout=2)
    with pytest.raises(DocumentError, match=r"needs JavaScript rendering.*Chromium (ran out of time|did not answer)"):
        web.load(site.add("/a", shell("while (true) {}")))
