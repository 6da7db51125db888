"""Turns the nested exceptions of requests and urllib3 into one line."""

import socket
import ssl
from http.client import HTTPException, IncompleteRead

import requests
import urllib3

from open_deep_research.core.errors import FetchError, UnreachableError
from open_deep_research.core.secrets import redact

# What sending a request or reading its reply can raise. The exceptions of requests are kinds of OSError.
NETWORK_ERRORS = (OSError, ValueError, HTTPException, urllib3.exceptions.HTTPError)
_NO_SUCH_HOST = "the host name could not be resolved"
_NOT_LISTENING = "the connection was refused"


def explain(error: BaseException) -> tuple[str, bool]:
    """Return the cause in plain words, and whether another try at once might succeed."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    reason, transient = _explain_chain(chain)
    if isinstance(error, requests.exceptions.ProxyError):
        reason = f"the proxy failed: {reason}"
    return " ".join(redact(reason).split())[:300], transient


def failure_of(error: BaseException) -> FetchError:
    reason, _ = explain(error)
    return UnreachableError(reason) if reason in (_NO_SUCH_HOST, _NOT_LISTENING) else FetchError(reason)


def _explain_chain(chain: list[BaseException]) -> tuple[str, bool]:
    for error in reversed(chain):
        match error:
            case ssl.SSLCertVerificationError():
                return f"its TLS certificate is not trusted ({error.verify_message})", False
            case ssl.SSLError():
                return f"TLS failed ({error.reason or error})", isinstance(error, ssl.SSLEOFError)
            case socket.gaierror():
                return _NO_SUCH_HOST, error.errno == socket.EAI_AGAIN
            case TimeoutError():
                return "timed out waiting for the server", False
            case ConnectionRefusedError():
                return _NOT_LISTENING, False
            case ConnectionError() | IncompleteRead():
                return "the connection was closed before the reply was complete", True
            case urllib3.exceptions.DecodeError():
                return "the reply's compression is damaged", False
            case requests.exceptions.InvalidHeader():
                # Its text quotes the value, which may be a key.
                return "a request header holds characters that HTTP does not allow", False
            case HTTPException():
                return "the reply is not valid HTTP", False
    root = chain[-1]
    transient = any(isinstance(error, urllib3.exceptions.ProtocolError) for error in chain)
    return getattr(root, "strerror", None) or str(root) or type(root).__name__, transient
