"""From Markdown that nobody vouches for to blocks."""

import base64
import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby

from markdown_it import MarkdownIt
from markdown_it.common.normalize_url import normalizeLink
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.rules_inline.state_inline import Delimiter
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from open_deep_research.citations.segments import Flag, Marker, segment_at
from open_deep_research.core.addresses import host_of
from open_deep_research.core.result import Figure
from open_deep_research.exports.document import (
    EAST_ASIAN,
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
    text_of,
    writable,
)

# Models write <br> in table cells, where Markdown has no line break of its own.
_LINE_BREAK = re.compile(r"<br ?/?>")
_UNSPACED = re.compile(f"[{EAST_ASIAN}\uac00-\ud7a3]")
_BRACKET = re.compile(r"\\.|`[^`]*+`|[\[\]]")
_DEEPEST_LINK = 4
_STYLES = {"strong": "bold", "em": "italic", "s": "struck"}


def web_link(address: str) -> str:
    """Return the address, fit for any format's link. Empty unless it is a web address."""
    address = one_line(address)
    return normalizeLink(address) if re.match("(?i)https?://", address) and host_of(address) else ""


def parse(text: str, citations: int = 0, figures: Sequence[Figure] = ()) -> list[Block]:
    """Parse Markdown into blocks. `[n]` is a marker only if there are that many citations."""
    return _Reader(citations, figures).read(text)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        # Every link is parsed, so that one that is refused later still leaves its words.
        return True


class _Reader:
    def __init__(self, citations: int, figures: Sequence[Figure]) -> None:
        self._citations = citations
        # Without reference links, `[1]: address` cannot redirect a marker.
        self._parser = _Parser("js-default").disable("reference")
        self._parser.inline.ruler.before("link", "own", self._own_syntax)
        self._parser.inline.ruler.before("link", "plain_bracket", self._plain_bracket)
        self._link_starts = cache(_link_starts)
        self._parser.inline.ruler.before("emphasis", "east_asian_bold", _east_asian_bold)
        self._parser.core.ruler.after("block", "surplus_cells", _keep_surplus_cells)
        self._figures = {normalizeLink(figure.name): figure for figure in figures}
        self._top_level = 1

    def read(self, text: str) -> list[Block]:
        tokens = self._parser.parse(writable(text))
        self._top_level = min((int(token.tag[1]) for token in tokens if token.type == "heading_open"), default=1)
        return self._blocks(SyntaxTreeNode([_childless(token) for token in tokens]))

    def _own_syntax(self, state: StateInline, silent: bool) -> bool:
        if silent or state.src[state.pos] not in "[<":
            return False
        segment = segment_at(state.src, state.pos, state.posMax)
        if line_break := _LINE_BREAK.match(state.src, state.pos, state.posMax):
            kind, text = "hardbreak", line_break[0]
        elif isinstance(segment, Marker) and segment.number and segment.number <= self._citations:
            kind, text = "cite", segment.text
        elif isinstance(segment, Flag):
            kind, text = "mark", segment.text
        else:
            return False
        state.push(kind, "", 0).content = re.sub(r"\\([!-/:-@\\^-`{-~])", r"\1", one_line(text))
        state.pos += len(text)
        return True

    def _plain_bracket(self, state: StateInline, silent: bool) -> bool:
        """Take a bracket that starts no link as text. The parser would search the rest of the paragraph for each."""
        size = 2 if state.src.startswith("![", state.pos, state.posMax) else 1
        bracket = state.pos + size - 1
        if state.src[bracket] != "[" or bracket in self._link_starts(state.src):
            return False
        # The bracket of `![1]` may still start a marker.
        if not silent:
            state.pending += state.src[state.pos]
        state.pos += 1
        return True

    def _blocks(self, parent: SyntaxTreeNode) -> list[Block]:
        return [block for node in parent.children for block in self._block(node)]

    def _block(self, node: SyntaxTreeNode) -> Iterator[Block]:
        match node.type:
            case "heading":
                yield HeadingBlock(min(int(node.tag[1]) - self._top_level + 1, 5), self._spans(node))
            case "paragraph":
                parts = self._inline(node.children[0].meta["inline"], pictures=True)
                for _, group in groupby(parts, type):
                    run = list(group)
                    yield from (part for part in run if isinstance(part, Picture))
                    if spans := _tidy([part for part in run if isinstance(part, TextRun)]):
                        yield Paragraph(spans)
            case "fence" | "code_block":
                language = re.match(r"[\w+#.-]*", node.info.strip())
                yield Code(node.content.rstrip("\n"), language[0] if language else "")
            case "blockquote":
                yield Quote(self._blocks(node))
            case "bullet_list" | "ordered_list":
                start = int(node.attrs.get("start", 1)) if node.type == "ordered_list" else None
                yield Items(start, [self._blocks(item) for item in node.children])
            case "table":
                rows = [row.children for part in node.children for row in part.children]
                alignments = [str(cell.attrs.get("style", "left")).rpartition(":")[2] for cell in rows[0]]
                yield TableBlock([[self._spans(cell) for cell in row] for row in rows], alignments)
            case "hr":
                yield RuleBlock()

    def _spans(self, node: SyntaxTreeNode) -> list[TextRun]:
        return self._only_spans(node.children[0].meta["inline"])

    def _only_spans(self, tokens: list[Token]) -> list[TextRun]:
        return _tidy([part for part in self._inline(tokens, pictures=False) if isinstance(part, TextRun)])

    def _inline(self, tokens: list[Token], *, pictures: bool) -> Iterator[TextRun | Picture]:
        styles = [TextRun("")]
        for token in tokens:
            style = styles[-1]
            if token.nesting < 0:
                styles.pop()
            elif token.type == "link_open":
                styles.append(replace(style, link=web_link(str(token.attrs["href"]))))
            elif token.nesting > 0:
                styles.append(replace(style, **{_STYLES[token.tag]: True}))  # type: ignore[arg-type]
            elif token.type == "image":
                yield from self._image(token, pictures)
            elif token.type in ("cite", "mark"):
                yield replace(style, text=token.content, kind="cite" if token.type == "cite" else "mark", link="")
            elif token.type == "hardbreak":
                yield TextRun("\n", "break")
            else:
                # An entity such as &#12; brings controls back.
                text = " " if token.type == "softbreak" else re.sub(r"[\t\n]", " ", writable(token.content))
                yield replace(style, text=text, kind="code" if token.type == "code_inline" else "text")

    def _image(self, token: Token, pictures: bool) -> Iterator[TextRun | Picture]:
        address, caption = str(token.attrs["src"]), self._only_spans(token.children or [])
        if pictures and (figure := self._figures.get(address)) and (picture := _picture(figure, caption)):
            yield picture
        else:
            yield TextRun("(picture not shown", link=web_link(address))
            yield from [TextRun(": "), *caption, TextRun(")")] if caption else [TextRun(")")]


