"""The shared connection pools. Those for public hosts are apart, so that no allowance is inherited with a socket."""

import os
import socket
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies, select_proxy
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool, ProxyManager
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.util.connection import create_connection

from open_deep_research.net import policy
from open_deep_research.net.deadline import watch

# Short enough that a host's next address is tried within the deadline.
_CONNECT_TIMEOUT = 6.0


def send(request: requests.PreparedRequest, *, public_only: bool, timeout: float) -> requests.Response:
    """Send one request and leave its body unread. No `Session` is used, so neither are .netrc and redirects."""
    url = str(request.url)
    proxies = get_environ_proxies(url)
    proxied = bool(select_proxy(url, proxies))
    if public_only:
        address = urlsplit(url)
        policy.check_name(address.hostname or "")
        if proxied:
            # The proxy makes the connection, and may be the only one that can look names up.
            with suppress(socket.gaierror):
                policy.public_addresses(address.hostname or "", address.port)
    return _adapter(public_only and not proxied).send(
        request,
        stream=True,
        timeout=(min(_CONNECT_TIMEOUT, timeout), timeout),
        verify=os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or True,
        proxies=proxies,
    )


class _Connection(HTTPConnection):
    public_only = False

    def _new_conn(self) -> socket.socket:
        connection = self._connect_to_public_address() if self.public_only else super()._new_conn()
        try:
            watch(connection)
        except OSError:
            connection.close()
            raise
        return connection

    def _connect_to_public_address(self) -> socket.socket:
        *others, last = policy.public_addresses(self._dns_host, self.port)
        for address in others:
            with suppress(OSError):
                return create_connection((address, self.port), self.timeout, socket_options=self.socket_options)
        return create_connection((last, self.port), self.timeout, socket_options=self.socket_options)

    def request(self, *args: Any, **kwargs: Any) -> None:
        watch(self.sock)
        super().request(*args, **kwargs)


class _Pool(HTTPConnectionPool):
    def _put_conn(self, conn: Any) -> None:
        # From here on the socket may serve another request, which this one's deadline must not cut.
        watch(None)
        super()._put_conn(conn)


class _Adapter(HTTPAdapter):
    def __init__(self, public_only: bool) -> None:
        super().__init__(pool_connections=64, pool_maxsize=16)
        self._pools = {
            "http": _pool_class(HTTPConnectionPool, HTTPConnection, public_only),
            "https": _pool_class(HTTPSConnectionPool, HTTPSConnection, public_only),
        }
        self.poolmanager.pool_classes_by_scheme = self._pools

    def proxy_manager_for(self, proxy: str, **proxy_kwargs: Any) -> Any:
        manager = super().proxy_manager_for(proxy, **proxy_kwargs)
        if isinstance(manager, ProxyManager):  # SOCKS brings its own connections.
            manager.pool_classes_by_scheme = self._pools
        return manager


def _pool_class(pool: type, connection: type, public_only: bool) -> type:
    watched = type(connection.__name__, (_Connection, connection), {"public_only": public_only})
    return type(pool.__name__, (_Pool, pool), {"ConnectionCls": watched})


@cache
def _adapter(public_only: bool) -> HTTPAdapter:
    return _Adapter(public_only)
