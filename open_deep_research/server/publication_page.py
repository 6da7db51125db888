"""A publication as a page of its own, with no script."""

from collections.abc import Callable
from html import escape

from fastapi.responses import HTMLResponse

from open_deep_research.accounts.publications import Publication
from open_deep_research.exports.html import PAGE_POLICY, as_html

UNLISTED = {"X-Robots-Tag": "noindex, nofollow, noarchive"}
_HEADERS = UNLISTED | {"Content-Security-Policy": f"{PAGE_POLICY}; frame-ancestors 'none'"}
_FOR_TEXT = {"pdf": "PDF", "docx": "Word", "md": "Markdown", "bib": "BibTeX", "json": "JSON"}
_FOR_DATA = {"xlsx": "Excel", "csv": "CSV", "pdf": "PDF", "json": "JSON"}
_STYLE = """<style>
.published { display: flex; flex-wrap: wrap; gap: .3rem 2rem; justify-content: space-between; margin: -1.5rem 0 2rem;
  padding-bottom: .7rem; border-bottom: 1px solid var(--line); color: var(--faint); font-size: .88rem; }
.published nav { display: flex; flex-wrap: wrap; gap: .3rem .9rem; }
@media print { .published { margin-top: 0; } .published nav { display: none; } }
</style>"""
_GONE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Nothing is published here</title>
<style>:root { color-scheme: light dark; } main { max-width: 34rem; margin: 18vh auto; padding: 0 1.25rem;
font: 1.0625rem/1.6 system-ui, sans-serif; }</style>
<main><h1>Nothing is published here</h1>
<p>The link has been withdrawn, or a part of it is missing. Ask whoever sent it for a new one.</p></main></html>
"""


def page_of(publication: Publication, address_of: Callable[[str], str]) -> HTMLResponse:
    """Return the page. `address_of` gives the address of its download in a format."""
    result, day = publication.result(), publication.created
    formats = _FOR_TEXT if result.data is None else _FOR_DATA
    links = "".join(f'<a href="{escape(address_of(each))}" download>{name}</a>' for each, name in formats.items())
    header = (
        f'{_STYLE}<header class="published" lang="en"><span>Researched by a language model. Published on '
        f'<time datetime="{day:%Y-%m-%d}">{day.day} {day:%B %Y}</time>.</span>'
        f'<nav aria-label="Downloads"><span>Download</span>{links}</nav></header>\n'
    )
    return HTMLResponse(as_html(result, header).encode(errors="replace"), headers=_HEADERS)


def missing_page() -> HTMLResponse:
    return HTMLResponse(_GONE, 404, _HEADERS)
