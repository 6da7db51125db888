"""Read CSV, TSV and similar files. Every field stays text."""

import csv
import re
from collections.abc import Iterator

from open_deep_research.documents.sheets.model import Sheet, Workbook
from open_deep_research.documents.sheets.sniff import dialect_of

_LINE = re.compile(r".*\n|.+")


def read(text: str, name: str = "") -> Workbook:
    delimiter, start = dialect_of(text)
    # The module has one limit for the whole process, and its default is less than a long article.
    csv.field_size_limit(2**31 - 1)
    lines = _LINE.findall(text.replace("\0", "").rstrip("\x1a"), start)
    sheet, misquoted = Sheet(name), list[int]()
    for number, (fields, well_formed) in enumerate(_records(lines, delimiter), 1):
        if values := {column: field for column, field in enumerate(fields, 1) if field}:
            sheet.values[number] = values
        if not well_formed:
            misquoted.append(number)
    notes = []
    if misquoted:
        notes.append(f"Quotes do not pair up in {len(misquoted):,} of the rows, first in row {misquoted[0]}.")
    return Workbook([sheet], notes)


def _records(lines: list[str], delimiter: str) -> Iterator[tuple[list[str], bool]]:
    """Yield each record and whether it is well formed. A stray quote affects only its own line."""
    done = 0
    while done < len(lines):
        start, rest = done, map(lines.__getitem__, range(done, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for fields in reader:
                done = start + reader.line_num
                yield fields, True
        except csv.Error:
            yield _split_leniently(lines[done].rstrip("\n"), delimiter), lines[done].count('"') % 2 == 0
            done += 1


def _split_leniently(line: str, delimiter: str) -> list[str]:
    """Split a line, counting quotes only where they enclose a whole field."""
    mark = re.escape(delimiter)
    fields = re.findall(f'(?: *"((?:[^"]|"")*+)" *|([^{mark}]*)){mark}', line + delimiter)
    return [quoted.replace('""', '"') or bare for quoted, bare in fields]
