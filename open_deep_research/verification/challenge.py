"""Challenges claims: a fresh verifier reopens each one's sources and searches for evidence against it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from open_deep_research.agents.context import Context
from open_deep_research.agents.invented import without_inventions, without_labels
from open_deep_research.agents.investigation import investigate
from open_deep_research.agents.prompts import prompt
from open_deep_research.citations.numbering import as_labels
from open_deep_research.core.evidence import Passage
from open_deep_research.core.outcome import Outcome
from open_deep_research.core.text import clip

Ruling = Literal["stands", "refuted"]
_RULINGS: dict[str, Ruling] = {"STANDS": "stands", "DISPUTED": "refuted"}
_FIRST_WORD = re.compile(r"\A\W*+(STANDS|DISPUTED)\b\W*")
# The word as a clause of its own, so that "not disputed" or "it stands on a rock" gives no verdict.
_AS_A_CLAUSE = re.compile(
    r"(?:^|(?<=[.!]) )[ \t>#*_`\"'-]{0,20}+(?:verdict[ :*_`\"']{1,8}+)?(STANDS|DISPUTED)[*_`\"']*+ ?(?:[.:,;!–—-]|$) ?",
    re.IGNORECASE | re.MULTILINE,
)
_IN_CAPITALS = re.compile(r"\b(STANDS|DISPUTED)\b")


@dataclass(frozen=True)
class Challenge:
    ruling: Ruling | None
    """None if the verifier's verdict cannot be read, or if it objects and cites no passage."""
    reason: str = ""
    against: tuple[Passage, ...] = ()


def challenge(context: Context, claims: Sequence[tuple[str, Sequence[Passage]]]) -> list[Challenge]:
    """Challenge each claim, given with the passages that it cites."""
    template = "guided/challenge" if claims and context.model("verifier").is_guided() else "challenge"
    tasks = [prompt(template, claim=claim, labels=as_labels(cited)) for claim, cited in claims]
    return [_judged(context, done.outcome) for done in investigate(context, tasks, "verifier", tuple(_RULINGS))]


def ruling_in(outcome: Outcome, *, is_legacy: bool = False) -> tuple[Ruling | None, str]:
    """Return the verifier's ruling, if it gave exactly one, and its reason."""
    if is_legacy:
        first = _FIRST_WORD.match(outcome.report)
        return (_RULINGS[first[1]], outcome.report[first.end() :]) if first else (None, "")
    text = f"{outcome.answer}\n{outcome.report}".strip()
    said = {word.upper() for word in _FIRST_WORD.findall(outcome.report) + _AS_A_CLAUSE.findall(text)}
    if said and outcome.answer not in _RULINGS:
        # In free text, a mention of the other word casts doubt on the first.
        said.update(_IN_CAPITALS.findall(text))
    reason = _FIRST_WORD.sub("", _AS_A_CLAUSE.sub(" ", outcome.report)).strip()
    return _RULINGS[said.pop()] if len(said) == 1 else None, reason


def _judged(context: Context, outcome: Outcome) -> Challenge:
    ruling, reason = ruling_in(outcome, is_legacy=context.is_legacy)
    if ruling is None:
        return Challenge(None, "The search for evidence against it gave no clear verdict.")
    if ruling == "stands":
        return Challenge(ruling)
    reason = clip(without_labels(context.evidence, without_inventions(context, reason, "")), 300)
    if against := tuple(context.evidence.cited_in(outcome.report)):
        return Challenge(ruling, reason, against)
    return Challenge(None, f"A verifier disputed it, but cited no passage. {reason}".strip())
