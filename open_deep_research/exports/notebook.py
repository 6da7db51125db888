"""A result as the output of a notebook's cell. It takes the notebook's own fonts and colours, and loads nothing."""

from html import escape

from open_deep_research.core.evidence import without_links
from open_deep_research.core.result import Citation, Result
from open_deep_research.core.text import clip, count, file_size
from open_deep_research.exports.folders import without_folders
from open_deep_research.exports.html import body_html
from open_deep_research.exports.parse import web_link

_LONGEST_QUOTE = 600
_MOST_FILES = 20
_SOURCES_SHOWN_OPEN = 5
_STYLE = """<style>
.odr-result { max-width: 52em; line-height: 1.5; overflow-wrap: break-word; }
.odr-result img { max-width: 100%; background: #fff; }
.odr-result figure { margin: 1em 0; }
.odr-result .table { overflow-x: auto; }
.odr-result .left { text-align: start; }
.odr-result .warning { padding: .3em .8em; border-left: 3px solid #d98e04; background: #d98e0422; }
.odr-result blockquote { margin: .2em 0 .7em; padding: 0 .8em; border-left: 3px solid #8885; white-space: pre-line; }
.odr-result summary { display: list-item; cursor: pointer; font-weight: 600; }
.odr-result small, .odr-result figcaption { opacity: .7; }
</style>"""


def as_notebook_html(result: Result) -> str:
    result = without_folders(result)

    def marker(number: int) -> str:
        return f'<sup title="{escape(_quote(result.citations[number - 1]))}">[{number}]</sup>'

    notices = [f"Error: {result.error}"] if result.error else []
    notices += [f"Warning: {warning}" for warning in result.warnings]
    parts = [
        f'<h3 dir="auto">{escape(result.report.title if result.report else clip(result.question, 300))}</h3>',
        *(f'<p class="warning">{escape(notice)}</p>' for notice in notices),
        body_html(result, marker),
        _files(result),
        _sources(result.citations),
        f"<p><small>{escape(_summary(result))}</small></p>",
    ]
    # Without these two classes, Jupyter reads the text between two prices as TeX.
    return f'{_STYLE}<div class="odr-result tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _quote(citation: Citation) -> str:
    lines = without_links(f"{citation.header}\n{citation.quote}").strip()
    return lines if len(lines) <= _LONGEST_QUOTE else f"{lines[:_LONGEST_QUOTE]}…"


def _sources(citations: list[Citation]) -> str:
    if not citations:
        return ""
    state = " open" if len(citations) <= _SOURCES_SHOWN_OPEN else ""
    items = "".join(map(_source, citations))
    return f"<details{state}><summary>{count(len(citations), 'citation')}</summary><ol>{items}</ol></details>"


def _source(citation: Citation) -> str:
    title = escape(citation.title or citation.url)
    if link := web_link(citation.url):
        title = f'<a href="{escape(link)}" target="_blank" rel="noopener noreferrer">{title}</a>'
    details = escape(" · ".join(filter(None, [citation.locator, citation.url, *citation.notes])))
    return f'<li>{title} <small>{details}</small><blockquote dir="auto">{escape(_quote(citation))}</blockquote></li>'


def _files(result: Result) -> str:
    items = [f"<code>{escape(file.name)}</code> ({file_size(file.size)})" for file in result.files[:_MOST_FILES]]
    if len(result.files) > _MOST_FILES:
        items.append(f"and {len(result.files) - _MOST_FILES:,} more")
    return f"<p><strong>Files:</strong> {', '.join(items)}</p>" if items else ""


def _summary(result: Result) -> str:
    usage = result.usage
    cost = f"${usage.cost_usd:.4f}" if usage.cost_usd else ""
    parts = [result.status, count(usage.tokens, "token"), cost, f"{usage.seconds:.1f} s", result.run_id]
    return " · ".join(filter(None, parts))
