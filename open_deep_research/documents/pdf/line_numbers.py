"""Leave out the line numbers of a manuscript, a bill or a pleading, which would read as figures in its sentences.

A table or a list also counts in a column. What tells them apart is that sentences run on through numbered lines.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from open_deep_research.documents.pdf.lines import Line, build_lines
from open_deep_research.documents.pdf.strikes import OPEN
from open_deep_research.documents.pdf.typeset import Run

_STEPS = (1, 2, 3, 4, 5, 10)
_ITEM_END = re.compile(r"(?:[.!?:;。！？；][\"'”’)\]]*|; \w+)$")
# In ems: narrower text is a table's cell.
_NARROWEST_COLUMN = 13


def without_line_numbers(runs: list[Run]) -> list[Run]:
    figures = [run for run in runs if len(run[0]) < 9 and run[0].rstrip().isdecimal()]
    counters = [found for column in _columns(figures) if (found := _counting(column) or _lone_fifth(column, runs))]
    if not counters:
        return runs
    counted = {run for counter in counters for run in counter}
    others = [run for run in runs if run not in counted]
    numbers = {run for counter in counters if _numbers_lines(counter, others) for run in counter}
    return [run for run in runs if run not in numbers]


def _value(figure: Run) -> int:
    return int(figure[0].rstrip())


def _columns(figures: list[Run]) -> list[list[Run]]:
    columns: list[list[Run]] = []
    reach = float("-inf")
    for run in sorted(figures, key=lambda run: run[1]):
        if run[1] > reach:
            columns.append([])
        columns[-1].append(run)
        reach = max(reach, run[2])
    return columns


def _counting(column: list[Run]) -> list[Run]:
    """Return the figures that count down the page in even steps, if nearly all do. The page's number may not."""
    if len(column) < 2:
        return []
    column.sort(key=lambda run: run[3])
    steps = [_value(after) - _value(run) for run, after in pairwise(column)]
    step, times = Counter(steps).most_common(1)[0]
    if step not in _STEPS or times < 0.7 * len(steps) - 1 or times < (1 if step >= 5 else 2):
        return []
    return [run for at, run in enumerate(column) if step in steps[max(at - 1, 0) : at + 1]]


def _lone_fifth(column: list[Run], runs: list[Run]) -> list[Run]:
    """Return the only number in the left margin of a short page, such as the last, if every fifth line may have one."""
    first = column[0]
    if len(column) > 1 or _value(first) % 5 or len({round(run[3]) for run in runs}) > 10:
        return []
    return column if all(run[1] > first[2] for run in runs if run is not first) else []


def _numbers_lines(counter: list[Run], others: list[Run]) -> bool:
    left, right = min(run[1] for run in counter), max(run[2] for run in counter)
    top, bottom, em = counter[0][3], counter[-1][3], counter[0][4]
    # A margin is empty. A table's column has a heading, and other text is set across it.
    if any(run[1] < right and left < run[2] and top - 2.2 * em < run[3] < bottom for run in others):
        return False
    beside = [run for run in others if top - 4 * em < run[3] < bottom + em]
    sides = [run for run in beside if run[1] >= right], [run for run in beside if run[2] <= left]
    return any(_runs_through(counter, _nearest_lines(side, left)) for side in sides if side)


def _nearest_lines(runs: list[Run], margin: float) -> list[Line]:
    """Return the lines of the column of text that is next to the margin, from the top down."""
    lines = [part for line in build_lines(runs) for part in _by_column(line)]
    wide = [line for line in lines if line.right - line.left > _NARROWEST_COLUMN * line.size]
    if not wide:
        return []
    nearest = min(wide, key=lambda line: min(abs(line.left - margin), abs(line.right - margin)))
    return sorted(
        (line for line in lines if line.left < nearest.right and nearest.left < line.right), key=lambda x: x.y
    )


def _by_column(line: Line) -> Iterator[Line]:
    """Part the lines of two columns of prose that were drawn as one."""
    if all(piece.right - piece.left > _NARROWEST_COLUMN * line.size for piece in line.pieces):
        yield from (Line([piece], piece.left, piece.right, line.y, line.size) for piece in line.pieces)
    else:
        yield line


def _runs_through(counter: list[Run], lines: list[Line]) -> bool:
    """Tell whether the figures count these lines, and many of them stand in the middle of a sentence."""
    if not lines:
        return False
    step = min((rise for run, after in pairwise(counter) if (rise := _value(after) - _value(run)) > 0), default=5)
    counted = step * (len(counter) - 1) + 1
    spanned = sum(counter[0][3] - 0.6 * line.size < line.y < counter[-1][3] + 0.6 * line.size for line in lines)
    # Pleading paper numbers its blank lines too, and has room for single-spaced quotations.
    if not (0.6 * counted if step > 1 else 0) < spanned <= 1.4 * counted:
        return False
    width = sorted(line.right - line.left for line in lines)[len(lines) * 4 // 5]
    wraps = [
        _wraps(last, line, width)
        for last, line in pairwise(lines)
        if any(abs(run[3] - line.y) < 0.6 * line.size for run in counter)
    ]
    return sum(wraps) >= max(2 if len(counter) > 2 else 1, 0.3 * len(wraps))


def _wraps(last: Line, line: Line, width: float) -> bool:
    is_full = len(last.pieces) == 1 and last.right - last.left > max(0.75 * width, _NARROWEST_COLUMN * last.size)
    opening = line.text.removeprefix(OPEN)[:1]
    return is_full and opening.isalpha() and not opening.isupper() and not _ITEM_END.search(last.text[-12:])
