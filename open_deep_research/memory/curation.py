"""Tidies the library with no model: refreshes stale notes, merges duplicates and links conflicts."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel

from open_deep_research.core.settings import Settings
from open_deep_research.core.text import clip
from open_deep_research.library.claims import OUTDATED
from open_deep_research.library.notes import Note, NoteError, NoteSource
from open_deep_research.library.store import NoteStore
from open_deep_research.memory.claim_similarity import Wording, in_conflict, wording
from open_deep_research.memory.refresh import check_again, claim_of, quoted_sources

_LONGEST_CLAIM = 1000
_MOST_COMPARED = 10
_NOTES_AT_ONCE = 200
_CONFIDENCE_ORDER = ("disputed", "unverified", "checked", "verified")
_VOLATILITY_ORDER = ("stable", "slow", "medium", "fast")


class Change(BaseModel):
    action: Literal["merged", "conflict", "refreshed", "outdated", "unreachable"]
    id: str
    title: str
    others: list[str] = []
    """The notes that were merged into it, or the one that it conflicts with."""
    reason: str


class Curator:
    """Curates a library. It works on its own copy of the notes, so a dry run lists exactly what a real one would."""

    def __init__(self, library: NoteStore, settings: Settings, *, dry_run: bool) -> None:
        self._library, self._settings, self._dry_run = library, settings, dry_run
        self._notes = {note.id: note for note in library.notes()}

    def curate(self) -> list[Change]:
        return [*self._refresh(), *self._merge(), *self._link_conflicts()]

    def _refresh(self) -> Iterator[Change]:
        due = [note for note in self._notes.values() if note.stale and quoted_sources(note)]
        due = [note for note in due if note.confidence != "disputed" and OUTDATED not in note.extra]
        due.sort(key=lambda note: note.sources[0].url)
        for start in range(0, len(due), _NOTES_AT_ONCE):
            notes = due[start : start + _NOTES_AT_ONCE]
            for note, outcome in zip(notes, check_again(notes, self._settings), strict=True):
                status, reason = outcome.status, outcome.reason
                try:
                    self._update(note.id, **outcome.changes)
                except NoteError as error:
                    status, reason = "unreachable", str(error)
                yield Change(action=status, id=note.id, title=note.title, reason=reason)

    def _merge(self) -> Iterator[Change]:
        groups: defaultdict[tuple[Any, ...], list[Note]] = defaultdict(list)
        for note, words in self._claims():
            groups[note.kind, words, note.confidence == "disputed", OUTDATED in note.extra].append(note)
        linking: defaultdict[str, set[str]] = defaultdict(set)
        for note in self._notes.values():
            for link in note.links:
                linking[link].add(note.id)
        for group in (group for group in groups.values() if len(group) > 1):
            group = sorted((self._notes[note.id] for note in group), key=_merge_priority, reverse=True)
            kept, gone = group[0], [note.id for note in group[1:]]
            # Duplicates go to the trash last, so that a crash between the steps loses nothing.
            self._update(kept.id, **_merged_fields(group))
            for link in self._notes[kept.id].links:
                linking[link].add(kept.id)
            for other in {other for each in gone for other in linking[each]} & self._notes.keys() - {kept.id, *gone}:
                links = (kept.id if link in gone else link for link in self._notes[other].links)
                self._update(other, links=list(dict.fromkeys(links)))
            for each in gone:
                del self._notes[each]
                if not self._dry_run:
                    self._library.forget(each)
            yield Change(
                action="merged", id=kept.id, title=kept.title, others=gone, reason="The same claim and figures"
            )

    def _link_conflicts(self) -> Iterator[Change]:
        claims = self._claims()
        by_subject: defaultdict[frozenset[str], list[tuple[Note, Wording]]] = defaultdict(list)
        for note, words in claims:
            by_subject[words.subject].append((note, words))
        for note, words in claims:
            subject = words.subject
            subjects = [subject, *(subject - {word} for word in sorted(subject))]
            for other, theirs in (rival for each in subjects for rival in by_subject.get(each, [])[:_MOST_COMPARED]):
                one_is_disputed = (note.confidence == "disputed") != (other.confidence == "disputed")
                differ = in_conflict(words, theirs) or (words == theirs and one_is_disputed)
                if differ and other.id not in self._notes[note.id].links:
                    for first, second in ((note.id, other.id), (other.id, note.id)):
                        self._update(first, links=list(dict.fromkeys([*self._notes[first].links, second])))
                    says = f"The other says: {clip(claim_of(other), 200)}"
                    reason = "Only one of the two is disputed" if words == theirs else says
                    yield Change(action="conflict", id=note.id, title=note.title, others=[other.id], reason=reason)

    def _claims(self) -> list[tuple[Note, Wording]]:
        notes = (note for note in self._notes.values() if note.kind in ("finding", "note"))
        found = ((note, wording(claim)) for note in notes if len(claim := claim_of(note)) <= _LONGEST_CLAIM)
        return [(note, words) for note, words in found if words.words]

    def _update(self, note_id: str, **changes: Any) -> None:
        if self._dry_run:
            self._notes[note_id] = self._notes[note_id].model_copy(update=changes)
        elif changes:
            self._notes[note_id] = self._library.update(note_id, **changes)


def _merge_priority(note: Note) -> tuple[int, str, str]:
    return _CONFIDENCE_ORDER.index(note.confidence), note.checked_at or note.created_at, note.id


def _merged_fields(group: list[Note]) -> dict[str, Any]:
    """Merge the fields of duplicate notes. The first keeps its confidence and date, since merging checks nothing."""
    sources: dict[tuple[str, str], NoteSource] = {}
    for source in (source for note in group for source in note.sources):
        sources.setdefault((source.url, source.quote), source)
    ids = {note.id for note in group}
    return {
        "sources": list(sources.values()),
        "topics": list(dict.fromkeys(topic for note in group for topic in note.topics)),
        "links": list(dict.fromkeys(link for note in group for link in note.links if link not in ids)),
        "extra": {key: value for note in reversed(group) for key, value in note.extra.items()},
        "volatility": max((note.volatility for note in group), key=_VOLATILITY_ORDER.index),
    }
