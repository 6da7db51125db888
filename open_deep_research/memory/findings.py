"""Splits what a run found into claims that can be understood without the run."""

import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from open_deep_research.browser.views import without_framed
from open_deep_research.citations.numbering import citation_of, with_plain_labels
from open_deep_research.citations.statements import statements
from open_deep_research.core.result import Citation, Result
from open_deep_research.core.text import clip
from open_deep_research.library.claims import with_setting
from open_deep_research.library.notes import Confidence, Volatility
from open_deep_research.memory.claim_similarity import names_in
from open_deep_research.retrieval.passages import best_quote
from open_deep_research.retrieval.terms import keywords, plain_words
from open_deep_research.runs.evidence import Evidence

_REFERS_BACK = re.compile(
    r"\W*(?:it|its|they|their|he|his|she|her|this|that|these|those|both|there|such|also|however|but|then"
    r"|the (?:former|latter|same|other))\b",
    re.IGNORECASE,
)
_CHANGES_DAILY = re.compile(
    r"\b(?:today|tonight|yesterday|tomorrow|this week|right now|weather|(?:share|stock|spot) prices?|exchange rates?"
    r"|trad(?:es|ing) at)\b",
    re.IGNORECASE,
)
_CHANGES_MONTHLY = re.compile(
    r"\b(?:current(?:ly)?|latest|newest|now|so far|to date|this (?:month|year)|upcoming|ongoing|prices?|costs)\b",
    re.IGNORECASE,
)
_PAST = re.compile(r"\b(?:was|were|had|became|began|won|wrote|built|born|took|\w{2,}ed)\b")
_PRESENT = re.compile(r"\b(?:is|are|has|have|will|remains?|since)\b")
_YEAR = re.compile(r"\b(?:1\d|20)\d\d\b")


@dataclass(frozen=True)
class Finding:
    claim: str
    setting: str
    """The task or heading under which the claim appeared."""
    citations: tuple[Citation, ...]
    confidence: Confidence = "unverified"
    objection: str = ""
    """Why it is disputed."""
    is_refuted: bool = False
    """Whether a verifier found a passage against it. If not, a dispute concerns only its wording."""


def cited_sentences(evidence: Evidence, task: str, report: str) -> list[Finding]:
    """Return a finding for each of a researcher's own sentences that cites a passage."""
    found, task, heading = [], clip(task.strip().partition("\n")[0], 200), ""
    report = with_plain_labels(evidence, report)
    for each in statements(without_framed(report)):
        if each.kind == "heading":
            heading = heading if "|" in each.words else each.words
        elif passages := [passage for label in each.labels if (passage := evidence.passage(label))]:
            citations = tuple(citation_of(best_quote(passage, each.words)) for passage in passages)
            found.append(_self_contained(each.words, task, heading, citations))
    return found


def audited_claims(result: Result) -> list[Finding]:
    """Return a finding for each claim that the audit supported or disputed."""
    title = result.report.title if result.report else clip(result.question, 200)
    headings = dict(_headings(result.report.body if result.report else result.explanation))
    found = []
    for claim in result.claims:
        if claim.citations and claim.status in ("supported", "disputed"):
            citations = tuple(result.citations[number - 1] for number in claim.citations)
            finding = _self_contained(claim.text, title, headings.get(plain_words(claim.text), ""), citations)
            if claim.supported:
                found.append(replace(finding, confidence="verified" if claim.challenge == "stands" else "checked"))
            else:
                is_refuted = claim.challenge == "refuted"
                found.append(replace(finding, confidence="disputed", objection=claim.reason, is_refuted=is_refuted))
    return found


def volatility_of(finding: Finding) -> Volatility:
    """Estimate from its English wording how soon a claim may be out of date."""
    if all(citation.archived_at for citation in finding.citations):
        return "stable"
    if _CHANGES_DAILY.search(finding.claim):
        return "fast"
    years, this_year = [int(year) for year in _YEAR.findall(finding.claim)], datetime.date.today().year
    if _CHANGES_MONTHLY.search(finding.claim) or this_year in years:
        return "medium"
    is_history = years and max(years) < this_year - 1 and _PAST.search(finding.claim)
    return "stable" if is_history and not _PRESENT.search(finding.claim) else "slow"


def _self_contained(words: str, subject: str, heading: str, citations: tuple[Citation, ...]) -> Finding:
    """Make a finding. A sentence that needs its context gets its task and heading in front."""
    setting = f"{subject} › {heading}" if heading else subject
    if _REFERS_BACK.match(words) or not (names_in(words) or keywords(words) & keywords(setting)):
        words = with_setting(setting, words)
    return Finding(words, setting, citations)


def _headings(text: str) -> Iterator[tuple[str, str]]:
    """Yield each statement's words with the heading above it."""
    heading = ""
    for each in statements(text, is_numbered=True):
        if each.kind != "heading":
            yield plain_words(each.words), heading
        elif "|" not in each.words:
            heading = each.words
