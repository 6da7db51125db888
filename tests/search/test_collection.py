import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import open_deep_research
from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import Settings
from open_deep_research.documents.converter import MarkdownConverter
from open_deep_research.search.collection import Collection

PACKAGE = Path(open_deep_research.__file__).parent


class CountingConverter(MarkdownConverter):
    def __init__(self):
        super().__init__()
        self.names = []

    def convert(self, path):
        self.names.append(path.name)
        return super().convert(path)


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "my docs"
    (root / "boats").mkdir(parents=True)
    (root / "boats" / "fähre #1.md").write_text("# Ferry\n\nThe ferry leaves at dawn.", encoding="utf-8")
    (root / "mill.html").write_text("<title>Old mill</title><p>The mill grinds barley.</p>")
    return root


def keyword(path, **options):
    return Collection(path, reranker=None, **options)


def found(collection, query):
    return [hit.document_id for hit in collection.search(query, hop=False)]


def start_python(code, *arguments, cwd=PACKAGE.parent):
    prelude = "import sys; from open_deep_research.search.collection import Collection\n"
    return subprocess.Popen(
        [sys.executable, "-c", prelude + code, *arguments], cwd=cwd, stdout=subprocess.PIPE, text=True
    )


def test_searches_a_folder_a_link_to_it_and_a_single_file(folder, tmp_path):
    (tmp_path / "link").symlink_to(folder)
    for path in (folder, tmp_path / "link", folder / "mill.html"):
        (hit,) = keyword(path).search("barley")
        assert (hit.document_id, hit.title) == ("mill.html", "Old mill")
        assert "The mill grinds barley." in hit.text


def test_opens_only_its_own_documents(folder, tmp_path):
    (tmp_path / "other.txt").write_text("Not in the collection.")
    collection = keyword(folder)
    (hit,) = collection.search("ferry")
    assert hit.document_id == "boats/fähre #1.md"
    assert hit.source.url == (folder / hit.document_id).as_uri()
    assert collection.open(hit.source.url) == collection.open(f"{hit.source.url}#ferry") == hit.source
    assert collection.open(f"file://{folder}/mill.html").title == "Old mill"
    for url in ((tmp_path / "other.txt").as_uri(), f"{folder.as_uri()}/../other.txt", "https://example.org", "\ud800"):
        assert collection.open(url) is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_records_are_kept_verbatim_and_bad_lines_are_named(tmp_path, encoding):
    text = "The café  serves *plum* cake.\r\nIt opens at nine."
    lines = [
        json.dumps({"id": "a/b #1", "title": "Menu", "text": text}, ensure_ascii=False),
        "{torn",
        "",
        '{"id": 0, "text": "Numbered \\ud800 record."}',
        '{"id": 0, "text": "A repeat."}',
        '{"id": "empty"}',
        '{"text": "Anonymous record."}',
    ]
    corpus = tmp_path / "corpus.jsonl"
    corpus.write_bytes("\r\n".join(lines).encode(encoding))
    for collection in (keyword(corpus), keyword(corpus)):
        (hit,) = collection.search("cafe")
        assert (hit.document_id, hit.title, hit.text) == ("a/b #1", "Menu", text)
        assert hit.source.url == f"{corpus.as_uri()}#a%2Fb%20%231"
        assert collection.open(hit.source.url) == hit.source
        assert collection.open(corpus.as_uri()) is None
        assert sorted(found(collection, "record")) == ["0", "line-7"]
        assert [line.partition(":")[0] for line in collection.skipped] == [f"corpus.jsonl, line {n}" for n in (2, 5, 6)]


