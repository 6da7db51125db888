"""Judges a claim with no key, by a natural language inference model and the claim's words that the evidence lacks."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import BudgetExceededError
from open_deep_research.core.result import Verdict
from open_deep_research.core.text import clip
from open_deep_research.models.embedded import Inference, infer
from open_deep_research.retrieval.terms import fold, keywords
from open_deep_research.verification.excerpts import best_parts
from open_deep_research.verification.literals import bare_claim, in_units_of
from open_deep_research.verification.verifier import NO_EVIDENCE, Case, by_rule, lacking

WEIGHTS = (1.83, 0.26, -0.95)
"""A logistic regression on `features`. `python -m scripts.bench_accuracy judge` fits and cross-validates it."""

EXCERPT_BYTES = 1400
NOT_ENGLISH = Verdict(status="unchecked", reason="The embedded model reads only English.")
TOO_LONG = Verdict(status="unchecked", reason="It is too long for the embedded model.")
_LEAST_PROBABILITY = 1e-4
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class Reading:
    """What the model is shown of a case."""

    excerpt: str
    claim: str

    @cached_property
    def absent(self) -> set[str]:
        return keywords(self.claim) - keywords(self.excerpt)


def judge_locally(case: Case, budget: Budget) -> Verdict:
    if not case.evidence:
        return NO_EVIDENCE
    reading, missing = reading_of(case), lacking(case)
    if not (is_latin(reading.claim) and is_latin(reading.excerpt)):
        return by_rule(missing) if missing else NOT_ENGLISH
    try:
        inference = budget.wait_for(lambda: infer(reading.excerpt, reading.claim))
    except BudgetExceededError as error:
        failed = Verdict(status="unchecked", reason=f"The check failed: {error}", code="check failed")
        return by_rule(missing) if missing else failed
    if inference is None:
        return by_rule(missing) if missing else TOO_LONG
    return refusal(inference, missing) or weighed(reading, inference)


def reading_of(case: Case) -> Reading:
    # The model cannot convert units.
    claim = in_units_of(bare_claim(case.claim), case.evidence)
    return Reading(best_parts("\n\n".join(case.evidence), claim, EXCERPT_BYTES), claim)


def refusal(inference: Inference, missing: str) -> Verdict | None:
    """Return the verdict on a claim that nothing else can save: it is contradicted, or lacks a literal."""
    is_contradicted = inference.contradiction >= 0.5
    if missing:
        return by_rule(missing).model_copy(update={"code": "contradicted" if is_contradicted else "not found"})
    if is_contradicted:
        reason = "The embedded model finds that the evidence contradicts it."
        return Verdict(status="disputed", reason=reason, code="contradicted")
    return None


def features(reading: Reading, inference: Inference) -> tuple[float, float, float]:
    """Return a constant, the log-odds of entailment, and the logarithm of how many words the evidence lacks.

    The model alone is often undecided on a true claim that draws on several sentences.
    """
    odds = (inference.entailment + _LEAST_PROBABILITY) / (1 - inference.entailment + _LEAST_PROBABILITY)
    return 1.0, math.log(odds), math.log1p(len(reading.absent))


def weighed(reading: Reading, inference: Inference, weights: Sequence[float] = WEIGHTS) -> Verdict:
    absent = reading.absent
    words = clip(
        ", ".join(word for word in dict.fromkeys(_WORD.findall(reading.claim)) if keywords(word) & absent), 120
    )
    if math.fsum(w * x for w, x in zip(weights, features(reading, inference), strict=True)) > 0:
        if inference.entailment > 0.5:
            return Verdict(status="supported", reason="The embedded model finds that the evidence implies it.")
        reason = f"The embedded model is unsure, but finds no conflict, and the evidence lacks {_only(words)}."
        return Verdict(status="supported", reason=reason)
    reason = "The embedded model finds no full support" + (f"; the evidence lacks: {words}." if words else ".")
    if 2 * len(absent) <= len(keywords(reading.claim)):
        return Verdict(status="partly supported", reason=reason)
    return Verdict(status="disputed", reason=reason, code="not found")


def _only(words: str) -> str:
    return f"only these words: {words}" if words else "none of its words"


def is_latin(text: str) -> bool:
    letters = [letter for letter in fold(text) if letter.isalpha()]
    return 2 * sum(letter.isascii() for letter in letters) >= len(letters)
