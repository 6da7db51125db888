"""Audits what is new in a section. A sentence that is unchanged keeps its bytes, citations and verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from open_deep_research.agents.context import Context
from open_deep_research.citations.statements import statements
from open_deep_research.core.evidence import Passage
from open_deep_research.core.result import Claim
from open_deep_research.research.strategies.report.revision.bibliography import Bibliography
from open_deep_research.research.strategies.report.revision.drafting import without_flags
from open_deep_research.research.strategies.report.revision.sections import Section, letters
from open_deep_research.verification.audit import Audited, Auditor


@dataclass(frozen=True)
class _Unchanged:
    text: str
    claim: Claim | None


@dataclass(frozen=True)
class AuditedSection:
    new: Audited
    """The whole text, with the claims of its new sentences only."""
    unchanged: dict[str, _Unchanged]
    """By their words."""

    def merged(self, bibliography: Bibliography) -> Section:
        """Return the section in the bibliography's numbers, with its unchanged sentences as they were."""
        section = bibliography.adopt(Section(self.new.text, tuple(self.new.claims)), self.new.citations)
        text, found = section.text, list(statements(section.text, is_numbered=True))
        kept = [(each, self.unchanged[each.words]) for each in found if each.words in self.unchanged]
        for each, old in reversed(kept):
            text = text[: each.start] + old.text + text[each.end :]
        claims = [*section.claims, *(old.claim for _, old in kept if old.claim)]
        order = {letters(each.words): each.start for each in found}
        return Section(text, tuple(sorted(claims, key=lambda claim: order.get(letters(claim.text), len(text)))))


def audit_section(
    context: Context, question: str, draft: str, old: Section, bibliography: Bibliography, pool: Sequence[Passage]
) -> AuditedSection:
    unchanged = dict(_unchanged(draft, old, bibliography))
    return AuditedSection(Auditor(context, question, settled=unchanged).audit(draft, repair_from=pool), unchanged)


def _unchanged(draft: str, old: Section, bibliography: Bibliography) -> Iterable[tuple[str, _Unchanged]]:
    drafted = {each.words: set(each.labels) for each in statements(draft)}
    before = {each.words: set(each.labels) for each in statements(without_flags(bibliography.labelled(old.text)))}
    claims = {letters(claim.text): claim for claim in old.claims}
    for each in statements(old.text, is_numbered=True):
        claim = claims.get(letters(each.words))
        # A cited sentence whose verdict cannot be found is checked again.
        if each.words in drafted and drafted[each.words] == before.get(each.words) and (claim or not each.labels):
            yield each.words, _Unchanged(old.text[each.start : each.end], claim)