def test_only_changed_files_are_read_again(folder):
    converter = CountingConverter()
    keyword(folder, converter=converter)
    converter.names.clear()
    collection = keyword(folder, converter=converter)
    assert converter.names == []

    (folder / "mill.html").write_text("<p>The mill grinds spelt now.</p>")
    (folder / "new.txt").write_text("A lighthouse.")
    collection.refresh()
    assert converter.names == ["mill.html", "new.txt"]
    assert [found(collection, word) for word in ("barley", "spelt", "lighthouse")] == [[], ["mill.html"], ["new.txt"]]

    (folder / "new.txt").unlink()
    assert found(keyword(folder, converter=converter), "lighthouse") == []


def test_hidden_files_outside_links_and_pipes_are_not_read(folder, tmp_path):
    (folder / ".git").mkdir()
    (tmp_path / "outside").mkdir()
    for file in (folder / ".env", folder / ".git" / "config.txt", tmp_path / "outside" / "note.txt"):
        file.write_text("password")
    (folder / "file.txt").symlink_to(tmp_path / "outside" / "note.txt")
    (folder / "folder").symlink_to(tmp_path / "outside")
    (folder / "env.txt").symlink_to(folder / ".env")
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe.txt")
    collection = keyword(folder)
    assert found(collection, "password") == []
    assert [line.partition(":")[0] for line in collection.skipped] == ["file.txt", "folder"]


def test_an_unreadable_file_is_named_and_the_rest_is_kept(folder):
    (folder / "torn.pdf").write_bytes(b"%PDF-1.7\n\x00\x01")
    collection = keyword(folder)
    assert len(collection.skipped) == 1 and collection.skipped[0].startswith("torn.pdf: ")
    assert found(collection, "barley") == ["mill.html"]


def test_a_cache_inside_the_folder_is_not_indexed(folder):
    assert keyword(folder, home=folder / "home").skipped == []


def test_set_up_mistakes(folder, tmp_path):
    (tmp_path / "empty").mkdir()
    for path in (tmp_path / "missing", ""):
        with pytest.raises(SetupError, match="No such file"):
            keyword(path)
    with pytest.raises(SetupError, match="no readable document"):
        keyword(tmp_path / "empty")
    with pytest.raises(SetupError, match="ODR_HOME"):
        keyword(folder, home=folder / "mill.html")


@pytest.mark.parametrize("damage", [lambda data: b"junk" * 999, lambda data: data[:9000], lambda data: b""])
def test_a_damaged_index_is_rebuilt_on_opening_and_in_use(folder, damage):
    collection = keyword(folder)
    (index,) = Settings().storage.cache.rglob("*.sqlite")
    index.write_bytes(damage(index.read_bytes()))
    assert found(collection, "barley") == ["mill.html"]
    index.write_bytes(damage(index.read_bytes()))
    assert found(keyword(folder), "barley") == ["mill.html"]


def test_a_change_to_the_cutter_replaces_the_index(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    corpus = tmp_path / "corpus.jsonl"
    corpus.write_text(json.dumps({"text": "The ferry leaves at dawn. " * 30}))
    count = "print(len(Collection(sys.argv[1], reranker=None).search('ferry')))"
    assert start_python(count, corpus, cwd=tmp_path).communicate()[0] == "1\n"
    with (tmp_path / PACKAGE.name / "retrieval" / "passages.py").open("a") as cutter:
        cutter.write("MAX_VISIBLE = 500\n")
    assert start_python(count, corpus, cwd=tmp_path).communicate()[0] == "2\n"
    assert len(list(Settings().storage.cache.rglob("*.sqlite"))) == 1


def test_processes_and_threads_share_one_index_without_torch(tmp_path):
    corpus = tmp_path / "corpus.jsonl"
    corpus.write_text("\n".join(json.dumps({"id": n, "text": f"Parcel {n} arrived."}) for n in range(2000)))
    code = "print(len(Collection(sys.argv[1], reranker=None).search('1234')), 'torch' in sys.modules)"
    children = [start_python(code, corpus) for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: found(keyword(corpus), "1234"), range(4))) == [["1234"]] * 4
    assert [child.communicate()[0] for child in children] == ["1 False\n"] * 2
