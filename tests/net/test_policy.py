import socket
from ipaddress import IPv4Address, ip_address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from open_deep_research.core.errors import FetchError, SetupError
from open_deep_research.net import policy
from open_deep_research.net.client import HttpClient
from tests.support.site import Response

PRIVATE = """
127.0.0.1 0.0.0.0 0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 168.63.129.16 192.0.0.192 198.18.0.1
224.0.0.1 255.255.255.255 2130706433 0x7f000001 0177.0.0.1 127.1 127.0.0.1. :: ::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1
::ffff:127.0.0.1 ::ffff:a00:1 ::127.0.0.1 64:ff9b::7f00:1 64:ff9b:1::808:808 2002:7f00:1:: 2001::1 2001:db8::1
localhost LOCALHOST. app.localhost printer.local db.internal intranet
"""


@pytest.mark.parametrize("host", PRIVATE.split())
def test_private_spellings(host):
    with pytest.raises(FetchError, match="--allow-host"):
        policy.check_name(host)


@pytest.mark.parametrize("address", ["8.8.8.8", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::808:808"])
def test_public_addresses(address):
    assert policy.is_public(ip_address(address))


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32 - 1))
def test_wrapping_an_address_in_ipv6_changes_nothing(number):
    plain = IPv4Address(number)
    for prefix in ("::ffff:", "64:ff9b::"):
        assert policy.is_public(ip_address(f"{prefix}{plain}")) == policy.is_public(plain)


@pytest.mark.parametrize(
    ("entry", "host"),
    [
        (" Wiki.Example. ", "wiki.example"),
        ("wiki.example:8080", "wiki.example"),
        ("https://wiki.example/a", "wiki.example"),
        ("bücher.example", "xn--bcher-kva.example"),
        ("::1", "0:0::1"),
        ("[::1]:80", "::1"),
    ],
)
def test_allow_list(entry, host):
    assert host in policy.AllowList([entry])
    assert f"sub.{host}" not in policy.AllowList([entry])


@pytest.mark.parametrize("entry", ["*.example", "a.example:port", "http://"])
def test_unusable_allowance(entry):
    with pytest.raises(SetupError, match="--allow-host"):
        HttpClient([entry])


@pytest.mark.parametrize(
    "host",
    ["127.0.0.1", "localhost", "2130706433", "0177.0.0.1", "[::ffff:127.0.0.1]", "a.example@127.0.0.1", "a.example"],
)
def test_a_refused_server_sees_no_connection(dns, host):
    dns["a.example"] = ["127.0.0.1"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        for scheme in ("http", "https"):
            with pytest.raises(FetchError, match="--allow-host"):
                HttpClient().fetch(f"{scheme}://{host}:{server.getsockname()[1]}/")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_connects_to_the_address_that_was_checked(site, dns, monkeypatch):
    monkeypatch.setattr(policy, "is_public", lambda address: str(address) == "127.0.0.1")
    dns["a.example"] = ["127.0.0.1", "not-asked.example"]
    url = site.add("/a", "text").replace("127.0.0.1", "a.example")
    assert HttpClient().fetch(url).body == b"text"
    assert site.requests[0].headers["host"].startswith("a.example:")


def test_every_redirect_is_checked(site, client, dns):
    dns["a.example"] = ["127.0.0.1"]
    inner = site.add("/inner", "private").replace("127.0.0.1", "a.example")
    with pytest.raises(FetchError, match=r"--allow-host a\.example"):
        client.fetch(site.add("/a", Response(status=302, headers={"Location": inner})))
    assert [request.path for request in site.requests] == ["/a"]


def test_an_open_connection_lends_no_allowance(site, dns):
    dns["a.example"] = ["127.0.0.1"]
    url = site.add("/a", "private").replace("127.0.0.1", "a.example")
    assert HttpClient(["a.example"]).fetch(url).body == HttpClient().call("GET", url).body == b"private"
    with pytest.raises(FetchError, match="--allow-host"):
        HttpClient().fetch(url)
    assert len(site.requests) == 2


@pytest.mark.parametrize("url", ["file:///notes.txt", "ftp://a.example/", "data:,a", "a.example"])
def test_only_http(site, client, url):
    with pytest.raises(FetchError, match="https://"):
        client.fetch(url)
    if ":" in url:
        with pytest.raises(FetchError, match="redirects to an address that is not"):
            client.fetch(site.add("/a", Response(status=302, headers={"Location": url})))


def test_a_private_proxy_carries_public_requests_only(site, dns, monkeypatch):
    monkeypatch.setenv("http_proxy", site.url)
    site.add("/a", "through the proxy")
    dns["inner.example"] = ["127.0.0.1"]
    assert HttpClient().fetch("http://outer.example/a").body == b"through the proxy"
    for url in (f"{site.url}/a", "http://inner.example/a"):
        with pytest.raises(FetchError, match="--allow-host"):
            HttpClient().fetch(url)
    assert [request.headers["host"] for request in site.requests] == ["outer.example"]
