"""Audits a text: each claim is checked against what it cites, and one that fails is rewritten or marked."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from open_deep_research.agents.context import Context
from open_deep_research.agents.invented import without_invented_addresses, without_invented_labels, without_labels
from open_deep_research.agents.investigation import investigate
from open_deep_research.agents.prompts import prompt
from open_deep_research.agents.writing import write_from
from open_deep_research.citations.numbering import as_labels, numbered
from open_deep_research.citations.segments import Flag, Marker, Segment, as_flag, rewrite
from open_deep_research.citations.statements import Statement, statements
from open_deep_research.core.effort import preset_for
from open_deep_research.core.errors import BudgetExceededError, ModelError
from open_deep_research.core.evidence import Passage
from open_deep_research.core.outcome import Outcome
from open_deep_research.core.result import Citation, Claim, Verdict
from open_deep_research.core.text import clip, count
from open_deep_research.retrieval.hops import coverage
from open_deep_research.retrieval.ranking import independent_sources, rank
from open_deep_research.verification.check import check_claims
from open_deep_research.verification.literals import missing_literals

_UNCITED = Verdict(status="unchecked", reason="It cites no source.", code="uncited")
_FAILED = ("partly supported", "disputed")
_MIN_COVERAGE = 0.6
_REPAIR_LINE = re.compile(r"^\s*(\d+)[:.] *(.+)$", re.MULTILINE)
_SENTENCE_CONTINUES = re.compile(r" +[a-z=]")
_VERDICTS = ("STANDS", "DISPUTED")
_CHALLENGE_VERDICT = re.compile(r"\W*(STANDS|DISPUTED)\b\W*")
_DELETE = re.compile(r"\W*DELETE\W*")


@dataclass(frozen=True)
class _Checked:
    statement: Statement
    passages: tuple[Passage, ...]
    verdict: Verdict
    against: tuple[Passage, ...] = ()
    challenge: Literal["stands", "refuted"] | None = None


@dataclass(frozen=True)
class Audited:
    text: str
    """The text with numbered markers, and a mark after each claim that failed."""
    citations: list[Citation]
    claims: list[Claim]
    summary: str


class Auditor:
    def __init__(self, context: Context, question: str) -> None:
        self._context, self._question = context, question
        self._preset = preset_for(context.settings)
        self._verdicts: dict[tuple[str, tuple[Passage, ...]], Verdict] = {}

    def audit(self, text: str, *, repair_from: Sequence[Passage] = (), answer: str = "") -> Audited:
        """Check and mark a text's claims. If `repair_from` has passages, failed claims are first rewritten once."""
        text = self._cleaned(text)
        checked, repaired = self.check(text), 0
        failing = [each for each in checked if each.verdict.code == "uncited" or each.verdict.status in _FAILED]
        # A guided model would only swap one doubtful sentence for another, so its claims keep their marks.
        if failing and repair_from and self._preset.model_checks and not self._context.model("writer").is_guided():
            text, repaired = self._repaired(text, failing, repair_from)
            checked = self.check(text)
        checked = self._challenged(checked)
        for each in reversed(checked):
            text = self._marked(text, each)
        text, citations, numbers = numbered(self._context.evidence, text, answer)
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
        if failed := [claim.reason for claim in claims if claim.code == "check failed"]:
            self._context.span.warn(f"{count(len(failed), 'claim')} could not be checked. {failed[0]}.")
        summary = self._summary(claims, repaired, len(failed))
        self._context.span.inform(summary)
        return Audited(text, citations, claims, summary)

    def check(self, text: str) -> list[_Checked]:
        """Return the text's claims with their verdicts. Verdicts are cached, so each is paid for once."""
        context, found = self._context, list(statements(text))
        pairs = [(each, self._passages_of(each)) for each in found if each.kind != "heading"]
        new = list(dict.fromkeys(key for each, cited in pairs if (key := (each.words, cited)) not in self._verdicts))
        model = context.model("verifier") if self._preset.model_checks else None
        asked = [(words, [passage.in_context for passage in cited]) for words, cited in new]
        self._verdicts |= zip(new, check_claims(model, asked, context.span.budget), strict=True)
        checked = [self._outcome(each, cited) for each, cited in pairs]
        known = [self._question, *(passage.in_context for passage in context.evidence.cited_in(text))]
        for heading in (each for each in found if each.kind == "heading"):
            if missing := missing_literals(re.sub(r"^\d+[.)] ", "", heading.words), known):
                verdict = Verdict(status="disputed", reason=f"No cited source has {', '.join(missing)}.")
                checked.append(_Checked(heading, (), verdict))
        return sorted(filter(None, checked), key=lambda each: each.statement.start)

    def _cleaned(self, text: str) -> str:
        text = without_invented_labels(self._context, _without_forged_marks(text))
        return without_invented_addresses(self._context, text, self._question)

    def _passages_of(self, statement: Statement) -> tuple[Passage, ...]:
        cited = tuple(filter(None, map(self._context.evidence.passage, statement.labels or statement.nearby)))
        return cited if statement.labels or coverage(statement.words, cited) >= _MIN_COVERAGE else ()

    def _outcome(self, statement: Statement, cited: tuple[Passage, ...]) -> _Checked | None:
        verdict = self._verdicts[statement.words, cited]
        if statement.labels or verdict.supported:
            return _Checked(statement, cited, verdict)
        is_aside = verdict.code == "not a claim" or statement.words.rstrip("*_").endswith((":", "：", "?", "？"))
        has_figures = missing_literals(statement.words, [self._question])
        return None if is_aside and not has_figures else _Checked(statement, (), _UNCITED)

    def _repaired(self, text: str, failing: list[_Checked], pool: Sequence[Passage]) -> tuple[str, int]:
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
            return text, 0
        lines, changed = {int(line[1]): line[2].strip() for line in _REPAIR_LINE.finditer(reply)}, 0
        for number, each in reversed(list(enumerate(failing, 1))):
            start, end = each.statement.start, each.statement.end
            if _DELETE.fullmatch(line := lines.get(number, "")):
                text, changed = _without_statement(text, start, end), changed + 1
            elif line and line != text[start:end] and ("|" in line or each.statement.kind != "row"):
                text, changed = text[:start] + self._cleaned(line) + text[end:], changed + 1
        return text, changed

    def _challenged(self, checked: list[_Checked]) -> list[_Checked]:
        """Search for evidence against the first claims, which state the answer. This can only lower a verdict."""
        decisive = [each for each in checked if each.passages and each.verdict.status != "disputed"]
        decisive, evidence = decisive[: self._preset.challenged_claims], self._context.evidence
        template = "guided/challenge" if decisive and self._context.model("verifier").is_guided() else "challenge"
        tasks = [prompt(template, claim=each.statement.words, labels=as_labels(each.passages)) for each in decisive]
        challenged = {}
        for each, done in zip(decisive, investigate(self._context, tasks, "verifier", _VERDICTS), strict=True):
            word, reason = challenge_verdict(done.outcome)
            if word == "DISPUTED" and (against := tuple(evidence.cited_in(done.outcome.report))):
                verdict = Verdict(status="disputed", reason=clip(without_labels(evidence, reason), 300))
                challenged[each.statement] = replace(each, verdict=verdict, against=against, challenge="refuted")
            elif word == "STANDS":
                challenged[each.statement] = replace(each, challenge="stands")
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
        elif verdict.status == "unchecked" and self._preset.model_checks:
            addition += f" {as_flag('unchecked')}"
        at = len(text[: statement.end].removesuffix("|").rstrip())
        if text[at : at + 2] == "](":
            # Brackets inside a picture's caption would hide the mark.
            at = text.index(")", at) + 1
        return text[:at] + addition + text[at:]

    def _summary(self, claims: list[Claim], repaired: int, failed: int) -> str:
        counts = Counter[str](claim.status for claim in claims)
        uncited = sum(claim.code == "uncited" for claim in claims)
        tally = ", ".join(f"{counts[status]} {status}" for status in ("supported", *_FAILED, "unchecked"))
        depth = "by code and by a model" if self._preset.model_checks else "by code alone, for figures and quotations"
        parts = [
            f"{count(len(claims), 'claim')}: {tally}" + (f" ({uncited} uncited)." if uncited else "."),
            f"They were compared with their sources {depth}.",
            f"The model's check of {failed} could not be made." if failed else "",
            f"{repaired} that failed at first were rewritten or removed." if repaired else "",
            "Every quote is taken from the stored copy of its source.",
        ]
        return " ".join(filter(None, parts))


