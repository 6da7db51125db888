"""Scores the keyless reader on long documents: is it right when it gives no warning, and does it decline?

    python -m scripts.bench_reader FOLDER --set mixed --cache FILE

FOLDER holds questions.jsonl, whose rows have id, set, document, question, answer and kind. The kind "unanswerable"
marks a question that has no answer. Each question is asked of FOLDER/SET/DOCUMENT alone. FILE keeps what the reader
said, so that a second run needs no model: delete it after a change to the code.
"""

import argparse
import json
import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import open_deep_research as odr
from open_deep_research.keyless.answer import SURE, Declined, Models, find_answer
from open_deep_research.models.base import Reply, Request
from open_deep_research.models.embedded import EmbeddedModel, extract
from scripts.bench_accuracy import word_f1
from scripts.scoring import Row, read_rows

_THRESHOLDS = [step / 20 for step in range(20)]
_COST_OF_A_WRONG_ANSWER = 3
_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")


class Outcome(NamedTuple):
    row: Row
    answer: str
    confidence: float
    is_confirmed: bool

    @property
    def is_right(self) -> bool:
        """A lone number must be the same number. Other answers need a word F1 of 0.6."""
        truth = str(self.row["answer"])
        if _NUMBER.fullmatch(truth.strip(" $%")):
            return _numbers(self.answer) == _numbers(truth)
        return self.row["kind"] != "unanswerable" and word_f1(self.answer, truth) >= 0.6

    def is_sure(self, threshold: float) -> bool:
        return self.is_confirmed and self.confidence >= threshold


def _numbers(text: str) -> list[float]:
    return [float(number.replace(",", "")) for number in _NUMBER.findall(text)]


def _read(prompt: str) -> Reply:
    return EmbeddedModel().complete(Request([{"role": "user", "content": prompt}]))


def outcomes_of(rows: Sequence[Row], folder: Path, kept: Path | None) -> Iterator[Outcome]:
    known = {row["id"]: row["said"] for row in read_rows(kept)} if kept and kept.exists() else {}
    collection = cache(lambda name: odr.Collection(folder / name))
    for row in rows:
        if not (said := known.get(row["id"])):
            gather = partial(collection(row["document"]).search, top=10, hop=False)
            found = find_answer(row["question"], gather, Models(_read, extract))
            said = (
                ("", 0.0, False) if isinstance(found, Declined) else (found.text, found.confidence, found.is_confirmed)
            )
            if kept:
                with kept.open("a", encoding="utf-8") as lines:
                    print(json.dumps({"id": row["id"], "said": said}), file=lines)
        yield Outcome(row, *said)


def fit(outcomes: Sequence[Outcome]) -> float:
    """Return the threshold at which right answers without a warning most outweigh wrong ones."""

    def gain(threshold: float) -> int:
        return sum(1 if each.is_right else -_COST_OF_A_WRONG_ANSWER for each in outcomes if each.is_sure(threshold))

    return max(_THRESHOLDS, key=gain)


def cross_validated(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Return the answers that need no warning by a threshold fitted on the other documents."""
    documents = {each.row["document"] for each in outcomes}
    fitted = {name: fit([each for each in outcomes if each.row["document"] != name]) for name in documents}
    return [each for each in outcomes if each.is_sure(fitted[each.row["document"]])]


def figures(outcomes: Sequence[Outcome]) -> dict[str, object]:
    def right(answers: Sequence[Outcome]) -> str:
        return f"{sum(each.is_right for each in answers)} of {len(answers)}"

    unanswerable = [each for each in outcomes if each.row["kind"] == "unanswerable"]
    return {
        "questions": len(outcomes),
        "right without a warning": right([each for each in outcomes if each.is_sure(SURE)]),
        "the same, cross-validated": right(cross_validated(outcomes)),
        "right with a warning": right([each for each in outcomes if each.answer and not each.is_sure(SURE)]),
        "unanswerable declined": f"{sum(not each.answer for each in unanswerable)} of {len(unanswerable)}",
        "fitted threshold": fit(outcomes),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", default="mixed", help="the set of questions, and the folder of its documents")
    parser.add_argument("--cache", type=Path, metavar="FILE", help="where to keep what the reader said")
    parser.add_argument("--answers", action="store_true", help="list the answers that were given")
    arguments = parser.parse_args()
    rows = [row for row in read_rows(arguments.folder / "questions.jsonl") if row["set"] == arguments.set]
    outcomes = list(outcomes_of(rows, arguments.folder / arguments.set, arguments.cache))
    for each in outcomes:
        if arguments.answers and each.answer:
            marks = f"{'right' if each.is_right else 'wrong'}, {'sure' if each.is_sure(SURE) else 'warned'}"
            print(f"{marks}, {each.confidence:.2f}: {each.row['question']} {each.answer!r} ({each.row['answer']})")
    print(json.dumps(figures(outcomes)))


if __name__ == "__main__":
    main()
