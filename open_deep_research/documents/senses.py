"""What turns pictures and sound into text. The local ones import and load nothing until a file needs them."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

SPEECH_MODEL = "openai/whisper-small"

Ocr = Callable[["Image"], str]
Speech = Callable[[bytes], list[tuple[float, str]]]
"""A sound or video file to its words, each stretch with the second at which it starts."""


@dataclass(frozen=True)
class LocalOcr:
    def __call__(self, picture: "Image") -> str:
        from open_deep_research.documents.ocr import recognise

        return recognise(picture)


@dataclass(frozen=True)
class LocalSpeech:
    model: str | None = None
    """A Whisper model, by its name on the hub or its folder. Without one, `ODR_SPEECH_MODEL` or the default."""

    def __call__(self, data: bytes) -> list[tuple[float, str]]:
        from open_deep_research.documents.whisper import transcribe

        return transcribe(data, self.model or os.environ.get("ODR_SPEECH_MODEL") or SPEECH_MODEL)


@dataclass(frozen=True)
class Senses:
    """None turns one off. One that cannot work, for want of an extra or a model, raises `DocumentError`."""

    ocr: Ocr | None = field(default_factory=LocalOcr)
    speech: Speech | None = field(default_factory=LocalSpeech)
