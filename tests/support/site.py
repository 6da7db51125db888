"""A real web server on loopback whose pages a test sets."""

import json
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes

    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    """`body` is text, bytes, a dict or list (sent as JSON), or an iterator of bytes. None drops the connection."""

    body: object = b""
    status: int = 200
    content_type: str | None = "text/html; charset=utf-8"
    headers: dict = field(default_factory=dict)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        address = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, address.path, dict(parse_qsl(address.query)), headers, body)
        self.server.site.requests.append(request)
        page = self.server.site.pages.get(address.path, Response("Not found", 404))
        page = page(request) if callable(page) else page
        with suppress(ConnectionError):
            self._send(page if isinstance(page, Response) else Response(page))

    do_POST = do_GET

    def _send(self, response):
        body, content_type = response.body, response.content_type
        if isinstance(body, dict | list):
            body, content_type = json.dumps(body), "application/json"
        body = body.encode() if isinstance(body, str) else body
        self.close_connection = not isinstance(body, bytes)
        if body is None:
            return
        self.send_response(response.status)
        framing = {"Content-Length": len(body)} if isinstance(body, bytes) else {"Connection": "close"}
        for name, value in ({"Content-Type": content_type} | framing | response.headers).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        for chunk in [body] if isinstance(body, bytes) else body:
            self.wfile.write(chunk)

    def log_message(self, *args):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class Site:
    """`site.add("/a", "<p>text")` serves a body, a `Response`, or a function from `Request` to either."""

    def __init__(self, port=0):
        self.pages, self.requests = {}, []
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.site = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def add(self, path, page):
        self.pages[path] = page
        return self.url + path

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()
