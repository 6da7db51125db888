"""Speech to text with any transcription model that LiteLLM can reach."""

import io
import wave
from typing import Any, Self

from open_deep_research.core.budget import Budget
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import DocumentError, SetupError
from open_deep_research.core.retry import RetryPolicy, TransientError, retry
from open_deep_research.core.settings import EMBEDDED, Settings
from open_deep_research.documents.media import RATE, Samples
from open_deep_research.documents.sound import pieces
from open_deep_research.models.catalog import load_litellm, route
from open_deep_research.models.failures import classify, key_variable

# Ten minutes are 19 MB, and services take 25. A model without timestamps gets short pieces, timed by their starts.
_TIMED_SECONDS, _UNTIMED_SECONDS = 600, 30
_TIMEOUT_SECONDS = 300
_RETRIES = RetryPolicy(attempts=4, first_wait=1.0)
_LONGEST_WAIT = 60


class _NoTimestampsError(Exception):
    """The model gives no timestamps."""


class HostedSpeech:
    """A `Speech`. Making one costs nothing; every failure is a `DocumentError`, so it costs one file."""

    def __init__(self, model_id: str, api_base: str | None, credentials: Credentials) -> None:
        self.model_id, self._api_base, self._credentials = model_id, api_base, credentials
        self._gives_timestamps = True

    @classmethod
    def from_settings(cls, model_id: str, settings: Settings) -> Self:
        """Make one that uses the manager's server only if both models are of one provider."""
        providers = {model.partition("/")[0] for model in (model_id, settings.model_for("manager"))} - {EMBEDDED}
        return cls(model_id, settings.api_base if len(providers) == 1 else None, settings.credentials)

    def __call__(self, data: bytes, budget: Budget | None = None) -> list[tuple[float, str]]:
        """Transcribe a recording. No request is begun once `budget` is cancelled or out of time."""
        budget = budget or Budget()
        if self._gives_timestamps:
            try:
                return self._transcribe(data, budget, timed=True)
            except _NoTimestampsError:
                self._gives_timestamps = False
        return self._transcribe(data, budget, timed=False)

    def _transcribe(self, data: bytes, budget: Budget, *, timed: bool) -> list[tuple[float, str]]:
        heard = []
        for offset, samples in pieces(data, _TIMED_SECONDS if timed else _UNTIMED_SECONDS):
            reply = self._ask(_as_wav(samples), budget, timed=timed)
            if segments := getattr(reply, "segments", None):
                spoken = (each for each in map(dict, segments) if not _is_hallucinated(each))
                heard += [(offset + float(each["start"]), each["text"].strip()) for each in spoken]
            elif text := (reply.text or "").strip():
                if len(samples) > _UNTIMED_SECONDS * RATE:
                    raise _NoTimestampsError
                heard.append((offset, text))
        return heard

    def _ask(self, wav: bytes, budget: Budget, *, timed: bool) -> Any:
        try:
            name, provider = route(self.model_id, self._api_base)
        except SetupError as error:
            raise DocumentError(f"it cannot be transcribed. {error}") from None
        options: dict[str, Any] = {"api_base": self._api_base, "timeout": _TIMEOUT_SECONDS, "max_retries": 0}
        key = self._credentials.key_for(key_variable(provider), self._api_base)
        # A server of one's own seldom wants a key, but the client libraries insist on one.
        options["api_key"] = key or ("unused" if self._api_base else None)
        options["response_format"] = "verbose_json" if timed else "json"

        def attempt() -> Any:
            budget.check()
            try:
                return load_litellm().transcription(model=name, file=("speech.wav", wav, "audio/wav"), **options)
            except Exception as error:
                if timed and any(word in str(error) for word in ("response_format", "verbose_json")):
                    raise _NoTimestampsError from None
                failure = classify(error, self.model_id, provider)
            if isinstance(failure, TransientError) and (failure.retry_after or 0) <= _LONGEST_WAIT:
                raise failure
            raise DocumentError(f"it cannot be transcribed. {failure}")

        try:
            return retry(attempt, _RETRIES, budget.sleep)
        except TransientError as error:
            raise DocumentError(f"it cannot be transcribed. {error}") from None


def _is_hallucinated(segment: dict[str, Any]) -> bool:
    return bool((segment.get("no_speech_prob") or 0) > 0.6 and (segment.get("avg_logprob") or 0) < -0.8)


def _as_wav(samples: Samples) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, RATE, 0, "NONE", ""))
        writer.writeframes((samples.clip(-1, 1) * 32767).astype("int16").tobytes())
    return file.getvalue()
