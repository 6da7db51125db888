"""What a user chooses for a stage of training."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from open_deep_research.core.settings import Profile

Stage = Literal["pretrain", "sft", "grpo"]
# Full fine-tuning of a model with 135 million weights. Wider models need smaller steps.
_LEARNING_RATES: dict[Stage, float] = {"pretrain": 1e-4, "sft": 3e-4, "grpo": 2e-5}
_WEIGHTS = 135e6
_LORA_FACTOR = 5


class Recipe(BaseModel, frozen=True):
    stage: Stage
    data: Path
    base: str
    profile: Profile | None = None
    epochs: float = Field(default=1, gt=0, allow_inf_nan=False)
    steps: int | None = Field(default=None, gt=0)
    """In place of `epochs`."""
    batch_size: int = Field(default=4, gt=0)
    """Rows for each step and process, or for GRPO, questions."""
    learning_rate: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    lora: int | None = Field(default=None, gt=0)
    """The rank of the adapters. Without it, all the layers' weights are trained."""
    max_length: int = Field(default=8192, gt=0)
    seed: int = Field(default=0, ge=0, lt=2**32)

    group_size: int = Field(default=8, ge=2)
    round_steps: int = Field(default=10, gt=0)
    temperature: float = Field(default=1.0, gt=0, allow_inf_nan=False)
    reply_tokens: int = Field(default=160, gt=0)
    vllm: bool = False

    def learning_rate_for(self, weights: int) -> float:
        scaled: float = _LEARNING_RATES[self.stage] * min(1, (_WEIGHTS / weights) ** 0.5)
        return self.learning_rate or scaled * (_LORA_FACTOR if self.lora else 1)
