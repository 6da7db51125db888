"""What the API shows of a note."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel, Field

from open_deep_research.library.claims import DISPUTED, OUTDATED, dependents, without_setting
from open_deep_research.library.markdown import links_of
from open_deep_research.library.notes import Confidence, Kind, Note
from open_deep_research.library.store import NoteStore

LISTED_TEXT = 2000
_LISTED_SOURCES = 10
_LONGEST_HEADLINE = 360


class Quoted(BaseModel):
    url: str
    title: str
    quote: str


class NoteQuote(Quoted):
    locator: str


class NoteName(BaseModel):
    note_id: str
    title: str


class NoteView(BaseModel):
    note_id: str
    kind: Kind
    title: str
    text: str
    headline: str = Field(description="A short claim whole, else the title")
    setting: str = Field(description="The task or heading that the text has in front of the headline")
    has_more_text: bool = Field(description="Whether the text says more than the setting and the headline")
    is_cut: bool = Field(description="Whether a list has left out the end of the text, or some quotes")
    topics: list[str]
    confidence: Confidence
    objection: str = Field(description="Why it is disputed or out of date")
    stale: bool
    run_id: str | None
    created: str
    sources: list[NoteQuote] = Field(description="One for each quote")
    source_count: int = Field(description="How many different pages or files it quotes")
    links: dict[str, NoteName] = Field(description="The notes that it links to, by the name in the link")


def views_of(library: NoteStore, notes: Sequence[Note], *, whole: bool = False) -> list[NoteView]:
    """Return the notes with their links resolved. Unless `whole`, long ones are cut at the end."""
    linked = library.find({link for note in notes for link in links_of(note)})
    return [_view(note, linked) if whole else _cut(_view(note, linked)) for note in notes]


def _view(note: Note, linked: Mapping[str, Note]) -> NoteView:
    text, (setting, claim) = note.body or note.summary, without_setting(note)
    is_short_claim = len(claim) <= _LONGEST_HEADLINE and "\n" not in claim and "title" in dependents(note)
    objection = note.extra.get(DISPUTED if note.confidence == "disputed" else OUTDATED)
    return NoteView(
        **note.model_dump(include={"kind", "title", "topics", "confidence", "sources"}),
        note_id=note.id,
        text=text,
        headline=claim.lstrip("# ") if is_short_claim else note.title,
        setting=setting if is_short_claim else "",
        has_more_text=bool(text) and not is_short_claim,
        is_cut=False,
        objection=str(objection or ""),
        stale=note.stale,
        run_id=note.run or None,
        created=note.created_at,
        source_count=note.card().sources,
        links={
            name: NoteName(note_id=linked[name].id, title=linked[name].title)
            for name in links_of(note)
            if name in linked
        },
    )


def _cut(view: NoteView) -> NoteView:
    if len(view.text) <= LISTED_TEXT and len(view.sources) <= _LISTED_SOURCES:
        return view
    shorter = {"text": view.text[:LISTED_TEXT], "sources": view.sources[:_LISTED_SOURCES], "is_cut": True}
    return view.model_copy(update=shorter)
