"""The tools of the user's MCP servers, in the form of a run's `tools=`."""

import builtins
import json
import keyword
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from typing import TYPE_CHECKING, Any

from smolagents import Tool

from open_deep_research.core.errors import MissingExtraError, ResearchError
from open_deep_research.core.secrets import redact
from open_deep_research.core.text import clip, cut_middle

if TYPE_CHECKING:
    from mcp import types

    from open_deep_research.agents.mcp_connection import Connection

# A program's tool may replace one of these on purpose. A server's must not do so by accident.
BUILT_IN = frozenset(
    """web_search visit_page page_up page_down find_on_page_ctrl_f find_next find_archived_url page_timeline
    download_file inspect_file_as_text visualizer search_sources read_source knowledge_graph
    search_agent search_agents run_python python_interpreter final_answer""".split()  # noqa: SIM905
)
_KINDS = ("string", "integer", "number", "boolean", "array", "object")
_LONGEST_RESULT = 1_000_000
_DEEPEST_REFERENCE = 3


class ServerTool(Tool):
    output_type = "any"
    skip_forward_signature_validation = True

    def __init__(self, connection: "Connection", remote: "types.Tool", name: str) -> None:
        super().__init__()
        self._connection, self._remote_name = connection, remote.name
        self.name = name
        self.description = redact(clip(remote.description or remote.name, 1000), connection.launch.secrets)
        schema = remote.input_schema
        self.inputs: dict[str, dict[str, Any]] = {}
        self._remote_arguments: dict[str, str] = {}
        for argument, spec in (schema.get("properties") or {}).items():
            ours = _free_name(argument, "arg", {*self.inputs, "self", "sanitize_inputs_outputs"})
            self._remote_arguments[ours] = argument
            optional = {} if argument in (schema.get("required") or ()) else {"nullable": True}
            self.inputs[ours] = _as_input(_inlined(spec, schema)) | optional

    def forward(self, **arguments: Any) -> Any:
        given = {self._remote_arguments[name]: value for name, value in arguments.items()}
        result = self._connection.call(self._remote_name, given)
        text = "\n".join(map(_text_of, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        text = redact(cut_middle(text, _LONGEST_RESULT), self._connection.launch.secrets)
        if result.is_error:
            raise ResearchError(clip(text, 2000))
        return text


@contextmanager
def server_tools(
    servers: Sequence[str],
    seconds: float,
    taken: Iterable[str],
    announce: Callable[[str], object] | None = None,
    variable: Callable[[str], str | None] = os.getenv,
) -> Iterator[list[Tool]]:
    """Start the servers for the length of the block. `announce` is told each command before it runs.

    `variable` gives the values of the variables that headers name.
    """
    try:
        from open_deep_research.agents.mcp_connection import Launch, connect
    except ImportError:
        raise MissingExtraError("--mcp-server", "mcp") from None

    names, tools = {*BUILT_IN, *dir(builtins), *taken}, list[Tool]()
    with ExitStack() as running:
        for launch in [Launch.parse(line, variable) for line in dict.fromkeys(servers)]:
            if announce:
                announce(f"Starting the MCP server: {launch.shown}")
            connection = running.enter_context(connect(launch, seconds))
            for remote in connection.tools:
                tools.append(ServerTool(connection, remote, _free_name(remote.name, connection.name, names)))
                names.add(tools[-1].name)
        yield tools


def _free_name(wanted: str, prefix: str, taken: set[str]) -> str:
    """Return an unused identifier that Python and every provider accept."""
    name, prefix = (re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_")[:40] for text in (wanted, prefix))
    prefixed = f"{prefix[:18] if prefix.isidentifier() else 'mcp'}_{name}"

    def is_free(name: str) -> bool:
        return name.isidentifier() and not keyword.iskeyword(name) and name not in taken

    return next(filter(is_free, (name, prefixed)), "") or next(filter(is_free, (f"{prefixed}_{n}" for n in count(2))))


def _inlined(part: Any, schema: dict[str, Any], depth: int = 0) -> Any:
    """Replace references by what they name, since an argument's schema is sent without the rest."""
    if isinstance(part, list):
        return [_inlined(each, schema, depth) for each in part]
    if not isinstance(part, dict):
        return part
    if not isinstance(reference := part.get("$ref"), str):
        return {key: _inlined(value, schema, depth) for key, value in part.items()}
    target: Any = schema
    for step in reference.split("/")[1:]:
        target = target.get(step) if isinstance(target, dict) else None
    if not isinstance(target, dict) or depth >= _DEEPEST_REFERENCE:
        return {"type": "object"}
    return _inlined(target | {key: value for key, value in part.items() if key != "$ref"}, schema, depth + 1)


def _as_input(spec: Any) -> dict[str, Any]:
    """Convert an argument's schema. Of several types the first is kept, since not every provider takes a union."""
    spec = spec if isinstance(spec, dict) else {}
    choices = spec.get("anyOf") or spec.get("oneOf") or spec.get("allOf") or ()
    spec = next((each for each in choices if isinstance(each, dict) and each.get("type") != "null"), {}) | spec
    kinds = spec["type"] if isinstance(spec.get("type"), list) else [spec.get("type")]
    kind = next((kind for kind in kinds if kind in _KINDS), "any")
    details = {key: spec[key] for key in ("enum", "items", "properties", "required") if key in spec}
    if kind == "array" and not details.get("items"):
        details["items"] = {"type": "string"}
    return {"type": kind, "description": clip(str(spec.get("description") or ""), 500), **details}


def _text_of(block: Any) -> str:
    text = getattr(getattr(block, "resource", block), "text", None)
    if isinstance(text, str):
        return text
    return f"{block.name} <{block.uri}>" if block.type == "resource_link" else f"({block.type} left out)"
