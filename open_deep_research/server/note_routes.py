"""One note: reading, correcting, disputing and removing it."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException
from pydantic import BaseModel, ConfigDict, Field

from open_deep_research.accounts.principal import Right
from open_deep_research.core.secrets import redact
from open_deep_research.exports.html import markdown_html
from open_deep_research.library.claims import DISPUTED
from open_deep_research.library.notes import NoSuchNoteError, Note
from open_deep_research.memory.originals import Origin, original_of
from open_deep_research.server.note_views import NoteName, NoteView, views_of
from open_deep_research.server.rights import needs
from open_deep_research.server.service import Served, Service

router = APIRouter(prefix="/library/notes/{note_id}", dependencies=[needs(Right.SEE_ALL)])
_EDITS = [needs(Right.EDIT_LIBRARY)]
_RELATED = 6
_AROUND_QUOTE = 20_000


class NotePage(BaseModel):
    note: NoteView
    html: str = Field(description="The text, escaped. `[[links]]` stay as they are written")
    file: str = Field(description="Within the notes folder")
    related: list[NoteName]


class Correction(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"text": "The tower is 43 m tall."}]})

    text: Annotated[str, Field(pattern=r"\S")] | None = None
    title: Annotated[str, Field(pattern=r"\S", max_length=500)] | None = None
    topics: Annotated[list[str], Field(max_length=100)] | None = None


class Dispute(BaseModel):
    model_config = ConfigDict(extra="forbid")

    reason: str = Field("", max_length=2000)


class QuoteInPlace(BaseModel):
    url: str
    title: str
    origin: Origin = Field(description="The run's stored copy, the file as it is now, or only the note's quote")
    before: str
    quote: str = Field(description="Empty if the text does not have it")
    after: str
    is_cut: bool


def _note(note_id: str, service: Served) -> Note:
    try:
        return service.library.show(note_id)
    except NoSuchNoteError:
        raise HTTPException(404, "There is no note with this id") from None


Stored = Annotated[Note, Depends(_note)]


@router.get("")
def get_note(note: Stored, service: Served) -> NoteView:
    """Return a note, whole."""
    return _view(service, note)


@router.get("/page")
def get_note_page(note: Stored, service: Served) -> NotePage:
    """Return a note with its text as HTML, and the notes that are linked or alike."""
    view = _view(service, note)
    # Only a report numbers its sources. Secrets go first, since markup could split one.
    html = markdown_html(redact(view.text), len(note.sources) if note.kind == "report" else 0)
    related = [NoteName(note_id=card.id, title=card.title) for card in service.library.related(note.id, _RELATED)]
    return NotePage(note=view, html=html, file=note.path, related=related)


@router.patch("", dependencies=_EDITS)
def correct_note(note: Stored, correction: Correction, service: Served) -> NoteView:
    """Change the fields given. A new text replaces the old one everywhere, and the note becomes unverified."""
    return _update(service, note, body=correction.text, title=correction.title, topics=correction.topics)


@router.post("/dispute", dependencies=_EDITS)
def dispute_note(note: Stored, dispute: Dispute, service: Served) -> NoteView:
    """Mark a note as disputed, which keeps it from later runs and from the graph."""
    return _update(service, note, confidence="disputed", extra={DISPUTED: dispute.reason.strip() or None})


@router.delete("/dispute", dependencies=_EDITS)
def withdraw_dispute(note: Stored, service: Served) -> NoteView:
    """Make a disputed note unverified."""
    if note.confidence != "disputed":
        raise HTTPException(409, "The note is not disputed")
    return _update(service, note, confidence="unverified", extra={DISPUTED: None})


@router.delete("", status_code=204, dependencies=_EDITS)
def remove_note(note: Stored, service: Served) -> None:
    """Move a note to the library's trash folder."""
    service.library.forget(note.id)


@router.post("/restore", dependencies=_EDITS)
def restore_note(note_id: str, service: Served) -> NoteView:
    """Bring a note back from the trash folder."""
    try:
        return _view(service, service.library.restore(note_id))
    except NoSuchNoteError:
        raise HTTPException(404, "There is no note with this id in the trash") from None


@router.get("/sources/{number}")
def get_note_source(note: Stored, number: int, service: Served) -> QuoteInPlace:
    """Return the text around one of a note's quotes, counted from 1."""
    if not 1 <= number <= len(note.sources):
        raise HTTPException(404, "The note has no source with this number")
    source = note.sources[number - 1]
    original = original_of(note, source, service.settings)
    text, quote = redact(original.text), redact(source.quote)
    before, quote, after = text.partition(quote) if quote and quote in text else ("", "", text)
    return QuoteInPlace(
        url=source.url,
        title=source.title,
        origin=original.origin,
        before=before[-_AROUND_QUOTE:],
        quote=quote,
        after=after[:_AROUND_QUOTE],
        is_cut=max(len(before), len(after)) > _AROUND_QUOTE,
    )


def _update(service: Service, note: Note, **changes: Any) -> NoteView:
    return _view(service, service.library.update(note.id, **changes))


def _view(service: Service, note: Note) -> NoteView:
    return views_of(service.library, [note], whole=True)[0]
