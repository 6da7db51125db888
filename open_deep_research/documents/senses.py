"""What turns pictures and sound into text. None means that there is nothing here to do it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

Ocr = Callable[["Image"], str]
Speech = Callable[[bytes], list[tuple[float, str]]]
"""A sound or video file to its words, each stretch with the second at which it starts."""


@dataclass(frozen=True)
class Senses:
    ocr: Ocr | None = None
    speech: Speech | None = None
