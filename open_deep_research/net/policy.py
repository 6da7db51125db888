"""Which hosts an address chosen by a model or a page may reach."""

import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from urllib3.util import parse_url

from open_deep_research.core.errors import RefusedError, SetupError

_GLOBAL_IPV6 = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Ranges that some Python versions call global, and Azure's host agent, which has a public number.
_NOT_PUBLIC = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2001::/23", "3fff::/20")))
_LOCAL_SUFFIXES = (".localhost", ".local", ".internal", ".home.arpa")


def _not_public(host: str) -> RefusedError:
    return RefusedError(f"{host} is not a public address; to open it, run with --allow-host {host}")


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(inner)
        if address not in _GLOBAL_IPV6:
            return False
    return address.is_global and not address.is_multicast and not any(address in net for net in _NOT_PUBLIC)


def check_name(host: str) -> None:
    """Refuse a host whose spelling alone shows that it is private. Makes no lookup."""
    name = host.lower().rstrip(".")
    address = _numeric_address(name)
    public = is_public(address) if address else "." in name and not name.endswith(_LOCAL_SUFFIXES)
    if not public:
        raise _not_public(host)


def public_addresses(host: str, port: int | None) -> list[str]:
    """Look the host up once. Connect to what this returns, never to the name, whose next answer may differ."""
    addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    if not all(is_public(ip_address(address)) for address in addresses):
        raise _not_public(host)
    return addresses


class AllowList:
    """Hosts that may be private. An entry may be written with a port or as a URL; only its host counts."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._hosts = {_host_of_entry(entry.strip()) for entry in entries if entry.strip()}

    def __contains__(self, host: str) -> bool:
        return _canonical(host) in self._hosts


def _numeric_address(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        return ip_address(host)
    # Resolvers also take 2130706433, 0x7f.1 and 0177.0.0.1.
    with suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host))
    return None


def _canonical(host: str) -> str:
    with suppress(ValueError):
        return str(ip_address(host.strip("[]")))
    return host.lower().rstrip(".")


def _host_of_entry(entry: str) -> str:
    with suppress(ValueError):
        return str(ip_address(entry))
    with suppress(ValueError):
        host = parse_url(entry if "://" in entry else f"//{entry}").host
        if host and "*" not in host:
            return _canonical(host)
    raise SetupError(f"--allow-host takes one host name or IP address, such as wiki.example.org, not {entry!r}")
