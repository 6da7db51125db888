"""Which model serves which role in a run."""

import threading
from dataclasses import dataclass
from typing import Any

from open_deep_research.core.budget import Price
from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import EMBEDDED, Role, Settings
from open_deep_research.models.base import TRANSFORMERS, Backend, ModelInfo

_MOST_GUIDED_PARAMETERS = 10e9


class UnknownPriceError(SetupError):
    """A limit on money cannot be kept, because a model's calls have no known price."""


@dataclass(frozen=True)
class ServedModel:
    backend: Backend
    info: ModelInfo


class ModelRegistry:
    """Models are set up on first use. `model`, a smolagents model, serves each role that names none of its own."""

    def __init__(self, settings: Settings, model: Any = None, *, live: bool = True) -> None:
        self.settings = settings
        self.live = live
        """False in a replay, where no model is set up because none is called."""
        self.has_own_model = model is not None
        self.answered: set[str] = set()
        """The models that have replied in this run."""
        self.unreliable: set[str] = set()
        """The models that have twice failed to act in this run."""
        self._model = model
        self._assigned: dict[Role, ServedModel] = {}
        self._served: dict[str | None, ServedModel] = {}
        self._lock = threading.Lock()

    def model_id(self, role: Role) -> str | None:
        """Return the id of the role's model, or None for the model that the program handed in."""
        if self._model is not None:
            return getattr(self.settings, f"{role}_model") or None
        return self.settings.model_for(role)

    def is_embedded(self, role: Role) -> bool:
        return self.model_id(role) == EMBEDDED

    def starts_guided(self, role: Role) -> bool:
        """Return whether the role's model is guided from its first step: if it is asked for, or small and local."""
        if self.settings.guided != "auto":
            return self.settings.guided == "on"
        size = self.info(role).parameters
        return size is not None and size <= _MOST_GUIDED_PARAMETERS

    def info(self, role: Role) -> ModelInfo:
        return self.serving(role).info if self.live else ModelInfo(self.settings.context_window or ModelInfo.window)

    def serving(self, role: Role) -> ServedModel:
        served = self._assigned.get(role) or self._get(self.model_id(role))
        if role == "vision" and (self.is_embedded(role) or not (served.info.sees or self.settings.vision_model)):
            from open_deep_research.models.vision import LocalVision

            return ServedModel(LocalVision(), ModelInfo(window=8192, most_output=200, price=Price()))
        return served

    def assign(self, role: Role, model: Any) -> None:
        """Let a smolagents model serve this role from now on."""
        self._assigned[role] = ModelRegistry(self.settings, model)._get(None)

    def fallback(self) -> ServedModel | None:
        return self._get(self.settings.fallback_model) if self.settings.fallback_model else None

    def check(self, *roles: Role) -> None:
        """Find a missing key or price before anything is spent."""
        for role in roles:
            self.serving(role)
        self.fallback()
        if self.settings.max_cost and self.settings.transcription_model:
            raise UnknownPriceError(
                "--max-cost cannot hold with a transcription model, which is not metered: unset one"
            )

    def _get(self, model_id: str | None) -> ServedModel:
        with self._lock:
            if model_id not in self._served:
                served = self._set_up(model_id)
                if self.settings.max_reply_tokens and model_id != EMBEDDED:
                    served.info.set_reply_limit(self.settings.max_reply_tokens)
                if self.settings.max_cost and served.info.price is None:
                    raise UnknownPriceError(
                        f"--max-cost cannot hold, because the price of {served.backend.model_id} is unknown: "
                        "give --price IN,OUT in dollars per million tokens, or use --max-tokens"
                    )
                self._served[model_id] = served
            return self._served[model_id]

    def _set_up(self, model_id: str | None) -> ServedModel:
        # Each of these brings in a library that takes seconds to import.
        if model_id is None:
            from open_deep_research.models.smol import SmolagentsModel

            given = SmolagentsModel(self._model, self.settings)
            return ServedModel(given, given.info)
        if model_id == EMBEDDED:
            from open_deep_research.models.embedded import EmbeddedModel

            return ServedModel(EmbeddedModel(), ModelInfo(most_output=32, price=Price()))
        if model_id.startswith(TRANSFORMERS):
            from open_deep_research.models.in_process import InProcessModel

            in_process = InProcessModel(model_id, self.settings)
            return ServedModel(in_process, in_process.info)
        from open_deep_research.models.hosted import HostedModel

        hosted = HostedModel(model_id, self.settings)
        return ServedModel(hosted, hosted.info)
