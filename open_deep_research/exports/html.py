"""HTML with no script, which loads nothing."""

import base64
from collections.abc import Callable
from html import escape
from importlib.resources import files

from open_deep_research.core.result import Citation, Result
from open_deep_research.core.text import clip
from open_deep_research.exports.compose import body, compose, quote_of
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
    text_of,
)
from open_deep_research.exports.folders import without_folders
from open_deep_research.exports.parse import parse

PAGE_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
_LONGEST_QUOTE = 1500


def _button(number: int) -> str:
    return f'<button type="button" class="cite" data-citation="{number}">[{number}]</button>'


def body_html(result: Result, marker: Callable[[int], str] = _button) -> str:
    """Return the body alone, for a page with its own title, sources and style. `marker` writes a citation's number."""
    return _Writer(marker).blocks(body(result))


def markdown_html(text: str, citations: int = 0) -> str:
    """Return any Markdown as `body_html` would. `[n]` is a marker only if there are that many citations."""
    return _Writer(_button).blocks(parse(text, citations))


def as_html(result: Result, header: str = "") -> str:
    """Return a whole page. `header` is HTML that goes above the title."""
    document = compose(result)
    cards = [_card(citation) for citation in without_folders(result).citations]

    def marker(number: int) -> str:
        link = f'<a class="cite" data-citation="{number}" href="#source-{number}">[{number}]</a>'
        return f'<span class="cited">{link}{cards[number - 1]}</span>'

    return f"""<!doctype html>
<html lang="{escape(document.language)}">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{PAGE_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<title>{escape(document.title)}</title>
<style>
{files(__package__).joinpath("page.css").read_text(encoding="utf-8")}</style>
</head>
<body>
<main{' class="wide"' if result.table else ""}>
{header}<h1 dir="auto">{escape(document.title)}</h1>
{_Writer(marker).blocks(document.blocks)}
</main>
</body>
</html>
"""


def _card(citation: Citation) -> str:
    source = one_line(" · ".join(filter(None, [citation.title or citation.url, citation.locator])))
    quote = quote_of(citation)
    quote = quote if len(quote) <= _LONGEST_QUOTE else quote[:_LONGEST_QUOTE] + "…"
    return (
        f'<span class="card" role="tooltip" hidden><span class="quote" dir="auto">{escape(quote)}</span>'
        f'<span class="source">{escape(clip(source, 200))}</span></span>'
    )


class _Writer:
    def __init__(self, marker: Callable[[int], str]) -> None:
        self._marker = marker

    def blocks(self, blocks: list[Block]) -> str:
        return "\n".join(map(self._block, blocks))

    def _block(self, block: Block) -> str:
        match block:
            case HeadingBlock(level, spans):
                return f'<h{level + 1} dir="auto">{self._inline(spans)}</h{level + 1}>'
            case Paragraph(spans, role):
                kind = "" if role == "body" else f' class="{role}"'
                return f'<p{kind} dir="auto">{self._inline(spans)}</p>'
            case Code(text):
                return f"<pre><code>{escape(text)}</code></pre>"
            case Quote(blocks):
                return f"<blockquote>{self.blocks(blocks)}</blockquote>"
            case Items(start, items):
                inner = "\n".join(f"<li>{self.blocks(item)}</li>" for item in items)
                return f"<ul>{inner}</ul>" if start is None else f'<ol start="{start}">{inner}</ol>'
            case TableBlock([header, *rows], alignments):
                head, rest = self._row(header, "th", alignments), (self._row(row, "td", alignments) for row in rows)
                return f'<div class="table"><table><thead>{head}</thead><tbody>{"".join(rest)}</tbody></table></div>'
            case Picture(name, caption, png):
                source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
                image = f'<img src="{source}" alt="{escape(text_of(caption) or one_line(name))}">'
                return f"<figure>{image}<figcaption>{self._inline(caption)}</figcaption></figure>"
        assert isinstance(block, RuleBlock)
        return "<hr>"

    def _row(self, row: list[list[TextRun]], tag: str, alignments: list[str]) -> str:
        cells = ""
        for cell, side in zip(row, alignments, strict=True):
            length = len(text_of(cell).encode())
            size = " short" if length <= 12 else " long" if length > 30 else ""
            cells += f'<{tag} class="{side}{size}">{self._inline(cell)}</{tag}>'
        return f"<tr>{cells}</tr>\n"

    def _inline(self, spans: list[TextRun]) -> str:
        return "".join(map(self._span, spans))

    def _span(self, span: TextRun) -> str:
        text = escape(span.text)
        match span.kind:
            case "cite":
                return self._marker(span.number)
            case "target":
                return f'<span class="number" id="source-{span.number}">{self._marker(span.number)}</span>'
            case "mark":
                return f'<mark class="audit">{text}</mark>'
            case "break":
                return "<br>"
        tags = {"code": span.kind == "code", "strong": span.bold, "em": span.italic, "s": span.struck}
        for tag in filter(tags.get, tags):
            text = f"<{tag}>{text}</{tag}>"
        return f'<a href="{escape(span.link)}" rel="noopener noreferrer">{text}</a>' if span.link else text
