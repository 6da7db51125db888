"""Define the OCR and speech-to-text backends. The local ones load nothing until a file needs them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

SPEECH_MODEL = "openai/whisper-small"

Ocr = Callable[["Image"], str]
Speech = Callable[[bytes], list[tuple[float, str]]]
"""A function from a sound or video file to its transcript: each segment with its start, in seconds."""


def local_ocr(picture: "Image") -> str:
    from open_deep_research.documents.ocr import recognise

    return recognise(picture)


@dataclass(frozen=True)
class LocalSpeech:
    model: str | None = None
    """A Whisper model, by its name on the hub or its folder. None means `SPEECH_MODEL`."""

    def __call__(self, data: bytes) -> list[tuple[float, str]]:
        from open_deep_research.documents.whisper import transcribe

        return transcribe(data, self.model or SPEECH_MODEL)


@dataclass(frozen=True)
class MediaBackends:
    """The media backends. None turns one off. One that lacks its extra or its model raises `DocumentError`."""

    ocr: Ocr | None = local_ocr
    speech: Speech | None = field(default_factory=LocalSpeech)
