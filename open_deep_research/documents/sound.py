"""Split a sound track at its pauses for a speech model, and leave out the pieces that cannot hold speech."""

from collections.abc import Iterator

import numpy as np

from open_deep_research.documents.media import RATE, Samples, decode_sound

_STEP = RATE // 20
_INAUDIBLE = 5e-5
# Syllables make the loudness swing by far more than this. A hum or a hiss does not.
_LEAST_SWING = 1.35
_STEPS_IN_A_PAUSE = 6


def pieces(data: bytes, seconds: int) -> Iterator[tuple[float, Samples]]:
    """Yield each piece with the second at which it starts. None is longer than `seconds`."""
    position = 0
    for piece in _cut(decode_sound(data), seconds * RATE):
        start, end = trim_silence(piece)
        if start < end:
            yield (position + start) / RATE, piece[start:end]
        position += len(piece)


def trim_silence(samples: Samples) -> tuple[int, int]:
    """Trim silence and steady noise from both ends, because speech models invent words for them."""
    loudness = _loudness(samples)
    if len(loudness) < 3:
        return 0, 0
    loud = np.flatnonzero(loudness > max(_INAUDIBLE, _LEAST_SWING * float(np.percentile(loudness, 10))))
    if len(loud) < 3:
        return 0, 0
    return max(int(loud[0]) - _STEPS_IN_A_PAUSE, 0) * _STEP, (int(loud[-1]) + 1 + _STEPS_IN_A_PAUSE) * _STEP


def _cut(chunks: Iterator[Samples], most: int) -> Iterator[Samples]:
    held: list[Samples] = []
    size = 0
    for chunk in chunks:
        held.append(chunk)
        size += len(chunk)
        while size > most:
            samples = np.concatenate(held)
            earliest = most - min(most // 3, 10 * RATE)
            quiet = np.convolve(_loudness(samples[earliest:most]), np.ones(_STEPS_IN_A_PAUSE), "valid")
            end = earliest + (len(quiet) - 1 - int(quiet[::-1].argmin()) + _STEPS_IN_A_PAUSE // 2) * _STEP
            yield samples[:end]
            held, size = [samples[end:]], size - end
    if size:
        yield np.concatenate(held)


def _loudness(samples: Samples) -> Samples:
    # Of the differences, which leaves out rumble.
    changes = np.diff(samples)
    steps = changes[: len(changes) // _STEP * _STEP].reshape(-1, _STEP)
    loudness: Samples = np.sqrt(np.square(steps).mean(axis=1))
    return loudness
