"""The keyless judge of the first release. Its runs did not record their verdicts, so a replay must reach them again."""

import re

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import BudgetExceededError
from open_deep_research.core.result import Verdict
from open_deep_research.core.text import clip
from open_deep_research.models.embedded import infer
from open_deep_research.retrieval.terms import keywords
from open_deep_research.verification.embedded_judge import EXCERPT_BYTES, NOT_ENGLISH, TOO_LONG, is_latin
from open_deep_research.verification.excerpts import best_parts
from open_deep_research.verification.literals import bare_claim
from open_deep_research.verification.verifier import NO_EVIDENCE, Case

_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
_ENOUGH_WORDS = 0.6
_WORD = re.compile(r"[^\W_]+")


def judge_as_released(case: Case, budget: Budget) -> Verdict:
    if not case.evidence:
        return NO_EVIDENCE
    claim = bare_claim(case.claim)
    excerpt = best_parts("\n\n".join(case.evidence), claim, EXCERPT_BYTES)
    if not (is_latin(claim) and is_latin(excerpt)):
        return NOT_ENGLISH
    try:
        inference = budget.wait_for(lambda: infer(excerpt, claim, _MODEL))
    except BudgetExceededError as error:
        return Verdict(status="unchecked", reason=f"The check failed: {error}")
    if inference is None:
        return TOO_LONG
    if inference.contradiction >= 0.5:
        return Verdict(status="disputed", reason="The embedded model finds that the evidence contradicts it.")
    if inference.entailment > 0.5:
        return Verdict(status="supported", reason="The embedded model finds that the evidence implies it.")
    return _by_words(claim, excerpt)


def _by_words(claim: str, excerpt: str) -> Verdict:
    """Judge by word overlap. The model is often undecided when a claim draws on several sentences."""
    wanted, given = keywords(claim), keywords(excerpt)
    share = len(wanted & given) / max(len(wanted), 1)
    words = _WORD.findall(claim)
    absent = [word for word in dict.fromkeys(words) if keywords(word) - given]
    # The first word's capital does not make it a name.
    lacks_name = any(word[0].isupper() and word in absent for word in words[1:])
    if share >= _ENOUGH_WORDS and not lacks_name:
        reason = f"The evidence has its names and {share:.0%} of its words, and the embedded model finds no conflict."
        return Verdict(status="supported", reason=reason)
    reason = f"The embedded model finds no full support; the evidence lacks: {clip(', '.join(absent), 120)}."
    return Verdict(status="partly supported" if share >= _ENOUGH_WORDS / 2 else "disputed", reason=reason)
