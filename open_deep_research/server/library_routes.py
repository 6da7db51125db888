"""The library, to read: notes, topics, the graph, and questions that it leaves open."""

from itertools import islice
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel

from open_deep_research.core.text import clip, count, cut_middle
from open_deep_research.library.notes import Confidence, Kind, NoSuchNoteError, Note
from open_deep_research.server.service import Served

router = APIRouter(prefix="/api", tags=["Library"])
_LISTED_TEXT = 2000
_LISTED_SOURCES = 10
_NOTES_IN_GRAPH = 2000
_PASSAGES_OF_EDGE = 3
_SUGGESTIONS = 6
Words = Annotated[str, Query(max_length=2000)]


class Quoted(BaseModel):
    url: str
    title: str
    quote: str


class NoteView(BaseModel):
    note_id: str
    kind: Kind
    title: str
    text: str
    topics: list[str]
    confidence: Confidence
    stale: bool
    run_id: str | None
    created: str
    sources: list[Quoted]


class Topic(BaseModel):
    name: str
    notes: int


class Node(BaseModel):
    id: str
    label: str
    kind: str = "entity"


class EdgePassage(Quoted):
    note_id: str


class GraphEdge(BaseModel):
    source: str
    target: str
    kind: str
    passages: list[EdgePassage]


class Graph(BaseModel):
    nodes: list[Node]
    edges: list[GraphEdge]


class Suggestion(BaseModel):
    question: str
    reason: str


@router.get("/library/search")
def search_library(
    service: Served, q: Words = "", topic: Words = "", limit: Annotated[int, Query(ge=1, le=100)] = 20
) -> list[NoteView]:
    """Search the notes, the best first; without `q`, the newest. Long notes are cut."""
    library = service.library
    if q.strip():
        notes = [library.show(card.id) for card in library.search(q, limit, budget=10**6, topic=topic)]
    else:
        notes = list(islice(library.notes(topic=topic), limit))
    for note in notes:
        note.body, note.sources = cut_middle(note.body, _LISTED_TEXT), note.sources[:_LISTED_SOURCES]
    return list(map(_view, notes))


@router.get("/library/notes/{note_id}")
def get_note(note_id: str, service: Served) -> NoteView:
    try:
        return _view(service.library.show(note_id))
    except NoSuchNoteError:
        raise HTTPException(404, "There is no note with this id") from None


@router.get("/library/topics")
def list_topics(service: Served) -> list[Topic]:
    """List the topics, the largest first."""
    return [Topic(name=name, notes=notes) for name, notes in service.library.topics().items()]


@router.get("/library/graph")
def get_graph(service: Served, topic: Words = "", limit: Annotated[int, Query(ge=2, le=1000)] = 150) -> Graph:
    """Return the `limit` best connected entities of the newest notes. An edge's `kind` is its relation."""
    from open_deep_research.library.graph import graph_of_notes

    whole = graph_of_notes(islice(service.library.notes(topic=topic), _NOTES_IN_GRAPH))
    shown = sorted(whole, key=lambda node: (-whole.degree(node), node))[:limit]
    edges = [
        GraphEdge(
            source=source,
            target=target,
            kind=relation,
            passages=[
                EdgePassage(note_id=each.note, url=each.url, title=each.title, quote=clip(each.quote, _LISTED_TEXT))
                for each in data["passages"][:_PASSAGES_OF_EDGE]
            ],
        )
        for source, target, relation, data in whole.subgraph(shown).edges(keys=True, data=True)
    ]
    return Graph(nodes=[Node(id=node, label=whole.nodes[node]["label"]) for node in shown], edges=edges)


@router.get("/suggestions")
def suggest_questions(service: Served) -> list[Suggestion]:
    """Suggest questions by rule, from what is disputed, out of date or much studied. No model is called."""
    library = service.library
    suggestions = [
        Suggestion(question=f"What is the evidence for and against this? {note.title}", reason="Sources dispute it")
        for note in islice(library.notes(confidence="disputed", kind=["finding", "note"]), 2)
    ]
    suggestions += [
        Suggestion(question=f"Is this still so? {note.title}", reason="It may be out of date")
        for note in islice(library.notes(stale=True, kind=["finding", "note"]), 2)
    ]
    suggestions += [
        Suggestion(question=f"What is new on {topic}?", reason=f"{count(notes, 'note')} in your library")
        for topic, notes in islice(library.topics().items(), _SUGGESTIONS - len(suggestions))
    ]
    return suggestions


def _view(note: Note) -> NoteView:
    return NoteView(
        **note.model_dump(include={"kind", "title", "topics", "confidence", "sources"}),
        note_id=note.id,
        text=note.body or note.summary,
        stale=note.stale,
        run_id=note.run or None,
        created=note.created_at,
    )
