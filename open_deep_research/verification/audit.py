"""Audits a text: each claim is checked against what it cites, and one that fails is rewritten or marked."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from open_deep_research.agents.context import Context
from open_deep_research.agents.invented import without_inventions
from open_deep_research.agents.prompts import prompt
from open_deep_research.agents.writing import write_from
from open_deep_research.citations.numbering import as_labels, numbered
from open_deep_research.citations.segments import as_flag, has_labels
from open_deep_research.citations.statements import Statement, statements
from open_deep_research.core.effort import preset_for
from open_deep_research.core.errors import BudgetExceededError, ModelError
from open_deep_research.core.evidence import Passage
from open_deep_research.core.result import Citation, Claim, Verdict
from open_deep_research.core.text import clip, count
from open_deep_research.retrieval.hops import coverage
from open_deep_research.retrieval.ranking import independent_sources, rank
from open_deep_research.verification.challenge import Ruling, challenge
from open_deep_research.verification.check import check_claims
from open_deep_research.verification.literals import missing_literals

_UNCITED = Verdict(status="unchecked", reason="It cites no source.", code="uncited")
_FAILED = ("partly supported", "disputed")
_MIN_COVERAGE = 0.6
_REPAIR_LINE = re.compile(r"^[ \t]*(\d{1,4})[:.] *(.+)$", re.MULTILINE)
_DELETE = re.compile(r"\W*DELETE\b")
_YEAR = re.compile(r"(?<![\d.,])(?:1[5-9]|20)\d\d(?!\d)")
_PASSAGES_A_HEADING = 3


@dataclass(frozen=True)
class _Checked:
    statement: Statement
    passages: tuple[Passage, ...]
    verdict: Verdict
    against: tuple[Passage, ...] = ()
    challenge: Ruling | None = None
    may_repair: bool = True


class _Repairs(NamedTuple):
    rewritten: int = 0
    removed: int = 0


@dataclass(frozen=True)
class Audited:
    text: str
    """The text with numbered markers, and a mark after each claim that failed."""
    citations: list[Citation]
    claims: list[Claim]
    summary: str
    removed: int
    """How many claims the repair took out of the text."""


class Auditor:
    def __init__(self, context: Context, question: str, settled: Collection[str] = ()) -> None:
        """Statements whose words are in `settled` have had their audit, and are neither checked nor marked."""
        self._context, self._question, self._settled = context, question, settled
        self._preset = preset_for(context.settings)
        self._verdicts: dict[tuple[str, tuple[Passage, ...]], Verdict] = {}

    def audit(self, text: str, *, repair_from: Sequence[Passage] = (), answer: str = "") -> Audited:
        """Check and mark a text's claims. If `repair_from` has passages, failed claims are first rewritten once."""
        text = self._cleaned(text, answer)
        checked, repairs = self.check(text), _Repairs()
        failing = [each for each in checked if each.may_repair]
        # A guided model would only swap one doubtful sentence for another, so its claims keep their marks.
        if failing and repair_from and self._preset.model_checks and not self._context.model("writer").is_guided():
            text, repairs = self._repaired(text, failing, repair_from)
            checked = self.check(text)
        checked = self._challenged(checked)
        for each in reversed(checked):
            text = self._marked(text, each)
        text, citations, numbers = numbered(self._context.evidence, text, answer, is_legacy=self._context.is_legacy)
        claims = [
            Claim(
                **each.verdict.model_dump(),
                text=each.statement.words,
                citations=sorted({numbers[passage] for passage in each.passages}),
                sources=independent_sources(each.passages),
                challenge=each.challenge,
            )
            for each in checked
        ]
        for code in ("check failed",) if self._context.is_legacy else ("check failed", "no verdict"):
            if reasons := [claim.reason.rstrip(".") for claim in claims if claim.code == code]:
                self._context.span.warn(f"{count(len(reasons), 'claim')} could not be checked. {reasons[0]}.")
        summary = self._summary(claims, repairs)
        self._context.span.inform(summary)
        return Audited(text, citations, claims, summary, repairs.removed)

    def check(self, text: str) -> list[_Checked]:
        """Return the text's claims with their verdicts."""
        found = [each for each in statements(text) if each.words not in self._settled]
        cited = self._context.evidence.cited_in(text)
        known = [self._question, *(passage.in_context for passage in cited)]
        pairs = [(each, self._passages_of(each)) for each in found if each.kind != "heading"]
        headings = {
            each: missing
            for each in found
            if each.kind == "heading" and (missing := missing_literals(re.sub(r"^\d+[.)] ", "", each.words), known))
        }
        near = {each: tuple(rank(each.words, cited)[:_PASSAGES_A_HEADING]) for each in headings}
        self._judge(pairs + ([] if self._context.is_legacy else list(near.items())))
        checked = [self._outcome(each, passages, known) for each, passages in pairs]
        for heading, missing in headings.items():
            said = self._verdicts.get((heading.words, near[heading]), _UNCITED)
            if not said.supported and not is_plain_caveat(heading.words, said, known):
                verdict = Verdict(status="disputed", reason=f"No cited source has {', '.join(missing)}.")
                checked.append(_Checked(heading, (), verdict))
        return sorted(filter(None, checked), key=lambda each: each.statement.start)

    def _judge(self, pairs: Sequence[tuple[Statement, tuple[Passage, ...]]]) -> None:
        """Get the verdicts that are not cached yet, so that each is paid for once."""
        context, model = self._context, self._context.model("verifier")
        new = {
            (each.words, cited): (each.words, [passage.in_context for passage in cited])
            for each, cited in pairs
            if (each.words, cited) not in self._verdicts
        }
        if not self._preset.model_checks:
            by_rules = dict(zip(new, check_claims(None, list(new.values()), context.span.budget), strict=True))
            self._verdicts |= by_rules
            # The model is spared what the rules pass, but has the last word on what they fail.
            new = {key: new[key] for key in new if by_rules[key].status == "disputed" and not context.is_legacy}
        if new:
            self._verdicts |= zip(new, check_claims(model, list(new.values()), context.span.budget), strict=True)

    def _cleaned(self, text: str, answer: str = "") -> str:
        return without_inventions(self._context, text, self._question, answer)

    def _passages_of(self, statement: Statement) -> tuple[Passage, ...]:
        cited = tuple(filter(None, map(self._context.evidence.passage, statement.labels or statement.nearby)))
        return cited if statement.labels or coverage(statement.words, cited) >= _MIN_COVERAGE else ()

    def _outcome(self, statement: Statement, cited: tuple[Passage, ...], known: Sequence[str]) -> _Checked | None:
        verdict = self._verdicts[statement.words, cited]
        if verdict.code == "caveat":
            if not is_plain_caveat(statement.words, verdict, known):
                verdict = Verdict(status="unchecked", reason="It admits a gap, with a figure that no source has.")
            return _Checked(statement, cited if statement.labels else (), verdict, may_repair=False)
        if statement.labels or verdict.supported:
            return _Checked(statement, cited, verdict, may_repair=verdict.status in _FAILED)
        is_aside = verdict.code == "not a claim" or statement.words.rstrip("*_").endswith((":", "：", "?", "？"))
        if is_aside and not missing_literals(statement.words, [self._question]):
            return None
        # A sentence that the verifier did not take for a fact may be a gap, which the repair could delete.
        is_fact = verdict.code not in ("not a claim", "no verdict", "check failed")
        return _Checked(statement, (), _UNCITED, may_repair=is_fact or self._context.is_legacy)

    def _repaired(self, text: str, failing: list[_Checked], pool: Sequence[Passage]) -> tuple[str, _Repairs]:
        failing = [each for each in failing if each.statement.kind != "heading"]
        passages = [p for each in failing for p in (*each.passages, *rank(each.statement.words, pool)[:2])]
        passages += [passage for passage in pool if passage.source.is_computed]
        listing = "\n".join(
            f"{number}. {text[each.statement.start : each.statement.end]}\n"
            + (f"   With its headers: {each.statement.words}\n" if each.statement.kind == "row" else "")
            + f"   Problem: {each.verdict.reason}"
            for number, each in enumerate(failing, 1)
        )
        try:
            reply = (
                write_from(self._context, prompt("repair"), listing, [], list(dict.fromkeys(passages)))
                if failing
                else ""
            )
        except (ModelError, BudgetExceededError):
            return text, _Repairs()
        lines, rewritten, removed = {int(line[1]): line[2].strip() for line in _REPAIR_LINE.finditer(reply)}, 0, 0
        for number, each in reversed(list(enumerate(failing, 1))):
            start, end = each.statement.start, each.statement.end
            if _DELETE.match(line := lines.get(number, "")) and not has_labels(line):
                text, removed = without_statement(text, start, end), removed + 1
            elif line and line != text[start:end] and ("|" in line or each.statement.kind != "row"):
                text, rewritten = text[:start] + self._cleaned(line) + text[end:], rewritten + 1
        return text, _Repairs(rewritten, removed)

    def _challenged(self, checked: list[_Checked]) -> list[_Checked]:
        """Search for evidence against the first claims, which state the answer. This can only lower a verdict."""
        decisive = [
            each
            for each in checked
            if each.passages and each.verdict.status != "disputed" and each.verdict.code != "caveat"
        ][: self._preset.challenged_claims]
        found, challenged = challenge(self._context, [(each.statement.words, each.passages) for each in decisive]), {}
        for each, result in zip(decisive, found, strict=True):
            verdict = each.verdict
            if result.ruling == "refuted":
                verdict = Verdict(status="disputed", reason=result.reason, code="contradicted")
            elif result.ruling is None and verdict.supported and not self._context.is_legacy:
                verdict = Verdict(status="unchecked", reason=result.reason, code="no verdict")
            challenged[each.statement] = replace(each, verdict=verdict, against=result.against, challenge=result.ruling)
        return [challenged.get(each.statement, each) for each in checked]

    def _marked(self, text: str, each: _Checked) -> str:
        statement, verdict = each.statement, each.verdict
        addition = "" if statement.labels or not each.passages else f" {as_labels(each.passages)}"
        if verdict.code == "uncited":
            addition += f" {as_flag('uncited')}"
        elif verdict.status in _FAILED:
            addition += f" {as_flag(verdict.status, clip(verdict.reason, 200))}"
            if each.against:
                addition += f" {as_labels(each.against)}"
        elif verdict.code == "no verdict" and not self._context.is_legacy:
            addition += f" {as_flag('unchecked', clip(verdict.reason, 200))}"
        elif verdict.status == "unchecked" and verdict.code != "caveat" and self._preset.model_checks:
            addition += f" {as_flag('unchecked')}"
        return with_mark(text, statement, addition)

    def _summary(self, sentences: list[Claim], repairs: _Repairs) -> str:
        codes = Counter(each.code for each in sentences)
        depth = "by code and by a model" if self._preset.model_checks else "only for figures and quotations"
        parts = [
            tally(sentences, repairs.removed),
            f"They were compared with their sources {depth}.",
            f"The model's check of {codes['check failed']} could not be made." if codes["check failed"] else "",
            f"The writer rewrote {repairs.rewritten} that failed at first." if repairs.rewritten else "",
            f"The count leaves out {count(codes['caveat'], 'sentence')} on gaps or doubts." if codes["caveat"] else "",
            "Every quote is taken from the stored copy of its source.",
        ]
        return " ".join(filter(None, parts))


