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
from open_deep_research.core.evidence import LINK
from open_deep_research.core.result import Verdict
from open_deep_research.core.text import clip, digest
from open_deep_research.models import schemas
from open_deep_research.models.base import ContextOverflowError, Message, Request
from open_deep_research.models.metered import Model
from open_deep_research.models.structured_output import ask_for
from open_deep_research.verification.excerpts import best_parts, size
from open_deep_research.verification.literals import missing_literals

NO_EVIDENCE = Verdict(status="unchecked", reason="It cites no evidence.", code="uncited")
_NOT_A_CLAIM = Verdict(status="unchecked", reason="It states no fact.", code="not a claim")
_CAVEAT = Verdict(status="unchecked", reason="It states a gap or a doubt of the research.", code="caveat")

_CLAIMS_IN_A_CALL = 8
_CALLS_AT_ONCE = 4
_MOST_BYTES_A_CLAIM = 12_000
_MOST_BYTES_A_CALL = 48_000
_LEAST_BYTES_A_TEXT = 120
_FRAME_BYTES = 60
_GUIDED_BYTES = 4000
_OVERFLOW_ATTEMPTS = 3
_LINE = re.compile(
    r"^[ \t>*_`-]*(?:claim )?(\d{1,3})[*_]*[:.)][ \t*_]*([a-z][a-z ]{0,60}?)[ \t*_`.]*+(?:[|:–—-](.*))?$",
    re.IGNORECASE | re.MULTILINE,
)
_VERDICTS: dict[str, dict[str, str]] = {
    "supported": {"status": "supported"},
    "partly supported": {"status": "partly supported"},
    "partially supported": {"status": "partly supported"},
    "contradicted": {"status": "disputed", "code": "contradicted"},
    "not found": {"status": "disputed", "code": "not found"},
    "not supported": {"status": "disputed", "code": "not found"},
    "unsupported": {"status": "disputed", "code": "not found"},
    "disputed": {"status": "disputed"},
}
_QUOTE = re.compile(r'\|\s*+(?=["“])')
_WORD = re.compile(r"[^\W_]+")
_MOST_HINTS = 8
_EVIDENCE_NAME = re.compile(r"\bE\d{1,2}\b")
_DATA_TAG = re.compile(r"<(?=\s*/?\s*data\b)", re.IGNORECASE)
_CLAIM_LINE = re.compile(r"^(?=Claim |Evidence |Hint: |It refers back )", re.MULTILINE)


class Case(NamedTuple):
    claim: str
    evidence: tuple[str, ...]
    before: str = ""
    """The words that the claim refers back to. They are not judged."""


class _Question(NamedTuple):
    claim: str
    evidence: tuple[str, ...]
    missing: str
    """The claim's numbers, dates and quotations that the rules did not find in the evidence."""
    before: str


class _GuidedVerdict(BaseModel):
    evidence_states: str = ""
    verdict: str


def ask_verifier(model: Model, cases: Sequence[Case], budget: Budget, *, with_quotes: bool = False) -> list[Verdict]:
    """Return the model's verdict on each case, in order. What the literal rules find is only a hint to it."""
    questions = [_Question(case.claim, case.evidence, lacking(case), case.before) for case in cases]
    if cases and model.is_guided():
        # One at a time, so that claims on the same passage reuse the server's prompt cache.
        return [_judge_one(model, question) for question in questions]
    # A replay does not know the context window, so batches must not depend on it. A long one is shortened instead.
    batches = enumerate(_batches(questions), 1)
    jobs = [partial(_judge_batch, model, batch, number, with_quotes) for number, batch in batches]
    return [verdict for verdicts in budget.in_parallel(jobs, _CALLS_AT_ONCE) for verdict in verdicts]


def lacking(case: Case, *, converting: bool = True) -> str:
    """List the claim's numbers, dates and quotations that its evidence does not have in so many words."""
    missing = missing_literals(case.claim, case.evidence, converting=converting) if case.evidence else []
    return "; ".join(clip(each, 120) for each in missing[:_MOST_HINTS])


def by_rule(missing: str) -> Verdict:
    """Return the verdict on a claim whose evidence lacks some literals, for when no model can judge it."""
    return Verdict(status="disputed", reason=f"The evidence lacks {missing}.", code="not found")


def _batches(cases: Sequence[_Question]) -> list[list[_Question]]:
    batches: list[list[_Question]] = []
    for case in cases:
        if batches and len(batches[-1]) < _CLAIMS_IN_A_CALL and _bytes([*batches[-1], case]) <= _MOST_BYTES_A_CALL:
            batches[-1].append(case)
        else:
            batches.append([case])
    return batches


def _bytes(batch: Sequence[_Question]) -> int:
    return sum(min(size(text), _MOST_BYTES_A_CLAIM) for text in _texts(batch))


def _texts(batch: Sequence[_Question]) -> list[str]:
    return list(dict.fromkeys(text for case in batch for text in case.evidence))


def _judge_batch(model: Model, batch: Sequence[_Question], number: int, with_quotes: bool) -> list[Verdict]:
    purpose = f"claims {number} {digest([case.claim for case in batch])}"
    try:
        return _verdicts(_reply(model, batch, purpose, with_quotes), batch)
    except (ModelError, BudgetExceededError) as error:
        return [_failed_check(error, case) for case in batch]


