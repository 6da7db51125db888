"""Saves a run's findings as notes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from open_deep_research.core.clock import now
from open_deep_research.core.events import AGENT_VERSION, Observed, SpanEnded, SpanStarted
from open_deep_research.core.evidence import Document, Mark, Source
from open_deep_research.core.result import Result
from open_deep_research.core.text import clip
from open_deep_research.library.claims import DISPUTED, OUTDATED, OUTDATED_AT, summary_for, title_for
from open_deep_research.library.editing import holds_credential
from open_deep_research.library.notes import NoSuchNoteError, NoteSource, Saved
from open_deep_research.library.store import NoteStore
from open_deep_research.memory.claim_similarity import bears_on, names_in
from open_deep_research.memory.findings import Finding, audited_claims, cited_sentences, volatility_of
from open_deep_research.memory.old_logs import recovered_outcomes, with_challenges
from open_deep_research.memory.refresh import claim_of
from open_deep_research.runs.evidence import Evidence
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.log import read_events
from open_deep_research.runs.span import Span

RECALLED = "library"
"""The kind of the record that holds what a run took from the library."""
_REPORTING_ROLES = ("researcher", "gap-filler", "attempt")
EXCERPT = "This is only a quotation, kept in the library. Its address gives the whole."


def excerpt(source: NoteSource) -> Source:
    """Turn a note's quotation into a source, whose citations keep the original address, locator and date."""
    document = Document(source.quote, source.title, (Mark(0, source.locator),), notes=(EXCERPT,))
    return Source(source.url, document, source.retrieved_at, source.archived_at or "")


class Learner:
    """Saves one run's findings. `recalled` holds the notes that the run took from the library, as it logged them."""

    def __init__(self, library: NoteStore, folder: RunFolder, recalled: Sequence[Mapping[str, Any]]) -> None:
        self._library, self._folder, self._started = library, folder, folder.started()
        self._origins: dict[str, list[str]] = {}
        for note in recalled:
            for source in note["sources"]:
                self._origins.setdefault(excerpt(NoteSource(**source)).id, []).append(note["id"])

    def save_findings(self, findings: Sequence[Finding], title: str = "") -> list[Saved]:
        """Save findings as notes. One that only repeats the library is skipped, unless it was verified or disputed."""
        new = [f for f in findings if f.confidence in ("verified", "disputed") or not self._is_reused(f)]
        return [saved for finding in new if (saved := self._save(finding, title))]

    def save_result(self, result: Result) -> list[Saved]:
        findings = audited_claims(result)
        saved = self.save_findings(findings, result.report.title if result.report else "")
        for finding in findings:
            if finding.is_refuted:
                self._dispute_origins(finding)
        run = self._started.run_id
        if not result.report or holds_credential([result.report.body, result.citations]):
            return saved
        if earlier := next(self._library.notes(kind="report", run=run), None):
            return [*saved, Saved(**dict(earlier), is_new=False)]
        report = self._library.add(
            result.report.body,
            kind="report",
            title=result.report.title,
            summary=clip(f"A report on: {result.question}", 300),
            topics=self._topics(result.report.title),
            sources=result.citations,
            links=[*(note.id for note in saved), *(origin for f in findings for origin in self._origins_of(f))],
            run=run,
        )
        return [*saved, report]

    def _save(self, finding: Finding, title: str) -> Saved | None:
        # A finding has the date of its oldest evidence, however late it is saved or reused.
        read_at = min(citation.retrieved_at or now() for citation in finding.citations)
        about = dict.fromkeys([clip(self._started.question, 200), finding.setting])
        fields = {
            "kind": "finding",
            "title": title_for(finding.claim),
            "summary": summary_for(finding.claim, about),
            "topics": self._topics(title),
            "sources": list(finding.citations),
            "confidence": finding.confidence,
            "volatility": volatility_of(finding),
            "created_at": read_at,
            "checked_at": None if finding.confidence == "unverified" else read_at,
            "links": self._origins_of(finding) if finding.confidence == "disputed" else [],
            "extra": {DISPUTED: finding.objection} if finding.objection else {},
            "run": self._started.run_id,
        }
        if holds_credential([finding.claim, fields]):
            return None
        saved = self._library.add(finding.claim, **fields)
        changes: dict[str, Any] = {"links": [link for link in saved.links if link != saved.id]}
        if OUTDATED in saved.extra and finding.confidence in ("checked", "verified"):
            if read_at >= str(saved.extra.get(OUTDATED_AT, "")):
                changes |= {"sources": fields["sources"], "extra": {OUTDATED: None, OUTDATED_AT: None}}
            else:
                changes["confidence"] = "unverified"
        if changes == {"links": saved.links}:
            return saved
        return Saved(**dict(self._library.update(saved.id, **changes)), is_new=saved.is_new)

    def _dispute_origins(self, finding: Finding) -> None:
        for origin in self._origins_of(finding):
            with suppress(NoSuchNoteError):
                note = self._library.show(origin)
                if bears_on(claim_of(note), finding.claim):
                    self._library.update(origin, confidence="disputed", extra={DISPUTED: finding.objection})

    def _is_reused(self, finding: Finding) -> bool:
        return all(citation.source_id in self._origins for citation in finding.citations)

    def _origins_of(self, finding: Finding) -> list[str]:
        return [origin for citation in finding.citations for origin in self._origins.get(citation.source_id, ())]

    def _topics(self, title: str) -> list[str]:
        topics = [*names_in(self._started.question)[:4], *filter(None, [clip(title, 60)])]
        return topics or [clip(self._started.question, 60)]


def learn(library: NoteStore, folder: RunFolder) -> list[Saved]:
    """Save everything that a past run would have saved, and return each note once."""
    events, evidence = list(read_events(folder.events)), Evidence(folder)
    evidence.restore(Span(), events)
    records = (event.value for event in events if isinstance(event, Observed) and event.kind == RECALLED)
    learner = Learner(library, folder, [note for record in records for note in record.get("notes", ())])
    saved = []
    result = folder.load_result()
    outcomes = {event.span: event.outcome for event in events if isinstance(event, SpanEnded) and event.outcome}
    if folder.started().agent_version < AGENT_VERSION:
        outcomes, result = recovered_outcomes(events), result and with_challenges(result, events)
    for event in events:
        if isinstance(event, SpanStarted) and event.role in _REPORTING_ROLES and event.span in outcomes:
            saved += learner.save_findings(cited_sentences(evidence, event.task, outcomes[event.span].report))
    if result:
        saved += learner.save_result(result)
    new = {note.id for note in saved if note.is_new}
    return list({note.id: note.model_copy(update={"is_new": note.id in new}) for note in saved}.values())
