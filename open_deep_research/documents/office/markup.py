"""Write the Markdown that documents and presentations share: styled runs, blocks and tables."""

import re
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from open_deep_research.documents.html.draft import LINE
from open_deep_research.documents.html.links import Links
from open_deep_research.documents.html.tables import Cell, write_grid

_RAISED_AS_IS = re.compile(r"\[.*\]|st|nd|rd|th|[®™©℠*†‡°]+")
_ONE_TERM = re.compile(r"[-−+]?\w+")


class RunStyle(NamedTuple):
    emphasis: str = ""
    script: str = ""
    """ "^" if raised, "_" if lowered."""
    is_struck: bool = False
    is_hidden: bool = False


PLAIN = RunStyle()
Run = tuple[RunStyle, str]


class Block(NamedTuple):
    text: str
    is_item: bool = False


def emphasis(*, bold: bool, italic: bool) -> str:
    return ("**" if bold else "") + ("*" if italic else "")


def join_runs(runs: list[Run], *, emphasise: bool = True) -> str:
    if all(look == PLAIN for look, _ in runs):
        return "".join([text for _, text in runs])
    spans = [(look, "".join([text for _, text in group])) for look, group in groupby(runs, itemgetter(0))]
    written = [""]
    for index, (look, text) in enumerate(spans, 1):
        if look != PLAIN and (words := text.strip()):
            before = written[-1][-1:] if text[0] == words[0] else " "
            after = spans[index][1][:1] if index < len(spans) and text[-1] == words[-1] else " "
            text = text.replace(words, _marked(words, look, before, after, emphasise), 1)
        written.append(text)
    return "".join(written)


def _marked(words: str, look: RunStyle, before: str, after: str, emphasise: bool) -> str:
    if look.script:
        is_formula = look.script == "_" and words.isdecimal() and before.isalpha()
        if not is_formula and not _RAISED_AS_IS.fullmatch(words):
            is_one_term = _ONE_TERM.fullmatch(words) and not after.isalnum()
            words = look.script + (words if is_one_term else f"({words})")
    # Marks inside a word or a number would split it.
    elif emphasise and len(words) > 1 and not before.isalnum() and before != "*" and not after.isalnum():
        words = f"{look.emphasis}{words}{look.emphasis}"
    if look.is_struck:
        words = f"~~{words}~~"
    return f"[hidden: {words}]" if look.is_hidden else words


def link(text: str, address: str) -> str:
    target, words = Links("").target(address), text.strip()
    if not words or not target or words in (target, target.removeprefix("mailto:")):
        return text
    return text.replace(words, f"[{words}]({target})", 1)


def picture(description: str) -> str:
    return f"[Picture: {' '.join(description.split())}]" if description.strip() else ""


def comment(author: str, text: str, about: str = "") -> str:
    return f"Comment{f' by {author}' if author else ''}{f' on “{about}”' if about else ''}: {text}"


def join_blocks(blocks: Iterable[Block]) -> str:
    parts, follows_item = [], False
    for text, is_item in blocks:
        if text:
            parts += ["\n" if is_item and follows_item else "\n\n", text]
            follows_item = is_item
    return "".join(parts[1:])


def one_line(markdown: str) -> str:
    """Flatten blocks, or even a table, to one line."""
    parts = [""]
    for line in markdown.split("\n"):
        if line.startswith("|---|"):
            continue
        if line.startswith("| ") and line.endswith(" |"):
            line = line[2:-2].replace(" | ", ", ").replace("\\|", "|")
        if line := line.strip():
            # Names or figures stacked in a cell must not run together.
            parts += ["; " if parts[-1][-1:].isalnum() and not line[0].islower() else " ", line]
    return " ".join("".join(parts).split())


def cell(blocks: Iterable[Block], *, rows: int = 1, columns: int = 1, is_header: bool = False) -> Cell:
    text = one_line("\n".join([block.text for block in blocks])).replace("|", r"\|")
    return Cell(text, is_header, max(rows, 1), min(max(columns, 1), 1000))


def table(rows: list[list[Cell]]) -> str:
    """Write a pipe table. In `rows`, a spanning cell is only in the first row and column that it covers."""
    if not any(rows):
        return ""
    # Headers are seldom marked. A first row that spans both ways shows how many rows they take.
    depth = max((head.rows for head in rows[0]), default=1) if any(head.columns > 1 for head in rows[0]) else 1
    if depth > 1:
        rows = [[head._replace(is_header=True) for head in row] for row in rows[:depth]] + rows[depth:]
    return write_grid([rows]).replace(LINE, "\n")


def integer(text: str | None, default: int = 0) -> int:
    return int(text) if text and re.fullmatch(r"-?\d{1,9}", text) else default
