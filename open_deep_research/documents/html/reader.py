"""Read a web page: its main content if that can be found, else all of it."""

import re
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser, LexborNode

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document, without_links
from open_deep_research.documents.card_sources import card_of_page
from open_deep_research.documents.html.controls import CONTROL_LINE, SCRIPTS, Controls
from open_deep_research.documents.html.draft import BLOCK, lift_anchors, render
from open_deep_research.documents.html.links import Links
from open_deep_research.documents.html.parse import keep_readable, parse
from open_deep_research.documents.html.prune import Pruner
from open_deep_research.documents.html.writer import Writer

_LONGEST_MARKUP = 50_000_000
_LITTLE_TEXT = 250
_MUCH_MARKUP = 10_000
_EMPTY_APPLICATION = ":is(#root, #app, #__next, #__nuxt, app-root):empty"
_ASKS_FOR_SCRIPT = re.compile(
    r"(?:enable|turn on|activate|requires?|needs?|without)\b.{0,30}javascript|javascript.{0,30}(?:abled|required)"
    r"|\A\W*(?:loading|please wait)\W*\Z",
    re.IGNORECASE,
)
_REFRESH_TARGET = re.compile(r"""url\s*=\s*['"]?([^'"]+)""", re.IGNORECASE)

MAY_NEED_RENDERING = "The page may need JavaScript rendering: its HTML seems to lack content."
EMPTY_CONTAINER = "A table or container on the page is empty, and a script may fill it."


class NeedsJavaScriptError(DocumentError):
    """A page whose HTML holds no text until its scripts have run."""


def read_html(markup: str, *, url: str = "", whole_page: bool = False) -> Document:
    if len(markup) > _LONGEST_MARKUP:
        raise DocumentError(f"it is too large for a web page (the limit is {_LONGEST_MARKUP:,} characters)")
    tree = parse(markup)
    title, card = _title(tree), card_of_page(tree)
    links = Links(url, _attribute(tree, "base[href]", "href"))
    has_script = tree.css_first(SCRIPTS) is not None
    refresh = _REFRESH_TARGET.search(_attribute(tree, 'meta[http-equiv="refresh" i]', "content"))
    moved_to = links.target(refresh[1]) if refresh else ""
    writer = Writer(links)
    notes: list[str] = []

    controls = Controls(tree, links)
    body = _readable_body(tree)
    if whole_page:
        controls.write_into(body)
    if whole_page and body.tag == "body":
        from open_deep_research.documents.html.whole import write_whole

        draft = write_whole(body, writer, links)
    elif whole_page:
        draft = writer.write_page(body)
    else:
        draft = _write_main(body, title, writer, controls)
        if not draft:
            unpruned = parse(markup)
            controls = Controls(unpruned, links)
            body = _readable_body(unpruned)
            controls.write_into(body)
            draft = writer.write_page(body)
            notes = [MAY_NEED_RENDERING] if has_script else []
    text, anchors = lift_anchors(render(draft), writer.anchor_names)
    text = text.rstrip()

    words = without_links(CONTROL_LINE.sub("", text)) if len(text) < 8 * _LITTLE_TEXT else text
    if len(words) < _LITTLE_TEXT:
        is_only_a_form = bool(text) and not words.strip()
        if moved_to:
            text = f"{text}\n\n[This page redirects]({moved_to})".lstrip()
        elif has_script and _is_only_a_notice(words) and not (whole_page and text) and not is_only_a_form:
            raise NeedsJavaScriptError("the page needs JavaScript rendering, since its HTML holds scripts but no text")
        elif has_script and (
            tree.css_first(_EMPTY_APPLICATION) or len(markup) > _MUCH_MARKUP or _ASKS_FOR_SCRIPT.search(words)
        ):
            notes = [MAY_NEED_RENDERING]
    if controls.needs_rendering:
        notes = [MAY_NEED_RENDERING]
    if controls.has_gap:
        notes.append(EMPTY_CONTAINER)
    if not text:
        raise DocumentError("the page has no text")
    anchors = {unquote(name): offset for name, offset in anchors.items() if "%" in name} | anchors
    return card.onto(Document(text, title=card.title or title, anchors=anchors, notes=tuple(notes)))


def _is_only_a_notice(words: str) -> bool:
    if words.strip() and not _ASKS_FOR_SCRIPT.search(words):
        return False
    return sum(len(line) for line in words.splitlines() if not _ASKS_FOR_SCRIPT.search(line)) < 30


def _write_main(body: LexborNode, title: str, writer: Writer, controls: Controls) -> str:
    """Return the draft of the main content; empty if pruning leaves too little."""
    before = len(body.text(strip=True))
    headline = body.css_first("h1")
    pruner = Pruner(body, title)
    has_headline = pruner.root.css_first("h1") is not None
    root = pruner.prune()
    after = len(root.text(strip=True))
    if not after or (after < _LITTLE_TEXT and after < before / 10):
        return ""
    controls.write_into(root)
    draft = writer.write_page(root)
    if headline is not None and not has_headline and headline.css_first("a, img") is None:
        draft = f"# {writer.write(headline).replace(BLOCK, ' ')}{BLOCK}{draft}" if headline.text(strip=True) else draft
    return draft


def _readable_body(tree: LexborHTMLParser) -> LexborNode:
    keep_readable(tree)
    body = tree.body or tree.css_first("frameset")
    if body is None:
        raise DocumentError("the page has no text")
    return body


def _title(tree: LexborHTMLParser) -> str:
    title, headline = tree.css_first("title:not(svg title)"), tree.css_first("h1")
    return (
        (title.text().strip() if title else "")
        or _attribute(tree, 'meta[property="og:title"]', "content")
        or (headline.text().strip("¶ \n") if headline else "")
    )


def _attribute(tree: LexborHTMLParser, selector: str, name: str) -> str:
    node = tree.css_first(selector)
    return node.attributes.get(name) or "" if node else ""
