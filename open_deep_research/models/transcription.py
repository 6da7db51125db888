"""Speech to text with any transcription model that LiteLLM can reach."""

import io
import os
import time
import wave
from typing import Any

from open_deep_research.core.errors import DocumentError, SetupError
from open_deep_research.documents.media import RATE, Samples
from open_deep_research.documents.sound import pieces
from open_deep_research.models.base import TransientError
from open_deep_research.models.failures import classify, key_variable
from open_deep_research.models.hosted import load_litellm, route

# Ten minutes are 19 MB, and services take 25. A model that tells no times gets short pieces, whose starts serve.
_TIMED_SECONDS, _UNTIMED_SECONDS = 600, 30
_TIMEOUT_SECONDS = 300
_ATTEMPTS, _FIRST_WAIT, _LONGEST_WAIT = 4, 1.0, 60


class _NoTimesError(Exception):
    """The model does not tell when words are said."""


class HostedSpeech:
    """A `Speech`. Making one costs nothing; every failure is a `DocumentError`, so it costs one file."""

    def __init__(self, model_id: str, api_base: str | None = None) -> None:
        self.model_id, self._api_base = model_id, api_base
        self._tells_times = True

    def __call__(self, data: bytes) -> list[tuple[float, str]]:
        if self._tells_times:
            try:
                return self._transcribe(data, timed=True)
            except _NoTimesError:
                self._tells_times = False
        return self._transcribe(data, timed=False)

    def _transcribe(self, data: bytes, *, timed: bool) -> list[tuple[float, str]]:
        heard = []
        for offset, samples in pieces(data, _TIMED_SECONDS if timed else _UNTIMED_SECONDS):
            reply = self._ask(_as_wav(samples), timed=timed)
            if segments := getattr(reply, "segments", None):
                spoken = (each for each in map(dict, segments) if not _is_invented(each))
                heard += [(offset + float(each["start"]), each["text"].strip()) for each in spoken]
            elif text := (reply.text or "").strip():
                if len(samples) > _UNTIMED_SECONDS * RATE:
                    raise _NoTimesError
                heard.append((offset, text))
        return heard

    def _ask(self, wav: bytes, *, timed: bool) -> Any:
        try:
            name, provider = route(self.model_id, self._api_base)
        except SetupError as error:
            raise DocumentError(f"it cannot be transcribed. {error}") from None
        options: dict[str, Any] = {"api_base": self._api_base, "timeout": _TIMEOUT_SECONDS, "max_retries": 0}
        if self._api_base and not os.environ.get(key_variable(provider)):
            options["api_key"] = "unused"
        options["response_format"] = "verbose_json" if timed else "json"
        attempt = 0
        while True:
            try:
                return load_litellm().transcription(model=name, file=("speech.wav", wav, "audio/wav"), **options)
            except Exception as error:
                if timed and any(word in str(error) for word in ("response_format", "verbose_json")):
                    raise _NoTimesError from None
                failure = classify(error, self.model_id, provider)
            wait = getattr(failure, "retry_after", None) or _FIRST_WAIT * 2**attempt
            attempt += 1
            if not isinstance(failure, TransientError) or attempt == _ATTEMPTS or wait > _LONGEST_WAIT:
                raise DocumentError(f"it cannot be transcribed. {failure}")
            time.sleep(wait)


def _is_invented(segment: dict[str, Any]) -> bool:
    return bool((segment.get("no_speech_prob") or 0) > 0.6 and (segment.get("avg_logprob") or 0) < -0.8)


def _as_wav(samples: Samples) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, RATE, 0, "NONE", ""))
        writer.writeframes((samples.clip(-1, 1) * 32767).astype("int16").tobytes())
    return file.getvalue()