def _judge_one(model: Model, case: _Question) -> Verdict:
    """Ask a guided model about one claim."""
    if not case.evidence:
        return NO_EVIDENCE
    share = _GUIDED_BYTES // len(case.evidence)
    evidence = framed("\n\n".join(best_parts(each, case.claim, share) for each in case.evidence))
    claim = _DATA_TAG.sub("‹", clip(case.claim, 1000))
    messages = [
        {"role": "system", "content": prompt("guided/check_claim")},
        {"role": "user", "content": f"{evidence}\n\nClaim: {claim}{_hint(case)}"},
    ]
    verdicts = schemas.choice(["supported", "partly supported", "disputed", "not found"])
    schema = schemas.record(evidence_states=schemas.text(200), verdict=verdicts)
    try:
        reply = ask_for(_GuidedVerdict, model, messages, schema, f"claim {digest(case[:2])}")
    except (ModelError, BudgetExceededError) as error:
        return _failed_check(error, case)
    word = reply.verdict.strip(" .").lower()
    return _verdict({"contradicted" if word == "disputed" else word: reply.evidence_states}, case)


def _hint(case: _Question) -> str:
    hint = f"\nHint: a text search of the evidence missed {case.missing}" if case.missing else ""
    if case.before:
        hint += f"\nIt refers back to this, which is neither evidence nor to be judged: {clip(case.before, 600)}"
    return _DATA_TAG.sub("‹", hint)


def _failed_check(error: Exception, case: _Question) -> Verdict:
    if case.missing:
        return by_rule(case.missing)
    return Verdict(status="unchecked", reason=f"The check failed: {error}", code="check failed")


def _reply(model: Model, batch: Sequence[_Question], purpose: str, with_quotes: bool) -> str:
    system = prompt("check_claims", with_quotes=with_quotes)
    for attempt in range(1, _OVERFLOW_ATTEMPTS + 1):
        try:
            room = min(model.room(), _MOST_BYTES_A_CALL + 12_000)
            reply = model.ask(Request(_messages(system, batch, room)), purpose)
        except ContextOverflowError:
            if attempt == _OVERFLOW_ATTEMPTS:
                raise
        else:
            # Drop a line that was cut off, since its missing end could change its verdict.
            return reply.text.rpartition("\n")[0] if reply.cut_off else reply.text
    raise AssertionError("unreachable")


def _messages(system: str, batch: Sequence[_Question], room: int) -> list[Message]:
    texts = _texts(batch)
    names = {text: f"E{number}" for number, text in enumerate(texts, 1)}
    claims = "\n\n".join(
        f"Claim {number}: {_DATA_TAG.sub('‹', ' '.join(case.claim.split()))}\n"
        f"Evidence for it: {', '.join(names[text] for text in case.evidence) or 'none'}{_hint(case)}"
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


def _verdicts(reply: str, batch: Sequence[_Question]) -> list[Verdict]:
    said: dict[int, dict[str, str]] = {}
    for number, word, remark in _LINE.findall(reply.replace("\r", "").rpartition("</think>")[2]):
        said.setdefault(int(number), {})[word.lower()] = remark
    return [_verdict(said.get(number, {}), case) for number, case in enumerate(batch, 1)]


def _verdict(said: dict[str, str], case: _Question) -> Verdict:
    """Turn the model's words into a verdict. Two different verdicts on one claim count as none."""
    word, remark = next(iter(said.items())) if len(said) == 1 else ("", "")
    if word == "caveat":
        return _CAVEAT
    if not case.evidence and word == "no fact":
        return _NOT_A_CLAIM
    if not case.evidence and (word == "fact" or word in _VERDICTS):
        return NO_EVIDENCE
    if word not in _VERDICTS:
        doubt = f", and the evidence lacks {case.missing}" if case.missing else ""
        return Verdict(status="unchecked", reason=f"The verifier gave no clear verdict{doubt}.", code="no verdict")
    reason, *quoted = _QUOTE.split(remark, maxsplit=1)
    reason = clip(_EVIDENCE_NAME.sub("the source", reason), 300) or "The verifier gave no reason."
    quote = _as_in_evidence(quoted[0], case.evidence) if quoted else ""
    return Verdict.model_validate({**_VERDICTS[word], "reason": reason, "quote": quote})


def _as_in_evidence(quoted: str, evidence: Sequence[str]) -> str:
    """Return the evidence's own spelling of the words that a model quoted, or "" if it does not have them."""
    wanted = [word.casefold() for word in _WORD.findall(quoted)]
    for text in evidence if wanted else ():
        # The model saw no link targets. Blanking them keeps the offsets.
        words = list(_WORD.finditer(LINK.sub(_without_target, text)))
        before, found, _ = f" {' '.join(word[0].casefold() for word in words)} ".partition(f" {' '.join(wanted)} ")
        if found:
            first = before.count(" ")
            return text[words[first].start() : words[first + len(wanted) - 1].end()]
    return ""


def _without_target(link: re.Match[str]) -> str:
    return (" " * (link.start(1) - link.start()) + link[1]).ljust(len(link[0]))
