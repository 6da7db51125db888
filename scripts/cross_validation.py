"""Fits the keyless judge's weights, and measures it on claims that the fit did not see."""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import NamedTuple

import numpy as np

from open_deep_research.models.embedded import JUDGE, Inference, infer
from open_deep_research.verification.embedded_judge import Reading, features, reading_of, refusal, weighed
from open_deep_research.verification.verifier import Case, lacking
from scripts.scoring import Row, read_rows

_FOLDS = 10
_SHUFFLES = 20
_NEWTON_STEPS = 12


class Example(NamedTuple):
    reading: Reading
    inference: Inference
    is_refused: bool
    is_supported: bool
    source: str

    def is_judged_right(self, weights: Sequence[float]) -> bool:
        return (not self.is_refused and weighed(self.reading, self.inference, weights).supported) == self.is_supported


def examples_of(claims: Sequence[Row], cache: Path | None) -> Iterator[Example]:
    """Run the model on each claim. Its raw scores are kept in `cache`, so that a second run needs no model."""
    rows = read_rows(cache) if cache and cache.exists() else []
    known = {Reading(*row["reading"]): Inference(*row["scores"]) for row in rows if row["model"] == JUDGE}
    for row in claims:
        case = Case(row["claim"], (row["evidence"],))
        reading = reading_of(case)
        if not (inference := known.get(reading) or infer(reading.excerpt, reading.claim)):
            raise SystemExit(f"This claim is too long for the model: {case.claim[:80]}")
        if cache and reading not in known:
            with cache.open("a", encoding="utf-8") as lines:
                print(json.dumps({"model": JUDGE, "reading": astuple(reading), "scores": inference}), file=lines)
        is_refused = refusal(inference, lacking(case)) is not None
        yield Example(reading, inference, is_refused, row["label"] == "supported", row["source"])


def fit(examples: Sequence[Example]) -> list[float]:
    """Fit a logistic regression with a unit L2 penalty, on the claims that the weights would decide."""
    decided = [each for each in examples if not each.is_refused]
    if not decided:
        raise SystemExit("There are too few claims to fit the weights")
    inputs = np.array([features(each.reading, each.inference) for each in decided])
    labels, weights = np.array([each.is_supported for each in decided]), np.zeros(inputs.shape[1])
    for _ in range(_NEWTON_STEPS):
        predicted = 1 / (1 + np.exp(-inputs @ weights))
        curvature = inputs.T * (predicted * (1 - predicted)) @ inputs + np.eye(len(weights))
        weights -= np.linalg.solve(curvature, inputs.T @ (predicted - labels) + weights)
    return [float(weight) for weight in weights]


def cross_validate(examples: Sequence[Example]) -> dict[str, float]:
    """Return the percentage judged right by weights fitted on the other folds, in all and by group."""
    outcomes = defaultdict(list)
    for seed in range(_SHUFFLES):
        folds = np.random.default_rng(seed).permutation(len(examples)) % _FOLDS
        for fold in range(_FOLDS):
            weights = fit([each for each, at in zip(examples, folds, strict=True) if at != fold])
            for each in (each for each, at in zip(examples, folds, strict=True) if at == fold):
                is_right = each.is_judged_right(weights)
                for group in ("judged right", "supported" if each.is_supported else "unsupported", each.source):
                    outcomes[group].append(is_right)
    return {group: round(100 * statistics.mean(right), 1) for group, right in outcomes.items()}
