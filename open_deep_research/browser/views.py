"""How sources look to a model: passages under their labels, inside a frame that marks them as data."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from urllib.parse import urljoin

from open_deep_research.browser.page_states import gap_notes
from open_deep_research.browser.searcher import SearchResult
from open_deep_research.core.evidence import Passage, Source, without_links
from open_deep_research.core.pictures import PICTURE_MARKER, without_text_links
from open_deep_research.core.text import clip
from open_deep_research.runs.evidence import Evidence
from open_deep_research.runs.span import Span

_FRAMED = re.compile(r"<data>.*?(?:</data>|\Z)", re.DOTALL)
_FRAME_TAG = re.compile(r"<(?=\s*/?\s*data\s*>)", re.IGNORECASE)


def framed(text: str) -> str:
    return f"<data>\n{_FRAME_TAG.sub('‹', text)}\n</data>"


def without_framed(text: str) -> str:
    """Take out the material that `framed` wrapped, which leaves the writer's own words."""
    return _FRAMED.sub("", text)


def within(
    passages: Iterable[Passage], room: int, size: Callable[[str], int] = len, *, links: bool = False
) -> list[Passage]:
    """Return the leading passages that fit, and at least one."""
    chosen: list[Passage] = []
    for passage in passages:
        room -= size(_linked(passage.text, passage.source, links)) + size(_place_of(passage)) + 16
        room -= size(passage.source.header_at(passage.start)[:600])
        if room < 0 and chosen:
            break
        chosen.append(passage)
    return chosen


def heading(source: Source) -> str:
    return f"{clip(source.title, 150)} <{source.url}>".lstrip()


class Views:
    """Whatever is rendered here has been shown, and so can be cited."""

    def __init__(self, evidence: Evidence, span: Span) -> None:
        self._evidence, self._span = evidence, span

    @property
    def is_legacy(self) -> bool:
        """Whether the run began under the first release, and must be shown what it was shown then."""
        return self._span.log.is_legacy

    def label(self, passage: Passage) -> str:
        """Return the label for text that the model has seen in another form, and make it citable."""
        self._evidence.show(self._span, [passage])
        return f"[@{passage.label}]"

    def page(self, passages: Sequence[Passage]) -> str:
        """Render consecutive passages, with their links."""
        self._evidence.show(self._span, passages)
        source = passages[0].source
        text = "\n".join(f"[@{passage.label}] {passage.text.strip()}" for passage in passages)
        text = _under_header(passages[0], text)
        notes = "".join(f"\nNote: {note}" for note in source.document.notes_on(passages, with_gaps=True))
        return framed(f"{heading(source)}{notes}\n{with_short_links(text, source.url)}")

    def excerpts(self, passages: Sequence[Passage], preface: str = "", *, links: bool = False) -> str:
        """Render separate passages, each with its place, grouped by source. `links` keeps their links and images."""
        return framed(self._excerpts(passages, preface, links))

    def brief(self, passages: Sequence[Passage]) -> str:
        """Render passages for a small model, which pays dearly for each token: with titles, but no addresses."""
        self._evidence.show(self._span, passages)
        lines = []
        for passage in passages:
            source = passage.source
            place = ", ".join(dict.fromkeys(filter(None, [_name_of(source), source.heading_at(passage.start)])))
            lines.append(f"[@{passage.label}] {place}:\n{without_links(_under_header(passage, passage.text.strip()))}")
        for source in dict.fromkeys(passage.source for passage in passages):
            lines += [f"Note on {clip(source.name, 80)}: {note}" for note in gap_notes(source)]
        return framed("\n\n".join(lines))

    def search(self, found: SearchResult) -> str:
        parts = [self._excerpts(found.passages)] if found.passages else []
        for hit in found.hits:
            remarks = ", ".join(filter(None, (hit.date, found.marks.get(hit.url))))
            line = f"{clip(hit.title, 150)} <{hit.url}>" + (f" ({remarks})" if remarks else "")
            free = f" Free: <{hit.open_url}>" if hit.open_url not in ("", hit.url) else ""
            # A paper's second address is paid for by its abstract.
            parts.append(f"{line}{free}\n{clip(hit.snippet, max(300 - len(free), 100))}")
        body = framed("\n".join(parts)) if parts else "Nothing was found. Try fewer or other words."
        return "\n".join([*found.notes, body, *picture_hint(found.passages)])

    def _excerpts(self, passages: Sequence[Passage], preface: str = "", links: bool = False) -> str:
        self._evidence.show(self._span, passages)
        sources = list(dict.fromkeys(passage.source for passage in passages))
        lines: list[str] = []
        for source, group in groupby(sorted(passages, key=lambda p: sources.index(p.source)), lambda p: p.source):
            shown = list(group)
            notes = source.document.notes_on(shown, with_gaps=True)
            lines += [heading(source), *(f"Note: {note}" for note in notes), *filter(None, [preface])]
            for passage in shown:
                place = f"({where}) " if (where := _place_of(passage)) else ""
                # The label goes first, or the header would seem to end the passage before.
                text = f"[@{passage.label}] {place}{_under_header(passage, _without_page_marker(passage))}"
                lines.append(_linked(text, source, links))
        return "\n".join(lines)


def picture_hint(passages: Iterable[Passage]) -> list[str]:
    """Say how to see a picture, if a passage has a marker. Every prompt would pay for a rule."""
    marked = next((passage for passage in passages if PICTURE_MARKER.search(passage.text)), None)
    return [f'To see a [Picture], give visualizer its link or its label, such as "{marked.label}".'] if marked else []


def _linked(text: str, source: Source, links: bool) -> str:
    return with_short_links(text, source.url) if links else without_text_links(text)


def _name_of(source: Source) -> str:
    return source.caption(80) or clip(source.name, 80)


def _place_of(passage: Passage) -> str:
    term = passage.source.term_at(passage.start)
    return ", ".join(filter(None, [clip(passage.locator, 60), "" if term in passage.text else term]))


def _without_page_marker(passage: Passage) -> str:
    """Return the text for a view that names the page itself."""
    return passage.text.strip().removeprefix(f"[{passage.locator}]\n").lstrip()


def _under_header(passage: Passage, text: str) -> str:
    """Put the table's header above rows from its middle."""
    header = passage.source.header_at(passage.start)
    return f"{header[:600]}\n{text}" if header else text


def with_short_links(text: str, url: str) -> str:
    """Make links relative, to save tokens. The browser resolves them again."""
    if "](" not in text:
        return text
    folder, site = urljoin(url, "."), urljoin(url, "/")
    if folder != site:
        text = text.replace(f"]({folder}", "](./")
    return text.replace(f"]({site}", "](/") if site.startswith("http") else text
