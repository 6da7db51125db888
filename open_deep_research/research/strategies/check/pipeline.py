"""From someone else's text to a finding on each of its claims."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from open_deep_research.agents.context import Context
from open_deep_research.browser.opener import is_web
from open_deep_research.core.errors import BudgetExceededError, ModelError, SearchError
from open_deep_research.core.evidence import Passage
from open_deep_research.core.result import Finding, Result, Verdict
from open_deep_research.core.text import count
from open_deep_research.research.strategies.check.claims import FoundClaim, read_claims
from open_deep_research.research.strategies.check.findings import Judged, result_of
from open_deep_research.research.strategies.check.judge import failed_check, judge
from open_deep_research.research.strategies.check.sources import Sources
from open_deep_research.research.strategies.check.subject import Subject, recorded_subject
from open_deep_research.retrieval.hops import coverage

_LEAST_COVERAGE = 0.4
"""A passage that a claim does not cite must share this much of its words to count for or against it."""
_ASIDES = ("not a claim", "caveat")
_CONCLUSIVE: tuple[Finding, ...] = ("supported", "partly supported", "contradicted")


@dataclass
class _Open:
    """A claim, and the most that is known of it so far."""

    claim: FoundClaim
    is_cited: bool
    passages: list[Passage] = field(default_factory=list)
    verdict: Verdict | None = None

    @property
    def finding(self) -> Finding:
        if self.verdict is None:
            return "source missing"
        if self.verdict.status != "disputed":
            return self.verdict.status
        return "not stated" if self.verdict.code == "not found" else "contradicted"


def check(context: Context, name: str, subject: Subject | None = None) -> Result:
    """Check each claim against what it cites. One that cites nothing is looked for in the text's other sources first.

    Without a `subject`, the one in the run's log is checked.
    """
    subject = subject or recorded_subject(context.span)
    for note in subject.notes:
        context.span.warn(note)
    reading = read_claims(subject.text)
    if reading.has_bare_markers:
        context.span.warn("The text has citation markers but no list of references, so its sources were searched for.")
    sources = Sources(context, subject)
    claims = [_Open(claim, _is_cited(context, claim, sources)) for claim in reading.claims]
    claims = _without_asides(context, claims)
    if not claims:
        return Result(status="unanswered", explanation=f"{name} holds no claim that could be checked.")
    context.span.inform(f"Found {count(len(claims), 'claim')} and {count(len(reading.references), 'reference')}.")
    uncited = [each for each in claims if not each.is_cited]
    cited = {reference for each in claims for reference in each.claim.references}
    sources.open_all([each for each in reading.references if each in cited or (uncited and each.addresses)])
    at_hand = [*sources.given, *(sources.opened[each] for each in reading.references if each in sources.opened)]

    def from_the_text(each: _Open) -> list[Passage]:
        claim = each.claim
        if each.is_cited:
            return sources.cited_passages(claim.query, claim.references)
        nearby = _relevant(claim, sources.cited_passages(claim.query, claim.nearby))
        return list(dict.fromkeys([*nearby[:2], *_relevant(claim, sources.passages(claim.query, at_hand))]))

    def from_a_search(each: _Open) -> list[Passage]:
        return _relevant(each.claim, sources.search(each.claim.query))

    _settle(context, "the text's sources", claims, from_the_text)
    if context.can_search:
        unsettled = [each for each in uncited if each.finding not in ("supported", "contradicted")]
        _settle(context, "what a search found", unsettled, from_a_search)
    return _finished(context, name, [_judged(context, each, sources) for each in claims])


def _is_cited(context: Context, claim: FoundClaim, sources: Sources) -> bool:
    """Tell whether to hold a claim to its citations. With the web off, the user's documents take its links' place."""
    if sources.follows_links or not (context.settings.docs or sources.given):
        return bool(claim.references)
    return any(not any(map(is_web, reference.addresses)) for reference in claim.references)


def _without_asides(context: Context, claims: list[_Open]) -> list[_Open]:
    """Drop the uncited sentences in which the verifier sees no fact, so that nothing is searched for them."""
    if context.registry.is_embedded("verifier"):
        return claims
    uncited = [each.claim for each in claims if not each.claim.references]
    verdicts = judge(context, "nothing, to see which state a fact", [(claim, []) for claim in uncited])
    asides = {claim for claim, verdict in zip(uncited, verdicts, strict=True) if verdict.code in _ASIDES}
    return [each for each in claims if each.claim not in asides]


def _relevant(claim: FoundClaim, passages: Sequence[Passage]) -> list[Passage]:
    return [passage for passage in passages if coverage(claim.text, [passage]) >= _LEAST_COVERAGE]


def _settle(context: Context, against: str, claims: list[_Open], gather: Callable[[_Open], list[Passage]]) -> None:
    """Judge claims by the passages that `gather` gives. An earlier verdict gives way only to one that says more."""
    asked: list[tuple[_Open, list[Passage]]] = []
    for each in claims:
        try:
            passages = gather(each)
        except (SearchError, BudgetExceededError) as error:
            context.span.note_early_stop(error)
            if each.finding not in _CONCLUSIVE:
                each.verdict, each.passages = failed_check(error), []
        else:
            if not set(passages) <= set(each.passages):
                asked.append((each, passages))
    context.evidence.show(context.span, [passage for _, passages in asked for passage in passages])
    verdicts = judge(context, against, [(each.claim, passages) for each, passages in asked])
    for (each, passages), verdict in zip(asked, verdicts, strict=True):
        new = _Open(each.claim, each.is_cited, passages, verdict)
        if new.finding in _CONCLUSIVE or each.finding not in _CONCLUSIVE:
            each.verdict, each.passages = verdict, passages


def _judged(context: Context, each: _Open, sources: Sources) -> Judged:
    """Return the finding. A source that did not open may be the one that says it, so it is never "not stated"."""
    references = each.claim.references if each.is_cited else ()
    judged = partial(Judged, each.claim, each.is_cited)
    missing = [f"{sources.missing[cited].rstrip('.')}." for cited in references if cited in sources.missing]
    if each.verdict and (each.finding in (*_CONCLUSIVE, "unchecked")):
        reason = " ".join([each.verdict.reason, *missing])
        return judged(each.finding, each.verdict.model_copy(update={"reason": reason}), each.passages)
    if error := next((sources.unfinished[cited] for cited in references if cited in sources.unfinished), None):
        context.span.note_early_stop(error)
        return judged("unchecked", failed_check(error), [])
    if not each.is_cited:
        where = context.reach if context.can_search else "the sources at hand"
        reason = f"Nothing that says it was found in {where}."
        return judged("source missing", Verdict(status="unchecked", reason=reason, code="uncited"), [])
    if missing or each.verdict is None:
        others = ["Its other sources do not say it."] if each.verdict else []
        return judged("source missing", Verdict(status="unchecked", reason=" ".join([*missing, *others])), [])
    return judged("not stated", each.verdict, each.passages)


def _finished(context: Context, name: str, judged: list[Judged]) -> Result:
    failed = [each.verdict.reason for each in judged if each.verdict.code == "check failed"]
    result = result_of(name, judged, by_embedded_model=context.registry.is_embedded("verifier"))
    if not failed:
        return result
    problem = f"{count(len(failed), 'claim')} could not be checked. {failed[0]}"
    if "limit" in context.span.log.early_stops:
        context.span.warn(problem)
        return result.model_copy(update={"status": "partial"})
    if len(failed) == len(judged):
        raise ModelError(problem)
    # With an error, a resume makes the failed calls again.
    return result.model_copy(update={"status": "partial", "stopped_by": "failure", "error": problem})
