"""The library as a whole: its lists of notes and topics, the graph, and questions that it leaves open."""

import sys
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from open_deep_research.accounts.principal import Right
from open_deep_research.core.text import clip, count
from open_deep_research.library.notes import Problem
from open_deep_research.server import note_routes
from open_deep_research.server.note_views import LISTED_TEXT, NoteName, NoteView, Quoted, views_of
from open_deep_research.server.rights import needs
from open_deep_research.server.service import Served

router = APIRouter(prefix="/api", tags=["Library"], dependencies=[needs(Right.SEE_ALL)])
router.include_router(note_routes.router)
_NOTES_IN_GRAPH = 2000
_PASSAGES_OF_EDGE = 3
_SUGGESTIONS = 6
Words = Annotated[str, Query(max_length=2000)]


class Overview(BaseModel):
    notes: int
    skipped: list[Problem] = Field(description="The files that cannot be read as notes")


class Topic(BaseModel):
    name: str
    notes: int


class Node(BaseModel):
    id: str
    label: str
    kind: str = "entity"
    notes: list[NoteName] = Field(description="The notes behind its relations")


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
    entities: int = Field(description="How many there are, with those over the limit")


class Suggestion(BaseModel):
    question: str
    reason: str


@router.get("/library")
def get_library(service: Served) -> Overview:
    """Count the notes, and name the damaged files."""
    stats = service.library.stats()
    return Overview(notes=stats.notes, skipped=stats.skipped)


@router.get("/library/search")
def search_library(
    service: Served,
    q: Words = "",
    topic: Words = "",
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
    offset: Annotated[int, Query(ge=0, le=10**7)] = 0,
) -> list[NoteView]:
    """Search the notes, the best first; without `q`, the newest. Long notes are cut at the end."""
    library = service.library
    if q.strip():
        cards = library.search(q, offset + limit, budget=sys.maxsize, topic=topic)[offset:]
        notes = list(library.find(card.id for card in cards).values())
    else:
        notes = list(islice(library.notes(topic=topic), offset, offset + limit))
    return views_of(library, notes)


@router.get("/library/topics")
def list_topics(service: Served) -> list[Topic]:
    """List the topics, the largest first."""
    return [Topic(name=name, notes=notes) for name, notes in service.library.topics().items()]


@router.get("/library/graph")
def get_graph(service: Served, topic: Words = "", limit: Annotated[int, Query(ge=2, le=1000)] = 150) -> Graph:
    """Return the `limit` best connected entities of the newest notes. An edge's `kind` is its relation."""
    from open_deep_research.library.graph import graph_of_notes, notes_on

    notes = {note.id: note for note in islice(service.library.notes(topic=topic), _NOTES_IN_GRAPH)}
    whole = graph_of_notes(notes.values())
    shown = sorted(whole, key=lambda node: (-whole.degree(node), node))[:limit]
    edges = [
        GraphEdge(
            source=source,
            target=target,
            kind=relation,
            passages=[
                EdgePassage(note_id=each.note, url=each.url, title=each.title, quote=clip(each.quote, LISTED_TEXT))
                for each in data["passages"][:_PASSAGES_OF_EDGE]
            ],
        )
        for source, target, relation, data in whole.subgraph(shown).edges(keys=True, data=True)
    ]
    nodes = [
        Node(
            id=node,
            label=whole.nodes[node]["label"],
            notes=[NoteName(note_id=each, title=notes[each].title) for each in notes_on(whole, node)],
        )
        for node in shown
    ]
    return Graph(nodes=nodes, edges=edges, entities=len(whole))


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
