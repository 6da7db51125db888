"""Fall back to pdfminer.six, which is slow but reads some files and fonts that PDFium cannot."""

import io
import logging
import re
from collections.abc import Collection

_UNKNOWN_GLYPH = re.compile(r"\(cid:\d+\)")
_NO_LETTER = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")


def is_garbled(text: str) -> bool:
    """Tell whether the fonts do not say which letters their glyphs are."""
    sample = "".join(text[:: len(text) // 300 + 1].split())
    return len(sample) > 10 and len(_NO_LETTER.findall(sample)) > 0.25 * len(sample)


def read_with_pdfminer(data: bytes, indexes: Collection[int]) -> list[str]:
    """Return the text of those pages that exist, in order; nothing if the file cannot be parsed."""
    from pdfminer.high_level import extract_pages
    from pdfminer.layout import LTTextContainer

    # Without a handler, its complaints about the file would be printed among the user's progress lines.
    if not (logger := logging.getLogger("pdfminer")).handlers:
        logger.addHandler(logging.NullHandler())
    pages = []
    try:
        for page in extract_pages(io.BytesIO(data), page_numbers=indexes, maxpages=max(indexes) + 1):
            boxes = (box.get_text().strip() for box in page if isinstance(box, LTTextContainer))
            pages.append(_UNKNOWN_GLYPH.sub("\ufffd", "\n\n".join(boxes)))
    except Exception:  # On a damaged file it raises nearly every built-in error.
        return []
    return pages
