"""A page after rendering, clicks or a form, as a source of its own; and what a reader is told about its controls."""

from dataclasses import replace
from itertools import takewhile

from open_deep_research.browser import chromium
from open_deep_research.browser.actions import Click, Fill, has_actions, normalised, split_actions, with_actions
from open_deep_research.browser.fetcher import Fetcher
from open_deep_research.core.budget import Budget
from open_deep_research.core.clock import now
from open_deep_research.core.errors import FetchError, RefusedError
from open_deep_research.core.evidence import Source
from open_deep_research.core.text import clip
from open_deep_research.documents.html.controls import CONTROL_LINE
from open_deep_research.documents.html.reader import EMPTY_CONTAINER, MAY_NEED_RENDERING

_MORE = "There may be more behind"


def load_state(fetcher: Fetcher, address: str, budget: Budget) -> Source:
    """Fetch a page anew and do what its address says. Raises FetchError or DocumentError."""
    url, actions = split_actions(address)
    fetcher.require_web(url)
    if fetcher.archive.original_of(url):
        raise FetchError("An archived copy cannot be rendered, clicked or filled in")
    if not actions:
        document, done = fetcher.pages.render(url, budget), ["The page was read after JavaScript rendering."]
    elif not fetcher.settings.interactive:
        raise RefusedError("Refused: clicking and filling in forms need --interactive, which only the user can set")
    elif program := chromium.find_browser(fetcher.settings.browser):
        response, done = chromium.interact(fetcher.client.fetch(url, budget), actions, fetcher.client, program, budget)
        document = fetcher.pages.read(response, budget)
    else:
        raise FetchError('Clicking and filling in forms need Chromium with the "render" extra')
    notes = [note for note in document.notes if note not in (MAY_NEED_RENDERING, EMPTY_CONTAINER)]
    return Source(with_actions(url, actions), replace(document, notes=(*done, *notes)), now())


def with_button_note(source: Source, *, interactive: bool) -> Source:
    """Add a note that the page may hold more, so that nobody takes its first rows for all."""
    labels = [clip(label, 40) for kind, label in CONTROL_LINE.findall(source.text) if kind == "Button"]
    if not labels or any(note.startswith(_MORE) for note in source.document.notes):
        return source
    note = f"{_MORE} the button {' or '.join(f'“{label}”' for label in labels[:3])}."
    if not interactive:
        note += " Clicking needs --interactive."
    return replace(source, document=replace(source.document, notes=(*source.document.notes, note)))


def gap_notes(source: Source) -> list[str]:
    """Return the notes that say that a part of the page may be missing."""
    return [note for note in source.document.notes if note == EMPTY_CONTAINER or note.startswith(_MORE)]


def hints(source: Source, shown: str, *, interactive: bool) -> list[str]:
    """Say how to use the controls in the text `shown`. This is in place of a tool that every prompt would pay for."""
    if source.archived_at or not source.url.startswith(("http://", "https://")):
        return []
    url, actions = split_actions(source.url)
    controls = CONTROL_LINE.findall(shown)
    methods = {line.partition(" ")[0] for kind, line in controls if kind == "Form"}
    labels = [label for kind, label in controls if kind == "Button"]
    lines = []
    if "GET" in methods:
        lines.append("To send a GET form, visit its address with name=value added for each field, joined by &.")
    if methods - {"GET"} and interactive:
        # A form that is shown again with its results is filled in afresh.
        clicks = takewhile(lambda action: isinstance(action, Click), actions)
        filled = with_actions(url, [*clicks, Fill("name", "value")])
        lines.append(f"To send a POST or script form, visit {filled} (join more fields with &).")
    elif methods - {"GET"}:
        lines.append("A POST or script form can be sent only if the user sets --interactive.")
    if labels and interactive:
        clicked = normalised(with_actions(url, [*actions, Click(clip(labels[0], 40))]))
        lines.append(f"To click a button, visit {clicked} (add &times=20 to repeat it until it is gone).")
    was_tried = has_actions(source.url) or any("rendered" in note for note in source.document.notes)
    if EMPTY_CONTAINER in source.document.notes and not was_tried:
        lines.append(f"To run the page's JavaScript, visit {with_actions(url, [])}")
    return lines
