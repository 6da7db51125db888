"""Markdown, written afresh from the parsed blocks, so that no viewer finds HTML or a remote picture in it."""

import base64
import re
from collections.abc import Callable
from itertools import groupby
from urllib.parse import quote

from open_deep_research.core.result import Result
from open_deep_research.exports.compose import compose
from open_deep_research.exports.document import (
    Block,
    Code,
    HeadingBlock,
    Items,
    Paragraph,
    Picture,
    Quote,
    RuleBlock,
    TableBlock,
    TextRun,
    one_line,
)

_SYNTAX = re.compile(r"[\\`*\[\]|~]|(?<![^\W_])_|_(?![^\W_])|<(?=[A-Za-z/!?]|[^\s<>]*@|$)|&(?=#?\w+;)|(?<= )#(?=#*$)")
_BLOCK_START = re.compile(r"^(?:\d{1,9}(?=[.)](?: |$))|(?=[#>=]|[-+](?:[- ]|$)))", re.MULTILINE)
# Viewers see no emphasis that ends in one of these and runs straight on into a word.
_OUTSIDE_EMPHASIS = " 、。，：；！？「」『』（）《》"
_COLUMN_RULES = {"left": "---", "center": ":-:", "right": "--:"}


def plain(text: str) -> str:
    """Escape a page's text and put it on one line, so that it stays text anywhere in Markdown."""
    return _no_block(_escaped(one_line(text)))


def embedded(picture: Picture) -> str:
    return f"data:image/png;base64,{base64.b64encode(picture.png).decode()}"


def as_markdown(result: Result, place: Callable[[Picture], str] = lambda picture: quote(picture.name)) -> str:
    """Return the whole document. `place` gives the address that stands for a figure, already escaped."""
    document = compose(result)
    return f"# {plain(document.title)}\n\n{_blocks(document.blocks, place)}\n"


def as_message(result: Result) -> str:
    """Return the document for a chat. An answer needs no title there, and a figure has only its caption."""
    document = compose(result)
    blocks: list[Block] = [Paragraph(each.caption) if isinstance(each, Picture) else each for each in document.blocks]
    title = f"# {plain(document.title)}\n\n" if result.report or result.table else ""
    return title + _blocks(blocks, lambda picture: picture.name)


def _escaped(text: str) -> str:
    return _SYNTAX.sub(r"\\\g<0>", text)


def _no_block(text: str) -> str:
    return _BLOCK_START.sub(r"\g<0>\\", text)


def _blocks(blocks: list[Block], place: Callable[[Picture], str]) -> str:
    return "\n\n".join(_block(block, place) for block in blocks)


def _block(block: Block, place: Callable[[Picture], str]) -> str:
    match block:
        case HeadingBlock(level, spans):
            return f"{'#' * (level + 1)} {_inline(spans, ' ')}"
        case Paragraph(spans, role):
            text = _no_block(re.sub(r"\n +", "\n", _inline(spans, "  \n")))
            return _indented(text, "> ", "> ") if role == "warning" else text
        case Code(text, language):
            fence = _fence(text, 3)
            return f"{fence}{language}\n{text}\n{fence}"
        case Quote(blocks):
            return _indented(_blocks(blocks, place), "> ", "> ")
        case Items(start, items):
            bullets = ["- " if start is None else f"{start + index}. " for index in range(len(items))]
            texts = [_blocks(item, place) for item in items]
            return "\n".join(_indented(text, b, " " * len(b)) for b, text in zip(bullets, texts, strict=True))
        case TableBlock(rows, alignments):
            lines = [[_inline(cell, " · ", in_table=True) for cell in row] for row in rows]
            lines.insert(1, [_COLUMN_RULES[alignment] for alignment in alignments])
            return "\n".join(f"| {' | '.join(line)} |" for line in lines)
        case Picture(caption=caption):
            picture = f"![{_inline(caption, ' ')}]({place(block)})"
            # Viewers hide a picture's own text, and an audit mark must be seen.
            return f"{picture}\n\n{_block(Paragraph(caption), place)}" if caption else picture
        case RuleBlock():
            return "***"


def _indented(text: str, first: str, others: str) -> str:
    lines = enumerate(text.split("\n"))
    return "\n".join(
        (others if i else first) + line if line else (others if i else first).rstrip() for i, line in lines
    )


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _inline(spans: list[TextRun], line_break: str, *, in_table: bool = False) -> str:
    def leaf(span: TextRun) -> str:
        if span.kind == "code":
            fence, pad = _fence(span.text, 1), " " if "`" in span.text else ""
            return fence + pad + (span.text.replace("|", r"\|") if in_table else span.text) + pad + fence
        if span.kind == "mark":
            mark = f"[{_escaped(span.text[1:-1])}]"
            return mark if span.bold else f"**{mark}**"
        return _escaped(span.text) if span.kind == "text" else line_break if span.kind == "break" else span.text

    def styled(spans: list[TextRun], styles: list[tuple[str, str]]) -> str:
        if not styles:
            return _joined([leaf(span) for span in spans])
        (name, sign), parts = styles[0], []
        for value, group in groupby(spans, lambda span: getattr(span, name)):
            run = list(group)
            text = styled(run, styles[1:])
            if value and name == "link":
                target = value.replace("(", "%28").replace(")", "%29")
                text = f"<{value}>" if [span.text for span in run] == [value] else f"[{text}]({target})"
            elif value and (core := text.strip().strip(_OUTSIDE_EMPHASIS)):
                text = text.replace(core, sign + core + sign, 1)
            parts.append(text)
        return _joined(parts)

    return styled(spans, [("bold", "**"), ("italic", "*"), ("struck", "~~"), ("link", "")])


def _joined(parts: list[str]) -> str:
    """Keep neighbours from forming a picture, a link or a link's definition, and from undoing a mark's bold."""
    for index in range(1, len(parts)):
        before, after = parts[index - 1], parts[index]
        if (before.endswith("]**") and after[:1].isalnum()) or (after.startswith("**[⚠") and before[-1:].strip()):
            parts[index] = " " + after
        elif before.endswith("!") and after.startswith("[") and "](" in after:
            parts[index - 1] = before[:-1] + r"\!"
        elif before.endswith("]") and (after.startswith("(") or (after.startswith(":") and before.startswith("["))):
            parts[index] = "\\" + after
    return "".join(parts)
