import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from open_deep_research.net.client import Response


@pytest.mark.parametrize(
    ("path", "disposition", "expected"),
    [
        ("/files/annual%20report.pdf?v=2#p3", "", "annual report.pdf"),
        ("/", "", "download"),
        ("/..%2F..%2Fnotes.txt", "", "notes.txt"),
        ("/get", 'attachment; filename="a; b.csv"', "a; b.csv"),
        ("/get", 'attachment; FILENAME="..\\..\\a.csv"', "a.csv"),
        ("/get", "attachment; filename*=UTF-8''%E6%9D%B1.pdf; filename=plain.pdf", "東.pdf"),
        ("/get", 'attachment; filename="cafÃ©.pdf"', "café.pdf"),
        ("/get", 'attachment; filename=".."', "get"),
        ("/get", "attachment; filename=NUL.txt", "_NUL.txt"),
        (f"/{'東' * 300}.tar.gz", "", f"{'東' * 47}.tar.gz"),
    ],
)
def test_filename(path, disposition, expected):
    assert Response(f"https://a.example{path}", 200, {"content-disposition": disposition}, b"").filename == expected


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from(["filename=", "filename*=", "filename*=utf-8''", "filename*=idna''", "filename*0="]), st.text())
def test_any_filename_is_a_plain_base_name(start, text):
    name = Response("https://a.example/", 200, {"Content-Disposition": f"attachment; {start}{text}"}, b"").filename
    assert 0 < len(name.encode()) <= 150
    assert name.isprintable() and name[0] not in ".-" and not set(name) & set("/\\:")


@pytest.mark.parametrize(
    ("value", "seconds"), [("3", 3), ("Wed, 21 Oct 2015 07:28:00 GMT", 0), ("soon", None), ("nan", None), ("", None)]
)
def test_retry_after(value, seconds):
    assert Response("https://a.example/", 429, {"Retry-After": value}, b"").retry_after == seconds
