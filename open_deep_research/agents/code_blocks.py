"""Finds the action in a reply whose thought may itself speak of code."""

import ast
import re
import textwrap
import warnings
from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

_OPENING = re.compile(r"<code>")
_CLOSING = re.compile(r"</code>")
_FENCE_END = re.compile(r"^[ \t]*```|```[ \t]*$", re.MULTILINE)
_FENCED = re.compile(rf"```(\w*)[ \t]*\n(.*?)(?:{_FENCE_END.pattern})", re.DOTALL | re.MULTILINE)
_LEADING = re.compile(r"^[ \t]*<code>", re.MULTILINE)
# What is left of a closing tag or fence: on a line of its own, or at the end of the reply, where it may be nothing.
_CUT_CLOSING = re.compile(
    r"(?P<own_line>^[ \t]*(?:<|</(?!code>)\w*>?|``?)[ \t\r]*$)|(?:<|</(?:c|co|cod|code)?|(?<!`)``?)?\Z", re.MULTILINE
)
_PYTHON = ("", "py", "python", "python3", "tool_code")
_MOST_TAGS = 20


class Action(NamedTuple):
    thought: str
    code: str


def find_action(reply: str, *, complete: bool = True) -> Action | None:
    """Return the first <code> block that starts a line, else the last block of any form.

    What follows the first block was written without its result, so it never runs.
    """
    openings = list(_OPENING.finditer(reply))[:_MOST_TAGS]
    closings = [closing.start() for closing in _CLOSING.finditer(reply)][:_MOST_TAGS]
    leading: list[tuple[int, str]] = []
    others: list[tuple[int, str]] = []
    for opening in openings:
        # Code may hold the closing tag in a string, and a server's stop word may have eaten the real one.
        ends = [end for end in closings if end >= opening.end()] or [len(reply)] * complete
        bodies = [_unfenced(reply[opening.end() : end]) for end in ends]
        if bodies and (code := next(filter(_is_python, bodies), bodies[0])):
            starts_line = not reply[: opening.start()].rpartition("\n")[2].strip()
            (leading if starts_line else others).append((opening.start(), code))
    # Past the last end, each opening would be followed to the end of the reply in vain.
    last_end = max((end.end() for end in _FENCE_END.finditer(reply)), default=0)
    fences = (fence for fence in _FENCED.finditer(reply, 0, last_end) if fence[1].lower() in _PYTHON)
    others += [(fence.start(), textwrap.dedent(fence[2]).strip()) for fence in fences]
    candidates = leading + sorted(others, reverse=True)
    valid = (candidate for candidate in candidates if _is_python(candidate[1]))
    # Code that does not parse still runs if it was meant as an action, so that the model sees the error.
    meant = leading or [(start, code) for start, code in sorted(others, reverse=True) if "(" in code]
    start, code = next(valid, meant[0] if meant else (0, ""))
    return Action(reply[:start].strip(), code) if code else None


def find_mended_action(reply: str, *, complete: bool = True) -> Action | None:
    """Return the action as `find_action` does, also if its closing tag or fence is cut.

    In a reply that is not `complete`, what is left of the closing must show that the code had ended.
    """
    reply = reply.rstrip()
    for cut in islice(_CUT_CLOSING.finditer(reply), _MOST_TAGS):
        before = reply[: cut.start()]
        # Python has `</` only in comments and strings, and an open string does not parse.
        has_ended = cut["own_line"] or (cut[0].startswith("</") and "#" not in before.rpartition("\n")[2])
        if (complete or has_ended) and (action := _action_ending_at(before)):
            return action
    if not complete and (opening := _LEADING.search(reply)) and not _CLOSING.search(reply, opening.end()):
        # The action was cut, and other code in the reply is only a draft or a part of it.
        return None
    return find_action(reply, complete=complete)


def _action_ending_at(text: str) -> Action | None:
    for closing in ("\n</code>", "\n```\n</code>"):
        action = find_action(text + closing, complete=False)
        if action and _is_python(action.code) and text.rstrip("` \t\r\n").endswith(action.code.rpartition("\n")[2]):
            return action
    return None


def call_in_thought(action: Action, tools: Collection[str]) -> Action | None:
    """Return a line of the thought that is by itself a call of a tool, if any code after it only answers.

    The model took the tool for called, so what follows that line rests on a result that it made up.
    """
    called = _functions_called(action.code)
    if action.code and ("final_answer" not in called or called & set(tools)):
        return None
    lines = action.thought.splitlines()
    for number, line in enumerate(lines):
        code = line.strip(" `")
        if code.endswith(")") and _functions_called(code) & set(tools):
            return Action("\n".join(lines[:number]).strip(), code)
    return None


def parse_python(code: str) -> ast.Module:
    """Parse code, and take what does not parse for empty: the sandbox will report the error."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def _functions_called(code: str) -> set[str]:
    calls = (node for node in ast.walk(parse_python(code)) if isinstance(node, ast.Call))
    return {call.func.id for call in calls if isinstance(call.func, ast.Name)}


def _unfenced(body: str) -> str:
    fence = _FENCED.fullmatch(body.strip())
    return textwrap.dedent(fence[2] if fence else body).strip()


def _is_python(code: str) -> bool:
    """Return whether this is code to run. A lone name or value parses too, but is only markup in a thought."""
    body = parse_python(code).body
    return any(not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Name | ast.Constant)) for s in body)
