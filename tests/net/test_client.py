import datetime
import gzip
import ipaddress
import itertools
import socket
import ssl
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from open_deep_research.core.errors import FetchError
from open_deep_research.net.client import HttpClient, HttpLimits
from tests.support.site import Response, Site


def limited(**limits):
    return HttpClient(["127.0.0.1"], limits=HttpLimits(**limits))


def redirect(location, status=302, **headers):
    return Response(status=status, headers={"Location": location, **headers})


def in_turn(*pages):
    remaining = iter(pages)
    return lambda request: next(remaining)


@contextmanager
def raw_server(serve):
    """Runs `serve` on the first connection. Yields the address and an event that is set when `serve` has ended."""
    ended = threading.Event()

    def run():
        with suppress(OSError), server.accept()[0] as connection:
            serve(connection)
        ended.set()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=run, daemon=True).start()
        yield f"127.0.0.1:{server.getsockname()[1]}", ended


def test_follows_redirects_with_their_cookies_and_the_anchor(site, client):
    site.add("/caf%C3%A9", lambda request: request.headers.get("cookie", "none"))
    start = site.add("/a/b", redirect("../café".encode().decode("latin-1"), **{"Set-Cookie": "seen=1; Path=/"}))
    response = client.fetch(f"{start}#part")
    assert (response.url, response.status, response.body) == (f"{site.url}/caf%C3%A9#part", 200, b"seen=1")
    assert response.content_type == response.headers["content-TYPE"] == "text/html; charset=utf-8"
    assert client.fetch(response.url).body == b"none"


def test_says_who_it_is_and_sends_no_netrc(site, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login ann password dummy")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    client = HttpClient(["127.0.0.1"], "Zoë\r\nzoe@a.example")
    site.add("/b", "")
    client.fetch(site.add("/a", redirect("/b")))
    client.call("GET", f"{site.url}/a")
    assert len(site.requests) == 4
    for request in site.requests:
        assert "authorization" not in request.headers
        assert request.headers["user-agent"].startswith("OpenDeepResearch")
        assert "zoe@a.example" in request.headers["user-agent"]


@pytest.mark.parametrize(("status", "tries"), [(403, 1), (404, 1), (429, 3), (503, 3), (302, 1)])
def test_error_statuses(site, client, status, tries):
    with pytest.raises(FetchError, match=f"HTTP {status}") as caught:
        client.fetch(site.add("/a", Response("no", status)))
    assert (caught.value.status, len(site.requests)) == (status, tries)


def test_recovers_from_a_dropped_connection_and_a_cut_body(site, client):
    cut = Response(iter([b"half"]), headers={"Content-Length": 100})
    assert client.fetch(site.add("/a", in_turn(Response(None), cut, "whole"))).body == b"whole"


def test_waits_as_asked_but_not_for_hours(site, client):
    start = time.monotonic()
    assert client.fetch(site.add("/a", in_turn(Response("", 429, headers={"Retry-After": "0.3"}), "ok"))).body == b"ok"
    assert time.monotonic() - start >= 0.3
    with pytest.raises(FetchError, match="wait 49210 s"):
        client.fetch(site.add("/b", Response("", 429, headers={"Retry-After": "49210"})))


@pytest.mark.parametrize(
    ("scheme", "start", "drip"),
    [
        ("http", b"", b""),
        ("http", b"HTTP/1.1 200 OK\r\nX-Slow: ", b"a"),
        ("http", b"HTTP/1.1 200 OK\r\n\r\n", b"a"),
        ("http", b"HTTP/1.1 200 OK\r\n\r\n" + b"a" * 5_000_000, b"a"),
        ("https", b"\x16\x03\x03\x30\x00", b"a"),
    ],
    ids=["hangs", "headers", "body", "fast start", "handshake"],
)
def test_a_stalling_server_is_hung_up_on(scheme, start, drip):
    def serve(connection):
        connection.sendall(start)
        while drip or connection.recv(1000):
            connection.sendall(drip)
            time.sleep(0.02)

    with raw_server(serve) as (address, ended):
        with pytest.raises(FetchError, match="timed out"):
            limited(timeout=0.4).fetch(f"{scheme}://{address}/")
        assert ended.wait(20)


def test_a_stalling_name_lookup_is_not_waited_for(monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: release.wait(60) and [])
    with pytest.raises(FetchError, match="timed out after"):
        limited(timeout=0.1).fetch("http://a.example/")
    release.set()


def steady(chunks):
    for _ in chunks:
        time.sleep(0.1)
        yield b"%" * 800_000


def test_a_download_that_keeps_coming_outlasts_the_timeout(site):
    assert len(limited(timeout=2).fetch(site.add("/a.pdf", Response(steady(range(25))))).body) == 20_000_000


def test_but_not_the_longest_time(site):
    with pytest.raises(FetchError, match="timed out"):
        limited(timeout=0.3, max_seconds=0.6).fetch(site.add("/a", Response(steady(itertools.count()))))


def test_redirect_loop(site, client):
    with pytest.raises(FetchError, match="redirects"):
        client.fetch(site.add("/a", redirect("/a")))
    assert len(site.requests) == 11


@pytest.mark.parametrize(
    "page",
    [
        lambda: Response(itertools.repeat(b"a" * 65536)),
        lambda: Response(iter([b"a"]), headers={"Content-Length": 300_000_000}),
        lambda: Response(gzip.compress(bytes(5_000_000)), headers={"Content-Encoding": "gzip"}),
    ],
    ids=["endless", "declared", "compressed"],
)
def test_size_limit(site, page):
    with pytest.raises(FetchError, match="limit of 1 MB"):
        limited(max_bytes=1_000_000).fetch(site.add("/a", page()))


def test_a_compressed_body_at_the_limit_is_whole(site):
    body = b"0123456789" * 100_000
    url = site.add("/a", Response(gzip.compress(body), headers={"Content-Encoding": "gzip"}))
    assert limited(max_bytes=len(body)).fetch(url).body == body


@pytest.fixture
def tls_server(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)

    def serve(connection):
        with context.wrap_socket(connection, server_side=True) as secure:
            secure.recv(10_000)
            secure.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n")

    with raw_server(serve) as (address, _):
        yield f"https://{address}/", path


def test_self_signed_certificate(client, tls_server):
    with pytest.raises(FetchError, match=r"TLS certificate.*self.signed"):
        client.fetch(tls_server[0])


def test_the_operators_own_authority(client, tls_server, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tls_server[1]))
    assert client.fetch(tls_server[0]).body == b"ok"


