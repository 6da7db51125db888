"""How hard a run tries. Efforts differ in their numbers, not in their machinery."""

import math
from dataclasses import dataclass, replace

from open_deep_research.core.budget import Limits
from open_deep_research.core.settings import Settings


@dataclass(frozen=True)
class Preset:
    manager_steps: int
    researcher_steps: int
    model_calls: float
    """For the whole run."""
    replans: int = 0
    """How often a dead end is met with a new plan."""
    kept_characters: int = 36_000
    """How much of a researcher's old results stays whole. Strong models do better with more."""


_PRESETS = {
    "quick": Preset(0, 0, math.inf),
    "standard": Preset(20, 30, 400),
    "deep": Preset(100, 200, 2000, replans=4, kept_characters=100_000),
}


def preset_for(settings: Settings) -> Preset:
    preset = _PRESETS[settings.effort or "standard"]
    if steps := settings.max_steps:
        return replace(preset, manager_steps=steps, researcher_steps=steps, model_calls=math.inf)
    return preset


def limits_for(settings: Settings) -> Limits:
    caps = (settings.max_tokens, settings.max_cost, settings.max_time)
    return Limits(preset_for(settings).model_calls, *(cap or math.inf for cap in caps))