def _link_starts(text: str) -> set[int]:
    """Return the offset of each bracket whose partner is followed by a target."""
    starts, unclosed = set(), deque[int](maxlen=_DEEPEST_LINK)
    for bracket in _BRACKET.finditer(text):
        if bracket[0] == "[":
            unclosed.append(bracket.start())
        elif bracket[0] == "]" and unclosed:
            start = unclosed.pop()
            if text.startswith("(", bracket.end()):
                starts.add(start)
    return starts


def _east_asian_bold(state: StateInline, silent: bool) -> bool:
    """Accept bold that ends in punctuation with no space after it, as in `**结论：**这`. CommonMark does not."""
    text, start = state.src, state.pos
    before, after = text[start - 1 : start] or " ", text[start + 2 : start + 3] or " "
    if silent or not text.startswith("**", start, state.posMax) or "*" in before + after:
        return False
    if not _UNSPACED.search(before + after):
        return False
    for _ in range(2):
        state.push("text", "", 0).content = "*"
        state.delimiters.append(
            Delimiter(ord("*"), 2, len(state.tokens) - 1, -1, not after.isspace(), not before.isspace())
        )
    state.pos += 2
    return True


def _keep_surplus_cells(state: StateCore) -> None:
    """Keep the cells that a row has beyond its header. Markdown would drop them, with any marker or audit mark."""
    lines = state.src.split("\n")
    cells: list[str] = []
    for index, token in enumerate(state.tokens):
        if token.type == "tr_open" and token.map:
            cells = escapedSplit(lines[token.map[0]].lstrip("> \t").removeprefix("|"))
        elif token.type in ("td_close", "th_close"):
            del cells[:1]
        elif token.type == "tr_close" and state.tokens[index - 1].type == "td_close":
            last = state.tokens[index - 2]
            last.content = " | ".join(filter(None, [last.content, *map(str.strip, cells)]))


def _childless(token: Token) -> Token:
    """Keep inline tokens flat, since emphasis can nest deeper than Python's stack."""
    return token.copy(children=None, meta={"inline": token.children or []}) if token.type == "inline" else token


def _tidy(spans: list[TextRun]) -> list[TextRun]:
    """Join text of one style, and drop blanks at both ends."""
    joined: list[TextRun] = []
    for style, group in groupby((span for span in spans if span.text), lambda span: replace(span, text="")):
        run = list(group)
        joined += [replace(style, text=text_of(run))] if style.kind in ("text", "code") else run
    filled = [index for index, span in enumerate(joined) if span.text.strip()]
    if not filled:
        return []
    joined = joined[filled[0] : filled[-1] + 1]
    joined[0] = replace(joined[0], text=joined[0].text.lstrip(" "))
    joined[-1] = replace(joined[-1], text=joined[-1].text.rstrip(" "))
    return joined


def _picture(figure: Figure, caption: list[TextRun]) -> Picture | None:
    from PIL import Image

    try:
        png = base64.b64decode(figure.png)
        with Image.open(io.BytesIO(png), formats=["PNG"]) as image:
            image.load()
            return Picture(figure.name, caption, png, *image.size)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
