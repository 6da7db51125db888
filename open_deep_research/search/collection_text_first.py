"""Converts a file's typed text at once, and postpones OCR unless there is little of it."""

import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.backends import MediaBackends, Ocr
from open_deep_research.documents.isolated import IsolatedConverter

if TYPE_CHECKING:
    from PIL.Image import Image

# A picture takes a few seconds. A scanned letter is worth that wait, and a scanned book is not.
_PICTURES_OF_A_FILE, _PICTURES_OF_AN_UPDATE = 3, 6
_POSTPONED = "OCR of this file is not finished yet"


class OcrQuota:
    """The pictures that one update may still wait for. Threads share it."""

    def __init__(self) -> None:
        self.left = _PICTURES_OF_AN_UPDATE
        self._lock = threading.Lock()

    def take(self, pictures: int) -> bool:
        with self._lock:
            fits = pictures <= min(self.left, _PICTURES_OF_A_FILE)
            self.left -= pictures if fits else 0
        return fits


class TextFirstConverter:
    """A converter for one file. Afterwards, `has_postponed` says whether its pictures are still to be read."""

    def __init__(self, quota: OcrQuota, budget: Budget) -> None:
        self.has_postponed = False
        self._quota, self._budget = quota, budget
        self._senses = IsolatedConverter().senses
        # An archive can hold recordings beside its pictures, and may be converted twice.
        self._speech = cache(self._senses.speech) if self._senses.speech else None
        self._pictures = 0

    def convert(self, path: Path, /) -> Document:
        if not _is_ocr_installed():
            return self._convert(path, self._senses.ocr)
        if self._quota.left:
            # Most files hold no picture to read, and then this count is their only conversion.
            try:
                document = self._convert(path, self._count)
                if not self._pictures:
                    return document
            except DocumentError:
                if not self._pictures:
                    raise
            if self._quota.take(self._pictures):
                return self._convert(path, self._senses.ocr)
        return self._convert(path, self._postpone)

    def _convert(self, path: Path, ocr: Ocr | None) -> Document:
        return IsolatedConverter(senses=MediaBackends(ocr, self._speech), budget=self._budget).convert(path)

    def _count(self, picture: "Image") -> str:
        self._pictures += 1
        if self._pictures > _PICTURES_OF_A_FILE:
            raise DocumentError(_POSTPONED)
        return ""

    def _postpone(self, picture: "Image") -> str:
        self.has_postponed = True
        raise DocumentError(_POSTPONED)


@cache
def _is_ocr_installed() -> bool:
    return find_spec("rapidocr") is not None
