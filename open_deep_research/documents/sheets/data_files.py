"""Read Parquet, Arrow, ORC and SQLite files as sheets whose first row names the columns."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

from open_deep_research.core.errors import DocumentError
from open_deep_research.core.evidence import Document
from open_deep_research.documents.limits import Allowance
from open_deep_research.documents.payload import Payload
from open_deep_research.documents.sheets.model import Sheet, Workbook
from open_deep_research.documents.sheets.numbers import plain
from open_deep_research.documents.sheets.writer import write

MAX_TABLE_CELLS = 2_000_000
_BATCH_ROWS = 256


def read_columnar(payload: Payload) -> Document:
    import pyarrow

    notes: list[str] = []
    try:
        names, batches = _batches(payload.data, payload.allowance)
        rows = (row for batch in batches for row in _rows(batch, payload.allowance))
        sheet = _sheet("", names, rows, notes)
    except (pyarrow.ArrowException, OSError) as error:
        raise DocumentError(f"it is a truncated, damaged or encrypted data file ({str(error)[:200]})") from error
    return write(Workbook([sheet], notes))


def _batches(data: bytes, allowance: Allowance) -> tuple[list[str], Iterable[Any]]:
    from pyarrow import BufferReader, feather, ipc, parquet

    source = BufferReader(data)
    if data.startswith(b"PAR"):
        file = parquet.ParquetFile(source)
        groups = (file.metadata.row_group(index) for index in range(file.num_row_groups))
        allowance.check(
            max((g.column(i).total_uncompressed_size for g in groups for i in range(g.num_columns)), default=0)
        )
        return file.schema_arrow.names, file.iter_batches(_BATCH_ROWS, use_threads=False)
    if data.startswith(b"ORC"):
        from pyarrow import orc

        file = orc.ORCFile(source)
        return file.schema.names, map(file.read_stripe, range(file.nstripes))
    if data.startswith(b"ARROW1"):
        file = ipc.open_file(source)
        return file.schema.names, map(file.get_batch, range(file.num_record_batches))
    if data.startswith(b"FEA1"):
        table = feather.read_table(source)
        return table.schema.names, table.to_batches()
    stream = ipc.open_stream(source)
    return stream.schema.names, stream


def _rows(batch: Any, allowance: Allowance) -> Iterator[list[str]]:
    for start in range(0, batch.num_rows, _BATCH_ROWS):
        for row in zip(*map(_values, batch.slice(start, _BATCH_ROWS).columns), strict=True):
            yield _texts(row, allowance)


def _values(column: Any) -> list[object]:
    # As a Python float, the 32-bit 0.1 would gain nine digits that were never stored.
    if str(column.type) == "float":
        column = column.cast("string")
    return list(column.to_pylist())


def read_sqlite(payload: Payload) -> Document:
    data, notes, sheets = bytearray(payload.data), list[str](), []
    if data[18:20] == b"\2\2":  # A database in memory cannot have a write-ahead log.
        data[18:20] = b"\1\1"
        notes.append("Any changes that are still in the database's -wal file were not read.")
    with closing(sqlite3.connect(":memory:")) as database:
        database.text_factory = lambda text: text.decode(errors="replace")
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(payload.allowance.file_bytes, 2**31 - 1))
        try:
            database.deserialize(data)
            database.execute("PRAGMA trusted_schema = OFF")
            query = (
                "SELECT name, rootpage FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
            )
            tables = database.execute(query).fetchall()
        except sqlite3.Error as error:
            raise DocumentError(f"it is a truncated or damaged SQLite database ({error})") from error
        for name, is_stored in tables:
            if not is_stored:  # Reading it would run the file's own query, which need not end.
                notes.append(f"The view or virtual table {name} was not read.")
                continue
            try:
                cursor = database.execute('SELECT * FROM "{}"'.format(name.replace('"', '""')))
                rows = (_texts(row, payload.allowance) for row in cursor)
                sheets.append(_sheet(name, [column[0] for column in cursor.description], rows, notes))
            except sqlite3.Error as error:
                notes.append(f"The table {name} was not read: {error}.")
    return write(Workbook(sheets, notes))


def _sheet(name: str, columns: Sequence[str], rows: Iterable[list[str]], notes: list[str]) -> Sheet:
    sheet, most = Sheet(name), MAX_TABLE_CELLS // max(len(columns), 1)
    for column, heading in enumerate(columns, 1):
        sheet.put((1, column), heading)
    for count, row in enumerate(rows, 1):
        if count > most:
            sheet.facts.append(f"Only the first {most:,} records were read: the limit is {MAX_TABLE_CELLS:,} cells.")
            notes.append(f"{name}: {sheet.facts[-1]}" if name else sheet.facts[-1])
            break
        if values := {column: text for column, text in enumerate(row, 1) if text}:
            sheet.values[count + 1] = values
    return sheet


def _texts(row: Iterable[object], allowance: Allowance) -> list[str]:
    texts = list(map(_text, row))
    allowance.spend_in_all(sum(map(len, texts)))
    return texts


def _text(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case float():
            return plain(value)
        case bytes():
            # Some writers store text without marking it as such.
            text = value.decode(errors="replace")
            return text if text.isprintable() and "\ufffd" not in text else f"[{len(value):,} bytes; not read]"
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=_text)
    return str(value)
