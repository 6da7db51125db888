"""Write sheets as pipe tables with their column letters and row numbers, which `Source.locate` reads back."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from itertools import groupby, repeat

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import GRID_CORNER, Document
from open_deep_research.core.text import count
from open_deep_research.documents.outline import Outline
from open_deep_research.documents.sheets import formulas
from open_deep_research.documents.sheets.model import Area, CellFormat, Sheet, Workbook, check_size, letters

_BIG_CELLS = 5_000
_LONGEST_REPEAT = 300
_MAX_REPEATS = 1_000_000
_MAX_LISTED = 40
_SHORTEST_BAND = 3


def write(workbook: Workbook) -> Document:
    outline, shapes = Outline(list(workbook.notes)), []
    cells = sum(sum(map(len, sheet.values.values())) for sheet in workbook.sheets)
    unsaved = sum(not sheet.has_result(cell) for sheet in workbook.sheets for cell in sheet.formulas)
    if not cells and not any(
        sheet.formats or sheet.formulas or sheet.remarks or sheet.facts or sheet.objects for sheet in workbook.sheets
    ):
        raise DocumentError("; ".join(["its sheets are empty", *workbook.notes]))
    for sheet in workbook.sheets:
        name, table = " ".join(sheet.name.split()), _Table(sheet)
        heading = f"## {name}{' (hidden sheet)' if sheet.hidden else ''}\n" if name else ""
        outline.add(heading + table.text(), name)
        for text in sheet.objects:
            outline.add(text, f"{name}, embedded object")
        shapes.append(f"{name}: {table.shape}" if name else table.shape)
    if unsaved:
        outline.notes.append(f"No result is saved for {unsaved:,} of the formulas, and none was computed.")
    if cells > _BIG_CELLS:
        outline.notes.append(f"This spreadsheet is better computed on with pandas than read. {'; '.join(shapes)}.")
    return outline.document()


class _Table:
    """The rows and columns that hold anything; the others are left out, so a sparse sheet stays small."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.remarks: dict[int, dict[int, list[str]]] = {}
        for (row, column), formula in formulas.describe(sheet).items():
            self.remarks.setdefault(row, {})[column] = [formula]
        for (row, column), remarks in sheet.remarks.items():
            self.remarks.setdefault(row, {}).setdefault(column, []).extend(remarks)
        self.rows = sorted({*sheet.values, *sheet.formats, *self.remarks})
        used = set[int]().union(*sheet.values.values(), *sheet.formats.values(), *self.remarks.values())
        self.columns = sorted(used)
        check_size(len(self.rows) * len(self.columns))
        self.shape = "no cells"
        if self.rows:
            area = Area(self.rows[0], self.columns[0], self.rows[-1], self.columns[-1])
            self.shape = f"{count(len(self.rows), 'row')} × {count(len(self.columns), 'column')} in {area}"

    def text(self) -> str:
        sheet = self.sheet
        facts = [self.shape[0].upper() + self.shape[1:]]
        for label, items in (
            ("Hidden rows", _runs(sheet.hidden_rows, str)),
            ("Hidden columns", _runs(sheet.hidden_columns, letters)),
            ("Merged", [str(area) for area in sorted(sheet.merges)]),
        ):
            if items:
                more = f" and {len(items) - _MAX_LISTED:,} more" if len(items) > _MAX_LISTED else ""
                facts.append(f"{label}: {', '.join(items[:_MAX_LISTED])}{more}")
        lines = [". ".join(facts) + ".", *(" ".join(fact.split()) for fact in sheet.facts)]
        if self.rows:
            self._spread_merges()
            hidden = {row for first, last in sheet.hidden_rows for row in _between(self.rows, first, last)}
            lines += [
                "",
                GRID_CORNER + "|".join(map(letters, self.columns)) + "|",
                "|-" * (len(self.columns) + 1) + "|",
            ]
            lines += [self._line(row, row in hidden) for row in self.rows]
        return "\n".join(lines)

    def _spread_merges(self) -> None:
        """Repeat a merged value in each of its slots, so that every row and column has its label."""
        sheet, allowance = self.sheet, _MAX_REPEATS
        alone = {area.top for area in sheet.merges if len(sheet.values.get(area.top, ())) == 1}
        for area in sheet.merges:
            rows, columns = _between(self.rows, area.top, area.bottom), _between(self.columns, area.left, area.right)
            if (allowance := allowance - len(rows) * len(columns)) < 0:
                return
            if formatting := sheet.formats.get(area.top, {}).get(area.left):
                for row in rows:
                    sheet.formats.setdefault(row, {}).update(dict.fromkeys(columns, formatting))
            if value := sheet.values.get(area.top, {}).get(area.left):
                value = value if len(value) <= _LONGEST_REPEAT else value[:_LONGEST_REPEAT] + "…"
                # A title over the whole table labels no column in particular.
                is_title = area.top in alone and area.left == self.columns[0]
                for row in rows:
                    for column in columns[:1] if is_title else columns:
                        sheet.values.setdefault(row, {}).setdefault(column, value)

    def _line(self, row: int, hidden: bool) -> str:
        sheet, label = self.sheet, str(row)
        cells = sheet.values.get(row, {})
        if hidden or row in sheet.shown or row in sheet.formats or row in self.remarks:
            label, cells = self._with_remarks(row, hidden)
        line = "|".join(map(cells.get, self.columns, repeat("")))
        if line.count("|") >= len(self.columns) or "\\" in line or " |" in f"{line}|" or not line.isprintable():
            line = "|".join(_escaped(cells.get(column, "")) for column in self.columns)
        return f"|{label}|{line}|"

    def _with_remarks(self, row: int, hidden: bool) -> tuple[str, dict[int, str]]:
        cells, formats = dict(self.sheet.values.get(row, {})), self.sheet.formats.get(row, {})
        about_row = ["hidden"] if hidden else []
        labels = {column: [f"shown {text}"] for column, text in self.sheet.shown.get(row, {}).items()}
        for formatting, group in groupby(self.columns if formats else (), formats.get):
            if formatting is None:
                continue
            columns, colours = list(group), _colours(formatting)
            written = [column for column in columns if column in cells]
            if formatting.struck:
                cells.update({column: f"~~{cells[column]}~~" for column in written})
            # A band across a row of data is described once. A map drawn in empty cells keeps its shape.
            if colours and len(written) >= _SHORTEST_BAND:
                span = f"{letters(columns[0])}:{letters(columns[-1])} " if len(columns) < len(self.columns) else ""
                about_row.append(span + ", ".join(colours))
            else:
                for column in columns:
                    labels.setdefault(column, []).extend(colours)
        for column, remarks in self.remarks.get(row, {}).items():
            labels.setdefault(column, []).extend(remarks)
        for column, remarks in labels.items():
            cells[column] = _annotated(cells.get(column, ""), remarks)
        return _annotated(str(row), about_row), cells


def _colours(formatting: CellFormat) -> list[str]:
    return [label for label in (formatting.fill, formatting.text_colour and f"text {formatting.text_colour}") if label]


def _annotated(value: str, remarks: list[str]) -> str:
    return f"{value} [{'; '.join(remarks)}]".lstrip() if remarks else value


def _escaped(text: str) -> str:
    text = " ".join(text.split()).replace("|", "\\|")
    return text + " " if text.endswith("\\") else text


def _between(numbers: list[int], first: int, last: int) -> list[int]:
    return numbers[bisect_left(numbers, first) : bisect_right(numbers, last)]


def _runs(spans: Iterable[tuple[int, int]], name: Callable[[int], str]) -> list[str]:
    joined: list[list[int]] = []
    for first, last in sorted(spans):
        if joined and first <= joined[-1][1] + 1:
            joined[-1][1] = max(last, joined[-1][1])
        else:
            joined.append([first, last])
    return [name(first) if first == last else f"{name(first)}-{name(last)}" for first, last in joined]
