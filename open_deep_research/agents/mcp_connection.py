"""One of the user's MCP servers, reached from threads. The SDK's event loop stays inside this module."""

import logging
import math
import os
import re
import shlex
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from itertools import takewhile, zip_longest
from pathlib import Path
from typing import IO, Any, TextIO, cast
from urllib.parse import parse_qsl, urlsplit

import anyio
import httpx2
from anyio.abc import TaskStatus
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CallToolResult, Tool

from open_deep_research.core.errors import ResearchError, SetupError
from open_deep_research.core.secrets import MASK, redact
from open_deep_research.core.text import clip

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_HEADER = re.compile(r"([\w-]+):\s*(.+)", re.ASCII)
_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}|\$([A-Za-z_]\w*)")
_HOW_TO_ADD_A_HEADER = "--header 'Authorization: Bearer ${NAME}'"
_SECRET_NAME = re.compile(r"key|token|secret|passw|auth|credential|header|cookie", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class Launch:
    """How a server is reached: an address with its headers, or a command with its variables. No shell is involved."""

    url: str
    words: list[str]
    variables: dict[str, str]
    secrets: list[str]
    shown: str
    """For a person, without the secrets."""
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, line: str, variable: Callable[[str], str | None] = os.getenv) -> "Launch":
        """Read one `--mcp-server`. `variable` gives the values of the variables that its headers name."""
        try:
            if line.lower().startswith(("http://", "https://")):
                return cls._address(line, variable)
            return cls._command(line)
        except ValueError as error:
            raise SetupError(f"--mcp-server takes a command line or an http(s) address: {error}") from None

    @classmethod
    def _address(cls, line: str, variable: Callable[[str], str | None]) -> "Launch":
        url, *options = re.split(r"\s+(?=-)", line.strip(), maxsplit=1)
        parts = urlsplit(url)
        headers, hidden = _headers(shlex.split("".join(options)), variable)
        # Some services put the key in the path, so only the host is ever shown.
        secrets = [url, parts.password or "", *(value for _, value in parse_qsl(parts.query)), *hidden]
        return cls(url, [], {}, secrets, f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", headers)

    @classmethod
    def _command(cls, line: str) -> "Launch":
        words = shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line)
        assignments = list(takewhile(_ASSIGNMENT.match, words))
        if len(assignments) == len(words):
            raise ValueError("no program is named")
        secrets, shown = [], []
        for before, word in zip(["", *words], words, strict=False):
            name, equals, value = word.partition("=")
            if before.startswith("-") and "=" not in before and _SECRET_NAME.search(before) and word[:1] != "-":
                secrets += [word, word.rpartition(" ")[2]]
                word = MASK
            elif equals and _SECRET_NAME.search(name):
                secrets.append(value)
                word = f"{name}={MASK}"
            shown.append(word)
        variables = {name: value for name, _, value in (word.partition("=") for word in assignments)}
        return cls("", words[len(assignments) :], variables, secrets, redact(shlex.join(shown)))


def _headers(words: list[str], variable: Callable[[str], str | None]) -> tuple[dict[str, str], list[str]]:
    """Return the headers that follow an address, and the secrets in them. No error quotes a value."""
    headers, secrets = {}, []

    def fill_in(reference: re.Match[str]) -> str:
        name = reference[1] or reference[2]
        if not (value := variable(name)):
            raise SetupError(f"A header of --mcp-server needs {name}: set it in the environment or in .env")
        secrets.append(value)
        return value

    for flag, written in zip_longest(words[::2], words[1::2], fillvalue=""):
        if flag not in ("--header", "-H") or not (header := _HEADER.fullmatch(written)):
            raise ValueError(f"only headers may follow an address, each as {_HOW_TO_ADD_A_HEADER}")
        name, value = header[1], _VARIABLE.sub(fill_in, header[2]).strip()
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"the header {name} may hold only printable ASCII characters")
        if _SECRET_NAME.search(name):
            secrets += [value, value.rpartition(" ")[2]]
        headers[name] = value
    return headers, secrets


