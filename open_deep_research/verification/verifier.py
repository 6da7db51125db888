"""Asks a chat model about claims, several in a call."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from pydantic import BaseModel

from open_deep_research.agents.prompts import prompt
from open_deep_research.browser.views import framed
from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import BudgetExceededError, ModelError
from open_deep_research.core.result import Verdict
from open_deep_research.core.text import clip, digest
from open_deep_research.models import schemas
from open_deep_research.models.base import ContextOverflowError, Message, Request
from open_deep_research.models.metered import Model
from open_deep_research.models.structured_output import ask_for
from open_deep_research.verification.excerpts import best_parts, size

NO_EVIDENCE = Verdict(status="unchecked", reason="It cites no evidence.", code="uncited")
_NOT_A_CLAIM = Verdict(status="unchecked", reason="It states no fact.", code="not a claim")

_CLAIMS_IN_A_CALL = 8
_CALLS_AT_ONCE = 4
_MOST_BYTES_A_CLAIM = 12_000
_MOST_BYTES_A_CALL = 48_000
_LEAST_BYTES_A_TEXT = 120
_FRAME_BYTES = 60
_GUIDED_BYTES = 4000
_OVERFLOW_ATTEMPTS = 3
_LINE = re.compile(
    r"^[ \t>*_`-]*(?:claim )?(\d{1,3})[*_]*[:.)][ \t*_]*([a-z][a-z ]*?)[ \t*_`.]*(?:[|:–—-](.*))?$",
    re.IGNORECASE | re.MULTILINE,
)
_STATUSES = {
    "supported": "supported",
    "partly supported": "partly supported",
    "partially supported": "partly supported",
    "disputed": "disputed",
    "not supported": "disputed",
    "unsupported": "disputed",
}
_EVIDENCE_NAME = re.compile(r"\bE\d{1,2}\b")
_DATA_TAG = re.compile(r"<(?=\s*/?\s*data\b)", re.IGNORECASE)
_CLAIM_LINE = re.compile(r"^(?=(?:Claim|Evidence) )", re.MULTILINE)


class Case(NamedTuple):
    claim: str
    evidence: tuple[str, ...]


class _GuidedVerdict(BaseModel):
    evidence_states: str = ""
    verdict: str


def ask_verifier(model: Model, cases: Sequence[Case], budget: Budget) -> list[Verdict]:
    """Return the model's verdict on each case, in order."""
    if cases and model.is_guided():
        # One at a time, so that claims on the same passage reuse the server's prompt cache.
        return [_judge_one(model, case) for case in cases]
    # A replay does not know the context window, so batches must not depend on it. A long one is shortened instead.
    jobs = [partial(_judge_batch, model, batch, number) for number, batch in enumerate(_batches(cases), 1)]
    return [verdict for verdicts in budget.in_parallel(jobs, _CALLS_AT_ONCE) for verdict in verdicts]


def _batches(cases: Sequence[Case]) -> list[list[Case]]:
    batches: list[list[Case]] = []
    for case in cases:
        if batches and len(batches[-1]) < _CLAIMS_IN_A_CALL and _bytes([*batches[-1], case]) <= _MOST_BYTES_A_CALL:
            batches[-1].append(case)
        else:
            batches.append([case])
    return batches


def _bytes(batch: Sequence[Case]) -> int:
    return sum(min(size(text), _MOST_BYTES_A_CLAIM) for text in _texts(batch))


def _texts(batch: Sequence[Case]) -> list[str]:
    return list(dict.fromkeys(text for case in batch for text in case.evidence))


def _judge_batch(model: Model, batch: Sequence[Case], number: int) -> list[Verdict]:
    purpose = f"claims {number} {digest([case.claim for case in batch])}"
    try:
        return _verdicts(_reply(model, batch, purpose), batch)
    except (ModelError, BudgetExceededError) as error:
        return [_failed_check(error) for _ in batch]


