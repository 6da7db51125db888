"""How an answer is marked: by the benchmark's own rule, or with a tolerance for figures and a judge for the rest."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal

from open_deep_research.evals.results import Row
from open_deep_research.evals.scoring import is_accepted, needs_judge
from open_deep_research.retrieval.numbers import Number, numbers_in, stated_scales

_NO_ANSWER = re.compile(r"(?:not |un)answerable\.?", re.IGNORECASE)
_YEAR = re.compile(r"(?:19|20)\d\d")
_MINUS_BEFORE = re.compile(r"(?:(?<![\w.])[-−]|\b(?:minus|negative) )[$€£¥]?$", re.IGNORECASE)


@dataclass(frozen=True)
class Marking:
    """What is accepted besides an exact answer.

    Attributes:
        tolerance: How far a figure may be from a key that is one figure, as a share of the key.
        judge: Whether a model judges the answers that no rule settles.
    """

    tolerance: float | None = None
    judge: bool = False

    @classmethod
    def of(cls, row: Row) -> "Marking":
        """Return the marking that a batch stored with a row."""
        stored = row.get("marking")
        if not isinstance(stored, dict):
            return cls()
        tolerance = stored.get("tolerance")
        return cls(tolerance if isinstance(tolerance, int | float) else None, stored.get("judge") is True)

    @property
    def is_exact(self) -> bool:
        return self.tolerance is None and not self.judge

    def as_fields(self) -> Row:
        return {} if self.is_exact else {"marking": asdict(self)}

    def verdict(self, benchmark: str, row: Row, accepted: Sequence[str]) -> bool | None:
        """Return whether a row's answer is right, or None if a judge must say."""
        answer = "" if row.get("prediction") is None else str(row["prediction"])
        if not self.is_exact and row.get("status") == "unanswered":
            return not row.get("stopped_by") and any(map(_NO_ANSWER.fullmatch, accepted))
        if not answer:
            return False
        if needs_judge(benchmark):
            return None
        if is_accepted(answer, accepted):
            return True
        if self.tolerance is not None:
            verdicts = [_is_near(answer, key, str(row.get("question") or ""), self.tolerance) for key in accepted]
            if any(verdicts) or None not in verdicts:
                return any(verdicts)
        return None if self.judge else False


def response_in(benchmark: str, row: Row) -> str:
    """Return what a judge reads. A key in the user's own file may give reasons, which a short answer leaves out."""
    explanation = "" if needs_judge(benchmark) else row.get("explanation") or ""
    return "\n\n".join(str(part) for part in (row.get("prediction"), explanation) if part not in (None, ""))


def _is_near(answer: str, key: str, question: str, tolerance: float) -> bool | None:
    """Compare two figures. Return None unless the key is a figure alone and the answer has just one."""
    answer, key = (unicodedata.normalize("NFKC", text).strip() for text in (answer, key))
    keys, figures = _figures(key), _figures(answer)
    if len(keys) != 1 or any(map(str.isalnum, key.replace(keys[0].text, "", 1))):
        return None
    wanted = keys[0]
    is_year = bool(_YEAR.fullmatch(key))
    if len(figures) > 1 and not is_year:
        figures = [each for each in figures if not (_YEAR.fullmatch(each.text) or each.is_short_year)]
    if len(figures) != 1:
        return None
    if _is_negative(answer, figures[0]) != _is_negative(key, wanted):
        return False
    targets = _readings(wanted)
    if wanted.values[0] == wanted.bare_value:
        # The key to "How much, in millions?" is a bare number.
        targets += [wanted.bare_value.scaleb(power) for power in stated_scales(question)]
    share = Decimal(0 if is_year else str(tolerance))
    return any(
        abs(value - target) <= max(share * target, _rounding(target) if "." in wanted.digits else 0)
        for value in _readings(figures[0])
        for target in targets
    )


def _figures(text: str) -> list[Number]:
    return [number for number in numbers_in(text) if number.digits and number.values]


def _readings(number: Number) -> list[Decimal]:
    """Return the likeliest value, and a percentage as a fraction too."""
    return [number.values[0], *([number.values[0].scaleb(-2)] if number.text.endswith("%") else [])]


def _rounding(key: Decimal) -> Decimal:
    """Return how far a value may be from a key and still round to it."""
    return Decimal("0.5").scaleb(int(key.as_tuple().exponent))


def _is_negative(text: str, number: Number) -> bool:
    return bool(_MINUS_BEFORE.search(text[: number.start]))