@dataclass(frozen=True)
class Connection:
    launch: Launch
    name: str
    tools: list[Tool]
    _client: Client
    _portal: BlockingPortal
    _seconds: float

    def call(self, tool: str, arguments: dict[str, Any]) -> CallToolResult:
        async def call() -> CallToolResult:
            with anyio.fail_after(self._seconds):
                return await self._client.call_tool(tool, arguments)

        try:
            return self._portal.call(call)
        except Exception as error:
            raise ResearchError(redact(_reason(error, self._seconds), self.launch.secrets)) from None


@contextmanager
def connect(launch: Launch, seconds: float) -> Iterator[Connection]:
    """Connect for the length of the block. A process gets only its own variables and harmless ones such as PATH."""
    if not (sdk_log := logging.getLogger("mcp")).handlers:
        # Otherwise each stray line that a server prints would become a traceback on the user's terminal.
        sdk_log.addHandler(logging.NullHandler())
    with tempfile.TemporaryFile() as complaints, start_blocking_portal() as portal:
        done = portal.call(anyio.Event)
        try:
            held, (client, tools) = portal.start_task(_hold, launch, seconds, complaints, done)
        except Exception as error:
            reason = redact(f"{_reason(error, seconds)}{_last_words(complaints)}", launch.secrets)
            raise SetupError(f"The MCP server `{launch.shown}` did not start: {clip(reason, 400)}") from None
        name = client.server_info.name if client.server_info else Path((launch.words or ["mcp"])[0]).stem
        try:
            yield Connection(launch, name, tools, client, portal, seconds)
        finally:
            portal.call(done.set)
            # A server that broke down has been reported to whoever called it.
            held.exception()
            portal.call(portal.stop, True)


async def _hold(
    launch: Launch, seconds: float, complaints: IO[bytes], done: anyio.Event, *, task_status: TaskStatus[Any]
) -> None:
    server: Any
    if launch.url:
        server = _over_http(launch, seconds, complaints)
    else:
        program, *arguments = launch.words
        command = StdioServerParameters(command=os.path.expanduser(program), args=arguments, env=launch.variables)  # noqa: PTH111
        server = stdio_client(command, cast(TextIO, complaints))
    with anyio.fail_after(seconds) as patience:
        async with Client(server) as client:
            listing = await client.list_tools()
            tools = list(listing.tools)
            while listing.next_cursor:
                listing = await client.list_tools(cursor=listing.next_cursor)
                tools += listing.tools
            patience.deadline = math.inf
            task_status.started((client, tools))
            await done.wait()
            patience.deadline = anyio.current_time() + 10


@asynccontextmanager
async def _over_http(launch: Launch, seconds: float, complaints: IO[bytes]) -> AsyncIterator[Any]:
    async def note_refusal(response: httpx2.Response) -> None:
        # The SDK's error leaves out the status.
        if response.status_code in (401, 403):
            advice = "Check its headers" if launch.headers else f"After its address, add {_HOW_TO_ADD_A_HEADER}"
            complaints.write(f"HTTP {response.status_code}. {advice}\n".encode())

    # Reads have no limit here, since a server may keep a stream open and each call has its own.
    timeout, hooks = httpx2.Timeout(seconds, read=None), {"response": [note_refusal]}
    async with (
        httpx2.AsyncClient(headers=launch.headers, timeout=timeout, event_hooks=hooks) as http,
        streamable_http_client(launch.url, http_client=http) as streams,
    ):
        yield streams


def _reason(error: BaseException, seconds: float) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"no reply in {seconds:g} s (ODR_MCP_SECONDS sets the limit)"
    return (error.strerror if isinstance(error, OSError) else None) or str(error) or type(error).__name__


def _last_words(complaints: IO[bytes]) -> str:
    complaints.seek(max(0, complaints.seek(0, os.SEEK_END) - 4000))
    lines = complaints.read().decode(errors="replace").strip().splitlines()
    return f". It said: {lines[-1]}" if lines else ""
