"""Checks whether evidence supports a claim: with a model if there is one, and else by rule."""

from collections.abc import Sequence
from typing import Any

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import SetupError
from open_deep_research.core.evidence import Passage
from open_deep_research.core.result import Citation, Verdict
from open_deep_research.core.settings import EMBEDDED, load_settings
from open_deep_research.models.metered import Model
from open_deep_research.models.registry import ModelRegistry
from open_deep_research.runs.span import Span
from open_deep_research.verification.embedded_judge import judge_locally
from open_deep_research.verification.legacy_judge import judge_as_released
from open_deep_research.verification.verifier import NO_EVIDENCE, Case, ask_verifier, by_rule, lacking

Evidence = str | Passage | Citation
_NO_MODEL = Verdict(status="unchecked", reason="No model checked it.")


def check_claim(claim: str, evidence: Evidence | Sequence[Evidence], *, model: Any = None, **settings: Any) -> Verdict:
    """Check whether the evidence supports the whole claim.

    The verifier's model decides. It is told which of the claim's numbers, dates and quotations the evidence lacks.

    Args:
        claim: The statement to check.
        evidence: A text, a passage or a citation, or a list of them.
        model: A smolagents model. By default the settings name the model, and with none the embedded judge is used.
        **settings: Fields of `Settings`, such as `model_id` or `verifier_model`.

    Returns:
        The verdict. It is `unchecked` if there is no evidence, or if the model failed or gave no clear verdict.

    Raises:
        SetupError: The claim is empty, the evidence has another type, a setting is not valid, or the model's key or
            extra is missing.
    """
    if not isinstance(claim, str) or not claim.strip():
        raise SetupError("The claim must be a text that is not empty")
    texts = [_text_of(each) for each in (evidence if isinstance(evidence, list | tuple) else [evidence])]
    registry, span = ModelRegistry(load_settings(**settings), model), Span()
    registry.check("verifier")
    return check_claims(Model(registry, "verifier", span), [(claim, texts)], span.budget, with_quotes=True)[0]


def check_claims(
    model: Model | None,
    claims: Sequence[Case | tuple[str, Sequence[str]]],
    budget: Budget,
    *,
    with_quotes: bool = False,
) -> list[Verdict]:
    """Return a verdict for each claim and its evidence, in order. One that could not be checked is `unchecked`.

    `with_quotes` asks a chat model for the words of the evidence that decide each claim.
    """
    given = (each if isinstance(each, Case) else Case(each[0], tuple(each[1])) for each in claims)
    cases = [case._replace(evidence=tuple(dict.fromkeys(filter(str.strip, case.evidence)))) for case in given]
    verdicts: dict[Case, Verdict] = {}
    # The first release never showed a model what the rules had failed, so its logs hold no such verdicts.
    if model is None or model.span.log.is_legacy:
        lacks = {case: lacking(case, converting=model is None) for case in dict.fromkeys(cases)}
        verdicts = {case: by_rule(missing) for case, missing in lacks.items() if missing}
    rest = [case for case in dict.fromkeys(cases) if case not in verdicts]
    verdicts.update(zip(rest, _by_model(model, rest, budget, with_quotes), strict=True))
    return [verdicts[case].model_copy() for case in cases]


def _by_model(model: Model | None, cases: Sequence[Case], budget: Budget, with_quotes: bool) -> list[Verdict]:
    if model is None:
        return [_NO_MODEL if case.evidence else NO_EVIDENCE for case in cases]
    if model.model_id == EMBEDDED:
        judge = judge_as_released if model.span.log.is_legacy else judge_locally
        return [judge(case, budget) for case in cases]
    return ask_verifier(model, cases, budget, with_quotes=with_quotes)


def _text_of(evidence: object) -> str:
    text = evidence if isinstance(evidence, str) else getattr(evidence, "quote", getattr(evidence, "text", None))
    if not isinstance(text, str):
        raise SetupError(f"Evidence must be texts, passages or citations, not {type(evidence).__name__}")
    title = "" if isinstance(evidence, str) else getattr(evidence, "title", "")
    # Often only the title names a passage's subject.
    return f"{title}\n\n{text}" if title and text.strip() else text