def tally(sentences: Sequence[Claim], removed: int) -> str:
    """Count the claims by their status, in a sentence."""
    claims = [claim for claim in sentences if claim.code != "caveat"]
    counts, uncited = Counter[str](claim.status for claim in claims), sum(each.code == "uncited" for each in claims)
    listed = ", ".join(f"{counts[status]} {status}" for status in ("supported", *_FAILED, "unchecked"))
    listed += f" ({uncited} uncited)" if uncited else ""
    listed += f", and {removed} removed for lack of support" if removed else ""
    return f"{count(len(claims) + removed, 'claim')}: {listed}."


def is_plain_caveat(words: str, verdict: Verdict, known: Sequence[str]) -> bool:
    """Return whether a sentence only admits a gap. It may name the year that it lacks, but no other new figure."""
    return verdict.code == "caveat" and all(map(_YEAR.search, missing_literals(words, known)))


def with_mark(text: str, statement: Statement, mark: str) -> str:
    """Return the text with a mark at the end of one of its statements."""
    at = len(text[: statement.end].removesuffix("|").rstrip())
    if text[at : at + 2] == "](":
        # Brackets inside a picture's caption would hide the mark.
        at = text.index(")", at) + 1
    return text[:at] + mark + text[at:]


def without_statement(text: str, start: int, end: int) -> str:
    """Remove a statement from the text, and its line too if nothing else is on it."""
    line_start, rest = text.rfind("\n", 0, start) + 1, text[end:].lstrip(" ")
    if re.fullmatch(r"[\s>*+-]*(\d+[.)] +)?", text[line_start:start]) and rest[:1] in ("", "\n"):
        return text[:line_start] + rest[1:]
    return text[:start] + rest