@pytest.mark.parametrize(
    "url", ["", "http://", "http://[", "http://a.example:99999/", "http://a..example/", "http://a.example/\n\ud800"]
)
def test_bad_addresses_give_one_line(client, dns, url):
    with pytest.raises(FetchError) as caught:
        client.fetch(url)
    assert str(caught.value).isprintable()


def test_connections_are_reused_across_clients(site):
    url = site.add("/a", lambda request: threading.current_thread().name)
    assert limited().fetch(url).body == limited().fetch(url).body


def test_threads_get_their_own_replies(site, client):
    url = site.add("/a", lambda request: request.query["n"])
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: int(client.fetch(f"{url}?n={n}").body), range(64))) == list(range(64))


def test_call_reaches_private_services_and_returns_any_status(site):
    site.add("/b", lambda request: Response([request.json(), request.headers["x-key"]], 503))
    url = site.add("/a", redirect("/b", 307))
    response = HttpClient().call("POST", url, params={"q": "a&b"}, headers={"X-Key": "k"}, json={"n": 1})
    assert (response.status, response.body) == (503, b'[{"n": 1}, "k"]')
    assert [request.query for request in site.requests] == [{"q": "a&b"}, {}]


def test_call_stays_with_its_service(site):
    with Site() as other:
        for target in (other.url, site.url.replace("127.0.0.1", "localhost")):
            url = site.add("/a", redirect(f"{target}/b", 307))
            assert HttpClient().call("POST", url, headers={"X-Key": "k"}).status == 307
    assert (len(site.requests), other.requests) == (2, [])


def test_errors_and_their_tracebacks_hold_no_key(site):
    url, key = site.add("/a", Response(None)), "dummy-0123456789"
    for arguments in ({"params": {"k": key}}, {"headers": {"X-Key": f"{key}\n"}}):
        with pytest.raises(FetchError) as caught:
            HttpClient().call("GET", url.replace("://", f"://ann:{key}@"), **arguments)
        assert key not in "".join(traceback.format_exception(caught.value))
