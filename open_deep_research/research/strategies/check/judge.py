"""Asks the verifier about a text's claims, in such a way that a resume repeats only what failed."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

from open_deep_research.agents.context import Context
from open_deep_research.core.errors import BudgetExceededError, ModelError, ResearchError
from open_deep_research.core.evidence import Passage
from open_deep_research.core.result import Verdict
from open_deep_research.core.text import count
from open_deep_research.models.base import Reply, Request
from open_deep_research.models.metered import Model
from open_deep_research.research.strategies.check.claims import FoundClaim
from open_deep_research.verification.check import check_claims
from open_deep_research.verification.verifier import Case, by_rule, lacking

_CLAIMS_IN_A_SPAN = 8
_SPANS_AT_ONCE = 4


class _Verifier(Model):
    """Keeps the error of a failed call, which `check_claims` turns into a verdict."""

    error: ModelError | BudgetExceededError | None = None

    def ask(self, request: Request, purpose: str = "", *, may_be_empty: bool = False) -> Reply:
        try:
            return super().ask(request, purpose, may_be_empty=may_be_empty)
        except (ModelError, BudgetExceededError) as error:
            self.error = error
            raise


def judge(context: Context, against: str, claims: Sequence[tuple[FoundClaim, Sequence[Passage]]]) -> list[Verdict]:
    """Return a verdict on each claim. `against` names the evidence, for the progress display."""
    asked = [Case(claim.text, tuple(each.in_context for each in passages), claim.before) for claim, passages in claims]
    groups = [asked[start : start + _CLAIMS_IN_A_SPAN] for start in range(0, len(asked), _CLAIMS_IN_A_SPAN)]
    jobs = [
        partial(_judge_group, context.child("verifier", f"{count(len(group), 'claim')}, against {against}"), group)
        for group in groups
    ]
    at_once = 1 if context.registry.is_embedded("verifier") else _SPANS_AT_ONCE
    return list(chain.from_iterable(context.span.budget.in_parallel(jobs, at_once)))


def failed_check(error: ResearchError) -> Verdict:
    return Verdict(status="unchecked", reason=f"The check failed: {error}", code="check failed")


def _judge_group(context: Context, group: list[Case]) -> list[Verdict]:
    model = _Verifier(context.registry, "verifier", context.span)
    with context.span:
        if context.registry.is_embedded("verifier"):
            return [_judge_and_record(model, each) for each in group]
        verdicts = check_claims(model, group, context.span.budget, with_quotes=True)
    if model.error is None:
        return verdicts
    if isinstance(model.error, BudgetExceededError):
        context.span.note_early_stop(model.error)
    # After a failed call the rules' suspicion stands in for a verdict. That is too little to accuse a text with.
    suspicions = [by_rule(lacking(case)) for case in group]
    return [failed_check(model.error) if verdict in suspicions else verdict for verdict in verdicts]


def _judge_and_record(model: Model, asked: Case) -> Verdict:
    """The embedded judge makes no model call that the log would keep, so its verdict is kept instead."""
    span = model.span

    def look() -> dict[str, Any]:
        span.budget.check()
        [verdict] = check_claims(model, [asked], span.budget)
        if verdict.status == "unchecked":
            span.budget.check()
        return verdict.model_dump()

    try:
        return Verdict.model_validate(span.observe("verdict", asked.claim, look))
    except BudgetExceededError as error:
        span.note_early_stop(error)
        return failed_check(error)