def challenge_verdict(outcome: Outcome) -> tuple[str, str]:
    """Return the verifier's verdict (STANDS, DISPUTED or "") and its reason."""
    if said := _CHALLENGE_VERDICT.match(outcome.report):
        return said[1], outcome.report[said.end() :]
    said = _CHALLENGE_VERDICT.match(outcome.answer)
    return (said[1] if said else ""), outcome.report.removesuffix(outcome.answer)


def _without_forged_marks(text: str) -> str:
    """Remove markers and flags, which only the program may write. Bracketed numbers that may be data become code."""

    def replacement(segment: Segment) -> str:
        if not isinstance(segment, Marker | Flag):
            return segment.text
        if isinstance(segment, Flag) or "^" in segment.text:
            return ""
        is_data = segment.text.startswith("[0") or "," in segment.text or _SENTENCE_CONTINUES.match(text, segment.end)
        return f"`{segment.text}`" if is_data else ""

    return rewrite(text, replacement)


def _without_statement(text: str, start: int, end: int) -> str:
    """Remove a statement from the text, and its line too if nothing else is on it."""
    line_start, rest = text.rfind("\n", 0, start) + 1, text[end:].lstrip(" ")
    if re.fullmatch(r"[\s>*+-]*(\d+[.)] +)?", text[line_start:start]) and rest[:1] in ("", "\n"):
        return text[:line_start] + rest[1:]
    return text[:start] + rest
