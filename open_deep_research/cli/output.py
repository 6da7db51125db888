"""What commands print. Text from pages and models is never allowed to steer the terminal."""

import argparse
import json
import re
import shutil
import sys
import textwrap
from typing import TYPE_CHECKING, Any

from open_deep_research.core.evidence import without_links
from open_deep_research.core.secrets import redact
from open_deep_research.core.text import count, file_size

if TYPE_CHECKING:
    from open_deep_research.core.result import Result, Usage

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MOST_FILES = 20


def harmless(text: str) -> str:
    return _CONTROL.sub("", text)


def say(text: str) -> None:
    print(harmless(text))


def tell(text: str) -> None:
    """Print a message for the person on stderr, apart from the result."""
    print(harmless(text), file=sys.stderr)


def complain(message: str) -> None:
    tell(f"odr: {' '.join(redact(message).split())}")


def say_json(value: Any) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=2, default=_plain)
    print(_CONTROL.sub(lambda character: f"\\u{ord(character[0]):04x}", text))


def _plain(value: Any) -> Any:
    return value.model_dump() if hasattr(value, "model_dump") else str(value)


def text_in(argument: str) -> str:
    """Return the argument, or standard input if it is a dash."""
    return sys.stdin.buffer.read().decode("utf-8-sig", errors="replace").strip() if argument == "-" else argument


def settings_in(arguments: argparse.Namespace) -> dict[str, Any]:
    from open_deep_research.core.settings import Settings

    return {name: value for name, value in vars(arguments).items() if name in Settings.model_fields}


def spent(usage: "Usage") -> str:
    parts = [count(usage.model_calls, "model call"), count(usage.tokens, "token")]
    parts += [f"${usage.cost_usd:.{2 if usage.cost_usd >= 1 else 4}f}"] if usage.cost_usd else []
    return ", ".join([*parts, f"{usage.seconds:.1f} s"])


def check_output(arguments: argparse.Namespace) -> None:
    """Refuse a file that could not be written, before anything is spent."""
    if arguments.output:
        from open_deep_research.exports.files import check_target

        check_target(arguments.output)


def write_output(result: "Result", arguments: argparse.Namespace) -> None:
    if arguments.output and result.answer:
        from open_deep_research.exports.files import export

        tell(f"Written to {export(result, arguments.output)}")


def show_result(result: "Result", arguments: argparse.Namespace) -> int:
    """Print a result and return the exit code. With `-o` it is also written to a file, and a report is not printed."""
    write_output(result, arguments)
    if arguments.json:
        say_json(result)
    elif result.status != "failed" and not (arguments.output and result.report):
        say(result.answer if result.report else _as_text(result))
    if result.files and not arguments.json:
        # A report's output is a Markdown document, which the list is no part of.
        (tell if result.report else say)(f"\n{_files_as_text(result)}")
    sys.stdout.flush()
    if result.revision and not arguments.json:
        from open_deep_research.cli.changes import show_changes

        show_changes(result)
    for warning in result.warnings:
        tell(f"Warning: {warning}")
    if result.error:
        complain(result.error)
    return 0 if result.answer else 1


def _files_as_text(result: "Result") -> str:
    lines = [f"    {file.path} ({file_size(file.size)})" for file in result.files[:_MOST_FILES]]
    if len(result.files) > _MOST_FILES:
        lines.append(f"    and {len(result.files) - _MOST_FILES:,} more, which --json lists")
    return "\n".join(["Files:", *lines])


def _as_text(result: "Result") -> str:
    parts = [result.answer or "No answer was found.", _wrapped(result.explanation)]
    for number, citation in enumerate(result.citations, 1):
        place = f", {citation.locator}" if citation.locator not in ("", f"§ {citation.title}") else ""
        lines = without_links(citation.quote).splitlines()
        # Prose that a file wraps is joined again; rows and items keep their lines.
        quote = re.sub(r"(?<=[^\n|:]{50})\n(?=[a-zA-Z(])", " ", "\n".join(filter(str.strip, lines)))
        details = [
            citation.url,
            without_links(citation.header),
            f"“{quote}”",
            "(Attributed by the run: the model cited nothing.)" if citation.attributed else "",
            *(f"({note})" for note in citation.notes),
        ]
        parts.append(
            "\n".join([f"[{number}] {citation.title}{place}", *(_wrapped(line, "    ") for line in details if line)])
        )
    return "\n\n".join(filter(None, parts))


def _wrapped(text: str, indent: str = "") -> str:
    if not sys.stdout.isatty():
        return textwrap.indent(text, indent)
    width = min(shutil.get_terminal_size().columns, 100)
    lines = (
        textwrap.fill(
            line, width, initial_indent=indent, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
        )
        for line in text.splitlines()
    )
    return "\n".join(lines)
