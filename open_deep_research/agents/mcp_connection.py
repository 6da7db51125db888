"""One of the user's MCP servers, reached from threads. The SDK's event loop stays inside this module."""

import logging
import math
import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, TextIO, cast
from urllib.parse import parse_qsl, urlsplit

import anyio
from anyio.abc import TaskStatus
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, StdioServerParameters, stdio_client
from mcp.types import CallToolResult, Tool

from open_deep_research.core.errors import ResearchError, SetupError
from open_deep_research.core.secrets import MASK, redact
from open_deep_research.core.text import clip

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SECRET_NAME = re.compile(r"key|token|secret|passw|auth|credential|header|cookie", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class Launch:
    """How a server is reached: an address, or a command with its variables. No shell is involved."""

    url: str
    words: list[str]
    variables: dict[str, str]
    secrets: list[str]
    shown: str
    """For a person, without the secrets."""

    @classmethod
    def parse(cls, line: str) -> "Launch":
        try:
            return cls._address(line) if line.lower().startswith(("http://", "https://")) else cls._command(line)
        except ValueError as error:
            raise SetupError(f"--mcp-server takes a command line or an http(s) address: {error}") from None

    @classmethod
    def _address(cls, url: str) -> "Launch":
        parts = urlsplit(url)
        # Some services put the key in the path, so only the host is ever shown.
        secrets = [url, parts.password or "", *(value for _, value in parse_qsl(parts.query))]
        return cls(url, [], {}, secrets, f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}")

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
    server: Any = launch.url
    if not server:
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
