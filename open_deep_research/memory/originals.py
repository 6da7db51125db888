"""Finds the text that a note's quote was taken from."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from open_deep_research.browser.opener import Opener
from open_deep_research.core.errors import ResearchError
from open_deep_research.core.events import SourceStored
from open_deep_research.core.settings import Settings
from open_deep_research.library.notes import Note, NoteSource
from open_deep_research.memory.learning import EXCERPT
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import read_events
from open_deep_research.runs.span import Span

Origin = Literal["run", "file", "note"]


class Original(NamedTuple):
    origin: Origin
    text: str


def original_of(note: Note, source: NoteSource, settings: Settings) -> Original:
    """Return the copy that the note's run stored, else the file if it is among the `docs`, else the quote alone.

    A note can name any address, so no other file is read and nothing is fetched.
    """
    first = None
    for original in _candidates(note, source, settings):
        if source.quote in original.text:
            return original
        first = first or original
    return first or Original("note", source.quote)


def _candidates(note: Note, source: NoteSource, settings: Settings) -> Iterator[Original]:
    if folder := RunFolder.with_id(settings.storage, note.run):
        with suppress(ResearchError):
            for event in read_events(folder.events):
                if isinstance(event, SourceStored) and event.url in (source.url, source.page):
                    stored = folder.load_source(event.source_id)
                    if EXCERPT not in stored.document.notes:
                        yield Original("run", stored.text)
    if source.url.startswith("file:"):
        with suppress(ResearchError, ValueError):
            yield Original("file", Opener(settings).open(Span(), source.url).text)
