import io
import sqlite3
from contextlib import closing
from datetime import date

import pillow_heif
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import feather, ipc, orc, parquet

from open_deep_research import DocumentError, MarkdownConverter
from open_deep_research.documents.backends import MediaBackends
from open_deep_research.documents.sheets import data_files

TABLE = pa.table(
    {
        "port": ["Marrow", None],
        "depth": pa.array([0.1, 2], pa.float32()),
        "day": [date(2024, 3, 9), None],
        "berths": [[1, 2], []],
    }
)


def write_stream(table, file):
    with ipc.new_stream(file, table.schema) as writer:
        writer.write(table)


def saved(write):
    write(TABLE, file := pa.BufferOutputStream())
    return file.getvalue().to_pybytes()


@pytest.mark.parametrize("write", [parquet.write_table, feather.write_feather, orc.write_table, write_stream])
def test_a_columnar_file_is_a_sheet(write):
    text = MarkdownConverter().convert_bytes(saved(write)).text_content
    assert text.endswith("|1|port|depth|day|berths|\n|2|Marrow|0.1|2024-03-09|[1, 2]|\n|3||2||[]|")


def test_a_truncated_file_is_refused():
    with pytest.raises(DocumentError, match="truncated"):
        MarkdownConverter().convert_bytes(saved(parquet.write_table)[:200])


def test_a_long_table_says_where_it_was_cut(monkeypatch):
    monkeypatch.setattr(data_files, "MAX_TABLE_CELLS", 4)
    document = MarkdownConverter().convert_bytes(saved(parquet.write_table))
    assert "|3|" not in document.text_content
    assert document.notes[0].startswith("Only the first 1 ")


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_each_table_of_a_database_is_a_sheet(tmp_path, journal):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.executescript(
            f"""PRAGMA journal_mode = {journal};
            CREATE TABLE "odd "" name" (port, ships, photo);
            INSERT INTO "odd "" name" VALUES ('Marrow', 412, x'00ff');
            CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n;"""
        )
    document = MarkdownConverter().convert(tmp_path / "a.db")
    assert document.text_content.startswith('## odd " name')
    assert "|2|Marrow|412|[2 bytes; not read]|" in document.text_content
    assert "endless was not read" in document.notes[-1]


def test_a_heic_picture_reaches_ocr():
    pillow_heif.from_pillow(Image.new("RGB", (96, 64), "red")).save(file := io.BytesIO())
    senses = MediaBackends(ocr=lambda picture: "red" if picture.getpixel((9, 9))[0] > 200 else "dark")
    text = MarkdownConverter(senses=senses).convert_bytes(file.getvalue()).text_content
    assert text == "HEIF image, 96 × 64 pixels\n\nred"
