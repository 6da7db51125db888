"""Join signs to their figures. Typesetters line them up in columns of their own, which hold nothing else."""

import re
from collections.abc import Sequence

_BEFORE = re.compile(r"[A-Z]{0,2}[$€£¥₹₩]")
_AFTER = re.compile(r"[%)]{1,2}")
_FIGURE = re.compile(r"[-–—−]+|[-–−+(]* ?\.?\d.*")


def with_signs_joined(rows: list[list[str]]) -> list[list[str]]:
    """Return a table's rows without the columns that only hold the "$" or "%" of the column beside them."""
    first, *others = map(list, zip(*rows, strict=True))
    columns = [first]
    for column in others:
        if len(columns) > 1 and (_are_signs(columns[-1], column, _BEFORE) or _are_signs(column, columns[-1], _AFTER)):
            columns[-1] = [left + right for left, right in zip(columns[-1], column, strict=True)]
        else:
            columns.append(column)
    return [list(row) for row in zip(*columns, strict=True)]


def _are_signs(signs: Sequence[str], figures: Sequence[str], sign: re.Pattern[str]) -> bool:
    """Tell whether each row that fills both columns has a sign and a figure. A heading may stand over either."""
    pairs = [pair for pair in zip(signs, figures, strict=True) if all(pair)]
    return bool(pairs) and all(sign.fullmatch(mark) and _FIGURE.fullmatch(figure) for mark, figure in pairs)