def _judge_one(model: Model, case: Case) -> Verdict:
    """Ask a guided model about one claim."""
    if not case.evidence:
        return NO_EVIDENCE
    share = _GUIDED_BYTES // len(case.evidence)
    evidence = framed("\n\n".join(best_parts(each, case.claim, share) for each in case.evidence))
    messages = [
        {"role": "system", "content": prompt("guided/check_claim")},
        {"role": "user", "content": f"{evidence}\n\nClaim: {_DATA_TAG.sub('‹', clip(case.claim, 1000))}"},
    ]
    verdicts = schemas.choice(["supported", "partly supported", "disputed"])
    schema = schemas.record(evidence_states=schemas.text(200), verdict=verdicts)
    try:
        reply = ask_for(_GuidedVerdict, model, messages, schema, f"claim {digest(case)}")
    except (ModelError, BudgetExceededError) as error:
        return _failed_check(error)
    return _verdict({reply.verdict: reply.evidence_states}, case)


def _failed_check(error: Exception) -> Verdict:
    return Verdict(status="unchecked", reason=f"The check failed: {error}", code="check failed")


def _reply(model: Model, batch: Sequence[Case], purpose: str) -> str:
    for attempt in range(1, _OVERFLOW_ATTEMPTS + 1):
        try:
            reply = model.ask(Request(_messages(batch, min(model.room(), _MOST_BYTES_A_CALL + 12_000))), purpose)
        except ContextOverflowError:
            if attempt == _OVERFLOW_ATTEMPTS:
                raise
        else:
            # Drop a line that was cut off, since its missing end could change its verdict.
            return reply.text.rpartition("\n")[0] if reply.cut_off else reply.text
    raise AssertionError("unreachable")


def _messages(batch: Sequence[Case], room: int) -> list[Message]:
    system, texts = prompt("check_claims"), _texts(batch)
    names = {text: f"E{number}" for number, text in enumerate(texts, 1)}
    claims = "\n\n".join(
        f"Claim {number}: {_DATA_TAG.sub('‹', ' '.join(case.claim.split()))}\n"
        f"Evidence for it: {', '.join(names[text] for text in case.evidence) or 'none'}"
        for number, case in enumerate(batch, 1)
    )
    left = room - size(system) - size(claims) - _FRAME_BYTES * (len(texts) + 1)
    shown = {}
    # The shortest come first, so that the room they do not use goes to the long ones.
    for done, text in enumerate(sorted(texts, key=size)):
        about = " ".join(case.claim for case in batch if text in case.evidence)
        share = min(max(left // (len(texts) - done), _LEAST_BYTES_A_TEXT), _MOST_BYTES_A_CLAIM)
        shown[text] = _CLAIM_LINE.sub(" ", _DATA_TAG.sub("‹", best_parts(text, about, share)))
        left -= size(shown[text])
    evidence = "".join(f"Evidence {names[text]}:\n<data>\n{shown[text]}\n</data>\n\n" for text in texts)
    return [{"role": "system", "content": system}, {"role": "user", "content": evidence + claims}]


def _verdicts(reply: str, batch: Sequence[Case]) -> list[Verdict]:
    said: dict[int, dict[str, str]] = {}
    for number, word, reason in _LINE.findall(reply.replace("\r", "").rpartition("</think>")[2]):
        said.setdefault(int(number), {})[word.lower()] = clip(_EVIDENCE_NAME.sub("the source", reason), 300)
    return [_verdict(said.get(number, {}), case) for number, case in enumerate(batch, 1)]


def _verdict(said: dict[str, str], case: Case) -> Verdict:
    """Turn the model's words into a verdict. Two different verdicts on one claim count as none."""
    word, reason = next(iter(said.items())) if len(said) == 1 else ("", "")
    if not case.evidence:
        return _NOT_A_CLAIM if word == "no fact" else NO_EVIDENCE
    if word not in _STATUSES:
        return Verdict(status="unchecked", reason="The verifier gave no clear verdict.")
    return Verdict.model_validate({"status": _STATUSES[word], "reason": reason or "The verifier gave no reason."})
