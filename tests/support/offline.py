"""Refuses name look-ups and connections that would leave this machine, and reports each to the test."""

import ipaddress
import os
import sys

REPORT_VARIABLE = "TEST_OUTSIDE_CONNECTIONS"


def _address(host):
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _guard(event, args):
    if event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname") and not _address(args[0]):
        host = args[0]
    else:
        return
    if host in (None, "", "localhost", b"localhost") or getattr(_address(host), "is_loopback", False):
        return
    if report := os.environ.get(REPORT_VARIABLE):
        with open(report, "a") as file:  # noqa: PTH123
            print(host, file=file)
    raise OSError(f"tests may not reach {host}")


def install():
    sys.addaudithook(_guard)
