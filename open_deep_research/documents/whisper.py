"""Transcribe speech with a local Whisper model."""

import zlib
from collections.abc import Iterator
from typing import Any

from open_deep_research.core import pretrained
from open_deep_research.core.errors import DocumentError, MissingExtraError, SetupError, TransientDocumentError
from open_deep_research.documents.media import RATE, Samples
from open_deep_research.documents.sound import pieces, trim_silence

_WINDOW_SECONDS = 30
_SECONDS_PER_TIME_TOKEN = 0.02
_MAX_TOKENS, _TOKENS_PER_SECOND = 440, 20
# Text that compresses better than this is a model going round in circles.
_MAX_COMPRESSION = 2.4


def transcribe(data: bytes, model: str) -> list[tuple[float, str]]:
    heard = []
    for offset, samples in pieces(data, _WINDOW_SECONDS):
        heard += [(offset + start, words) for start, words in _hear(_load(model), samples)]
    return heard


def _load(model: str) -> pretrained.Pretrained:
    try:
        return pretrained.load(model, "WhisperForConditionalGeneration", processor="WhisperProcessor")
    except SetupError as error:
        kind = DocumentError if isinstance(error, MissingExtraError) else TransientDocumentError
        raise kind(f"it cannot be transcribed. {error}") from None


def _hear(loaded: pretrained.Pretrained, samples: Samples) -> Iterator[tuple[float, str]]:
    zero = loaded.model.generation_config.no_timestamps_token_id + 1
    with loaded.lock:
        tokens = _tokens(loaded, samples)
    seconds, start, said = len(samples) / RATE, 0.0, []
    for token in [*tokens, None]:
        if token is not None and token < zero:
            said.append(token)
            continue
        words = loaded.tokenizer.decode(said, skip_special_tokens=True).strip()
        if start < seconds and any(map(str.isalnum, words)):
            yield start, words
        if token is not None:
            start, said = (token - zero) * _SECONDS_PER_TIME_TOKEN, []
    # It often stops at a pause, or before a sentence that the window cuts.
    rest = samples[int(start * RATE) :]
    first, last = trim_silence(rest)
    if not said and start > 1 and len(rest[first:last]) > 1.5 * RATE:
        yield from ((start + first / RATE + later, words) for later, words in _hear(loaded, rest[first:last]))


def _tokens(loaded: pretrained.Pretrained, samples: Samples) -> list[int]:
    """Return the tokens of words and times, or nothing if the sound is not speech."""
    import torch

    model, config = loaded.model, loaded.model.generation_config
    features = loaded.tokenizer(samples, sampling_rate=RATE, return_tensors="pt").input_features
    options: dict[str, Any] = {"task": "transcribe"} if getattr(config, "is_multilingual", False) else {}
    options["max_new_tokens"] = min(_MAX_TOKENS, 20 + _TOKENS_PER_SECOND * len(samples) // RATE)
    with torch.inference_mode():
        encoded = model.get_encoder()(features.to(model.dtype))
        for guard in ({}, {"no_repeat_ngram_size": 4}):
            sequence = model.generate(
                encoder_outputs=encoded, return_timestamps=True, force_unique_generate_call=True, **options, **guard
            )
            text = loaded.tokenizer.decode(sequence[0], skip_special_tokens=True).encode()
            if len(text) <= _MAX_COMPRESSION * len(zlib.compress(text)):
                break
        scores = model(encoder_outputs=encoded, decoder_input_ids=sequence[:, :-1]).logits[0].float().log_softmax(-1)
        written = sequence[0, 1:]
        of_words = scores.gather(1, written[:, None])[written < loaded.tokenizer.tokenizer.eos_token_id]
        no_speech = float(scores[0, config.no_timestamps_token_id - 1].exp())
    # For music and noise it offers a short stock phrase, or words of which it is unsure.
    if not len(of_words) or (no_speech > 0.4 and (len(of_words) <= 6 or float(of_words.mean()) < -0.8)):
        return []
    return [token for token in written.tolist() if token != loaded.tokenizer.tokenizer.eos_token_id]
