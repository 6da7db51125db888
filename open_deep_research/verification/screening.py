"""Screens a short answer that gets no audit. It costs a call only if a figure or quotation is in no cited source."""

import re

from open_deep_research.agents.context import Context
from open_deep_research.citations.segments import as_flag
from open_deep_research.citations.statements import statements
from open_deep_research.core.text import clip
from open_deep_research.verification.audit import is_plain_caveat, with_mark
from open_deep_research.verification.check import check_claims
from open_deep_research.verification.literals import missing_literals

# The 1 of `rows[1]` is code, and no figure.
_SUBSCRIPT = re.compile(r"(?<=[\w\]])\[-?\d{1,3}\]")


def screened(context: Context, question: str, answer: str, explanation: str) -> str:
    """Return the explanation with a mark, and a warning, for each such sentence that the verifier does not pass."""
    cited = [passage.in_context for passage in context.evidence.cited_in(explanation)]
    # An answer that cites nothing has its warning already.
    if context.is_legacy or not cited:
        return explanation
    # What the run's code worked out from its sources is no invention, even if the writer left out its label.
    computed = sorted(passage.in_context for passage in context.evidence.shown if passage.source.is_computed)
    known = [*cited, *computed, f"The question: {question}"]
    sentences = list(statements(explanation))
    suspects = [each for each in sentences if missing_literals(_SUBSCRIPT.sub("", each.words), known)]
    claims = [each.words for each in suspects]
    if missing_literals(answer, [*known, *(each.words for each in sentences)]):
        claims.append(f"The answer to the question is: {answer}")
    if not claims:
        return explanation
    context = context.child("audit")
    with context.span:
        verdicts = check_claims(context.model("verifier"), [(claim, known) for claim in claims], context.span.budget)
        doubts = {
            claim: verdict
            for claim, verdict in zip(claims, verdicts, strict=True)
            if not verdict.supported and not is_plain_caveat(claim, verdict, known)
        }
        for claim, verdict in doubts.items():
            context.span.warn(f"A claim behind this answer is {verdict.status}: “{clip(claim, 120)}” {verdict.reason}")
    for each in reversed(suspects):
        if doubt := doubts.get(each.words):
            explanation = with_mark(explanation, each, f" {as_flag(doubt.status, clip(doubt.reason, 200))}")
    return explanation
