"""Make a PDF's card from its properties, where they are sound, and from its first pages."""

import re
from collections.abc import Sequence

from open_deep_research.documents.card import Card, joined_authors, sound_title
from open_deep_research.documents.card_cover import Printed, read_cover
from open_deep_research.documents.pdf.glyphs import Run
from open_deep_research.documents.pdf.hyphens import mend_hyphens
from open_deep_research.documents.pdf.layout import TextBlock, clean, lay_out

FRONT_PAGES = 3
_SHORTEST_COVER = 4


def cover_of(directions: list[list[Run]], blocks: list[TextBlock]) -> list[TextBlock]:
    """Return a page's blocks. A stamp up the margin may give the date, but however large, it is no title."""
    if len(directions) < 2:
        return blocks
    return [*lay_out(directions[:1]), *(TextBlock(block.text, 0) for block in lay_out(directions[1:]))]


def pdf_card(title: str, author: str, covers: Sequence[Sequence[TextBlock]], texts: Sequence[str]) -> Card:
    """Return the card.

    Args:
        title: The title in the file's properties.
        author: The author there.
        covers: The blocks of each front page. Those of a page that OCR read are missing.
        texts: The final text of each front page.
    """
    printed = " ".join(" ".join(texts).split()).casefold()
    # The field often holds the typist, or the service that made the file.
    names = [
        name for name in clean(author).split(";") if all(w in printed for w in re.findall(r"\w+", name.casefold()))
    ]
    stated = Card(sound_title(clean(title)), joined_authors(names))
    for blocks, text in zip(covers, texts, strict=True):
        if sum(map(str.isalpha, text)) >= _SHORTEST_COVER:
            # With no sizes of type to go by, the title is the first paragraph that is no sentence.
            blocks = blocks or [TextBlock(part, float(not part.endswith("."))) for part in text.split("\n\n")]
            mended = mend_hyphens([clean(block.text) for block in blocks])
            return read_cover(list(map(Printed, mended, (block.size for block in blocks))), stated)
    return stated
