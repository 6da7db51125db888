"""Scores retrieval, answers and claim checks with no key, and the agents with a model of your own.

    python -m scripts.bench_accuracy retrieval FOLDER   are all of a question's supporting documents in the top 5?
    python -m scripts.bench_accuracy answers FOLDER     exact match, and whether each cited quote is in the corpus
    python -m scripts.bench_accuracy claims FOLDER      is each claim judged as it is labelled?
    python -m scripts.bench_accuracy judge FOLDER       the same by ten-fold cross-validation, and the judge's weights
                                                        fitted on all the claims
    python -m scripts.bench_accuracy agent FOLDER       with the model and effort that the ODR_* variables name: is the
                                                        answer close, and does it cite a supporting document?

FOLDER holds three JSON Lines files. tests/quality/data is a small example.

    corpus.jsonl      id, title, text
    questions.jsonl   question, answers (any one is right), support (document ids), kind (a group to score apart)
    claims.jsonl      claim, evidence, label (supported or unsupported), source (a group to score apart)
"""

import argparse
import json
import statistics
import string
import tempfile
from collections import Counter
from pathlib import Path

import open_deep_research as odr
from scripts.cross_validation import cross_validate, examples_of, fit
from scripts.scoring import Row, Tally, read_rows

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def squad_form(text: str) -> str:
    """Normalise as SQuAD does: lower case, with no punctuation or articles."""
    words = text.lower().translate(_NO_PUNCTUATION).split()
    return " ".join(word for word in words if word not in ("a", "an", "the"))


def score_retrieval(questions: list[Row], corpus: Path, *, rerank: bool = True) -> Tally:
    tally = Tally()
    collection = odr.Collection(corpus, reranker="auto" if rerank else None)
    for row in questions:
        found = [passage.document_id for passage in collection.search(row["question"], top=5)]
        has_all = all(document in found for document in row["support"])
        tally.count(has_all, row["kind"], about=row["question"])
    return tally


def score_answers(questions: list[Row], corpus: Path) -> tuple[Tally, float]:
    """Return the tally and the median seconds a question."""
    tally, seconds = Tally(), []
    texts = [squad_form(f"{document['title']} {document['text']}") for document in read_rows(corpus)]
    with tempfile.TemporaryDirectory() as runs:
        for row in questions:
            result = odr.ask(row["question"], docs=[corpus], model_id="embedded", output_dir=runs)
            seconds.append(result.usage.seconds)
            is_right = squad_form(result.answer) in map(squad_form, row["answers"])
            tally.count(is_right, "exact match", row["kind"], about=f"{row['question']} {result.answer!r}")
            if result.answer:
                tally.count(bool(result.citations), "answers cited", about=row["question"])
            for citation in result.citations:
                quote = squad_form(citation.quote)
                tally.count(bool(quote) and any(quote in text for text in texts), "quotes in corpus", about=quote)
    return tally, statistics.median(seconds)


def word_f1(answer: str, truth: str) -> float:
    given, wanted = Counter(squad_form(answer).split()), Counter(squad_form(truth).split())
    return 2 * (given & wanted).total() / max(given.total() + wanted.total(), 1)


def score_agent(questions: list[Row], corpus: Path) -> tuple[Tally, float]:
    """Return the tally and the median seconds a question. An answer is close at a word F1 of 0.6."""
    tally, seconds = Tally(), []
    for row in questions:
        result = odr.ask(row["question"], docs=[corpus])
        seconds.append(result.usage.seconds)
        about = f"{result.run_id} {row['question']} {result.answer!r}"
        overlap = max(word_f1(result.answer, truth) for truth in row["answers"])
        cited = {citation.url.partition("#")[2] for citation in result.citations}
        tally.count(overlap >= 0.6, "close", about=about)
        tally.count(overlap == 1, "exact match", about=about)
        tally.count(not cited.isdisjoint(row["support"]), "cites support", about=about)
        tally.count(bool(cited) or result.status != "answered", "cited or not answered", about=about)
    return tally, statistics.median(seconds)


def score_claims(claims: list[Row]) -> Tally:
    tally = Tally()
    for row in claims:
        verdict = odr.check_claim(row["claim"], row["evidence"], model_id="embedded")
        is_right = verdict.supported == (row["label"] == "supported")
        tally.count(is_right, "judged right", row["label"], row["source"], about=f"{row['claim']} ({verdict.status})")
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["retrieval", "answers", "claims", "judge", "agent"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="score only every Nth row")
    parser.add_argument("--no-rerank", action="store_true", help="retrieval by keywords alone, which needs no model")
    parser.add_argument("--misses", action="store_true", help="list what was wrong")
    parser.add_argument("--cache", type=Path, metavar="FILE", help="where `judge` keeps the model's raw scores")
    arguments = parser.parse_args()
    name = "claims.jsonl" if arguments.measure in ("claims", "judge") else "questions.jsonl"
    rows, corpus = read_rows(arguments.folder / name)[:: arguments.every], arguments.folder / "corpus.jsonl"
    figures: dict[str, float] = {"rows": len(rows)}
    if arguments.measure == "judge":
        examples = list(examples_of(rows, arguments.cache))
        weights = [round(weight, 2) for weight in fit(examples)]
        print(json.dumps(cross_validate(examples) | figures | {"weights": weights}))
        return
    if arguments.measure == "retrieval":
        tally = score_retrieval(rows, corpus, rerank=not arguments.no_rerank)
    elif arguments.measure == "answers":
        tally, figures["median seconds"] = score_answers(rows, corpus)
    elif arguments.measure == "agent":
        tally, figures["median seconds"] = score_agent(rows, corpus)
    else:
        tally = score_claims(rows)
    if arguments.misses:
        print("\n".join(tally.misses))
    print(json.dumps(tally.percentages() | figures))


if __name__ == "__main__":
    main()
