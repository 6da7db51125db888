"""Give each figure of a PDF its caption, and a marker at its place in the text."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from open_deep_research.core.pictures import picture_marker
from open_deep_research.core.text import clip
from open_deep_research.documents.pdf.figures import Figure
from open_deep_research.documents.pdf.hyphens import mend_hyphens
from open_deep_research.documents.pdf.layout import TextBlock, clean
from open_deep_research.documents.pdf.lines import Line, build_lines
from open_deep_research.documents.pdf.typeset import Run

# "Figure 2:", "Abb. 3.1 Der", "图 4 ": one word in any language, and a small number.
_NUMBERED = re.compile(
    r"(?![a-z])[^\W\d_]{1,12}\.? ?[A-Z]?\d\d?(?:[.-]\d\d?)*[a-z]?(?: ?[:：|–—]|\.(?!\d)| (?![a-z\d])|$)"
)
# In points. An axis with its labels, or a legend, may lie between.
_FARTHEST_CAPTION, _FARTHEST_TITLE = 90, 80
_LONGEST_TITLE, _LONGEST_CAPTION = 160, 90
_PAGES_OF_A_LOGO = 3


class PlacedFigure(NamedTuple):
    figure: Figure
    before: int
    """The index of the block that its marker precedes."""
    caption: str = ""


def place_figures(figures: list[Figure], runs: list[Run], blocks: list[TextBlock]) -> Iterator[PlacedFigure]:
    lines = build_lines(runs)
    for figure in figures:
        left, top, right, bottom = figure.box
        gaps = {line: max(top - line.y, line.y - line.size - bottom) for line in lines}
        near = sorted((line for line in lines if line.left < right and left - 40 < line.right), key=gaps.__getitem__)
        numbered = (line for line in near if -10 < gaps[line] < _FARTHEST_CAPTION and _NUMBERED.match(line.text))
        # A label such as "Step 1" is no caption, unless it is the heading of one.
        openings = (at for line in numbered if (at := _block_of(line, blocks, opens=True)) is not None)
        if found := [at for at in openings if len(blocks[at].text) > 15]:
            yield PlacedFigure(figure, found[0], blocks[found[0]].text)
        elif figure.is_certain:
            above = [line for line in near if line.y < top + line.size and sum(map(str.isalpha, line.text)) > 8]
            yield _under_title(figure, above, blocks)


def _under_title(figure: Figure, above: list[Line], blocks: list[TextBlock]) -> PlacedFigure:
    """Place a figure after the text above it. The largest title-like block there is its caption."""
    found = [(line, at) for line in above[:6] if (at := _block_of(line, blocks, opens=False)) is not None]
    if not found:
        return PlacedFigure(figure, len(blocks) if above else 0)
    titles = [at for line, at in found if figure.box[1] - line.y < _FARTHEST_TITLE and _is_title(blocks[at])]
    if not titles:
        return PlacedFigure(figure, found[0][1] + 1)
    title = max(titles, key=lambda at: round(blocks[at].size))
    return PlacedFigure(figure, title + 1, blocks[title].text)


def _is_title(block: TextBlock) -> bool:
    """Tell a title from a sentence, an axis's numbers and a running head with its page number."""
    text = block.text
    is_short = bool(block.size) and len(text) <= _LONGEST_TITLE and not text.endswith((".", "。"))
    return is_short and text[0].isalpha() and not text[0].islower() and sum(map(str.isalpha, text)) > 0.6 * len(text)


def _block_of(line: Line, blocks: list[TextBlock], *, opens: bool) -> int | None:
    start = line.pieces[0].text[:30].rstrip("-")
    test = str.startswith if opens else str.__contains__
    return next((at for at, block in enumerate(blocks) if test(block.text, start)), None)


def without_logos(pages: Mapping[int, list[PlacedFigure]]) -> dict[int, list[PlacedFigure]]:
    """Drop what comes back unchanged, in the same place, on page after page."""

    def look(each: PlacedFigure) -> tuple[int, ...]:
        return each.figure.detail, *map(round, each.figure.box)

    seen = Counter(look(each) for figures in pages.values() for each in figures)
    return {page: [each for each in figures if seen[look(each)] < _PAGES_OF_A_LOGO] for page, figures in pages.items()}


def with_markers(blocks: list[TextBlock], figures: list[PlacedFigure], page: int) -> list[TextBlock]:
    """Add one marker for each caption. All lead to the whole page, so one without a caption stands only alone."""
    places = {each.caption: each.before for each in figures if each.caption} or {"": figures[0].before}
    marked = list(blocks)
    for caption, at in sorted(places.items(), key=lambda place: -place[1]):
        words = clip(" ".join(mend_hyphens([clean(caption)])[0].replace("~~", "").split()), _LONGEST_CAPTION)
        marked.insert(at, TextBlock(picture_marker(words, f"page={page}"), 0))
    return marked
