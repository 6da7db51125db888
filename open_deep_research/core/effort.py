"""The step limits and report settings of each effort. `research.ask` picks the strategy that uses them."""

import math
from dataclasses import dataclass, replace

from open_deep_research.core.budget import Limits
from open_deep_research.core.settings import Settings


@dataclass(frozen=True)
class Preset:
    manager_steps: int
    researcher_steps: int
    model_calls: float
    """The limit for the whole run."""
    replans: int = 0
    """How many times the planner may propose a new plan when the research is stuck."""
    kept_characters: int = 36_000
    """How much of a researcher's old results stays whole. Strong models do better with more."""
    subtopics: int = 6
    gap_rounds: int = 1
    model_checks: bool = True
    """Whether a report's claims go to the verifier's model, after the checks in code."""
    challenged_claims: int = 0
    """How many decisive claims a verifier tries to refute. With any, short answers are audited too."""


_DEEP = Preset(100, 200, 2000, replans=4, kept_characters=100_000, subtopics=8, gap_rounds=2, challenged_claims=3)
_PRESETS = {
    "quick": Preset(4, 8, math.inf, subtopics=3, gap_rounds=0, model_checks=False),
    "standard": Preset(20, 30, 400),
    "deep": _DEEP,
    "heavy": replace(_DEEP, model_calls=4000, gap_rounds=3, challenged_claims=5),
}
_WORDS = {"short": 400, "medium": 1000, "long": 2500}


def words_for(settings: Settings) -> int:
    return settings.length if isinstance(settings.length, int) else _WORDS[settings.length]


def preset_for(settings: Settings) -> Preset:
    preset = _PRESETS[settings.effort or "standard"]
    if steps := settings.max_steps:
        return replace(preset, manager_steps=steps, researcher_steps=steps, model_calls=math.inf)
    return preset


def limits_for(settings: Settings) -> Limits:
    caps = (settings.max_tokens, settings.max_cost, settings.max_time)
    # A table's calls are bounded row by row.
    calls = math.inf if settings.columns else preset_for(settings).model_calls
    return Limits(calls, *(cap or math.inf for cap in caps))
