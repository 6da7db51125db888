"""Refuses name look-ups and connections that would leave this machine, and reports each to the test."""

import ipaddress
import os
import sys
import types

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
    _refuse(host)


def _refuse(host):
    if report := os.environ.get(REPORT_VARIABLE):
        with open(report, "a") as file:  # noqa: PTH123
            print(host, file=file)
    raise OSError(f"tests may not reach {host}")


def install():
    sys.addaudithook(_guard)
    # LiteLLM would fetch its price table unseen by the hook, if it were imported before the product sets this.
    os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true")
    # ddgs does its HTTP in native code, which the hook cannot see.
    primp = sys.modules["primp"] = types.ModuleType("primp")
    primp.Client = lambda *args, **kwargs: _refuse("a search engine")
    primp.Response = object
    primp.TimeoutError = TimeoutError
