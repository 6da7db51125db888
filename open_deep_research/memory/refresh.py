"""Compares stale notes with their sources."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from open_deep_research.browser.opener import is_web
from open_deep_research.core.clock import now
from open_deep_research.core.result import Citation
from open_deep_research.core.secrets import redact
from open_deep_research.core.settings import Settings
from open_deep_research.core.text import clip
from open_deep_research.library.claims import OUTDATED, OUTDATED_AT, text_of
from open_deep_research.library.notes import Note, NoteSource
from open_deep_research.verification.recheck import Recheck, recheck_citations


@dataclass(frozen=True)
class Refresh:
    status: Literal["refreshed", "outdated", "unreachable"]
    reason: str
    changes: dict[str, Any]
    """The fields to pass to `Library.update`."""


def claim_of(note: Note) -> str:
    """Return a note's claim. Its title goes in front if the text lacks it, since it may name the subject."""
    text = " ".join(text_of(note).split())
    return text if note.title.rstrip("…") in text else f"{note.title}: {text}"


def quoted_sources(note: Note) -> list[NoteSource]:
    return [source for source in note.sources if source.quote.strip()]


def check_again(notes: Sequence[Note], settings: Settings) -> list[Refresh]:
    """Compare notes with their sources, without changing them.

    Each source is read once, a web page only if the web is on.
    """
    wanted = [source for note in notes for source in quoted_sources(note)]
    wanted = [source for source in wanted if settings.uses_web or not is_web(source.url)]
    found = recheck_citations([_citation(source) for source in wanted], settings) if wanted else []
    outcomes = {(source.url, source.quote): outcome for source, outcome in zip(wanted, found, strict=True)}
    return [_refresh_of(note, outcomes) for note in notes]


def _refresh_of(note: Note, outcomes: dict[tuple[str, str], Recheck | None]) -> Refresh:
    # An archived copy cannot change.
    live = [(s, outcomes.get((s.url, s.quote))) for s in quoted_sources(note) if not s.archived_at]
    for source, outcome in live:
        if outcome and outcome.status in ("changed", "gone"):
            what = "now says" if outcome.status == "changed" else "is gone"
            reason = redact(f"{source.url} {what}: {clip(outcome.now, 300)}")
            mark = {"confidence": "unverified", "extra": {OUTDATED: reason, OUTDATED_AT: now()}}
            return Refresh("outdated", reason, mark)
    for source, outcome in live:
        if not outcome or outcome.status != "unchanged":
            return Refresh("unreachable", outcome.now if outcome else f"{source.url} was not read", {})
    read = [source for source, _ in live]
    sources = [s.model_copy(update={"retrieved_at": now()}) if s in read else s for s in note.sources]
    return Refresh("refreshed", "Its quotations still stand", {"checked_at": now(), "sources": sources})


def _citation(source: NoteSource) -> Citation:
    return Citation(**source.model_dump(include=set(NoteSource.model_fields)), source_id="", start=0, end=0)
