import json

from open_deep_research.search.base import Hit
from tests.support.scenes import FACT, PROJECT, filler, odr, page
from tests.support.search_fakes import FakeSerper
from tests.support.site import Response


def test_read_prints_a_page_whose_address_the_user_chose(site):
    done = odr("read", site.add("/a", page(FACT)))
    assert (done.returncode, done.stdout) == (0, f"# Lighthouses\n\n{FACT}\n")


def test_read_still_checks_where_that_address_redirects(site):
    inner = site.add("/inner", page(FACT)).replace("127.0.0.1", "localhost")
    done = odr("read", site.add("/a", Response(status=302, headers={"Location": inner})))
    assert (done.returncode, done.stdout) == (1, "")
    assert "--allow-host" in done.stderr


def test_read_for_a_question_or_a_text_shows_only_the_place(tmp_path):
    (file := tmp_path / "long #1.html").write_text(page(*filler(200), FACT, *filler(200, "quay")))
    for flags in (["--question", "How tall is the lighthouse?"], ["--find", "41 METRES"]):
        shown = odr("read", file, *flags).stdout
        assert FACT in shown
        assert len(shown) <= 4500
    assert odr("read", file, "--find", "zebra").returncode == 1


def test_search_lists_web_hits_as_json(site, monkeypatch):
    FakeSerper(site, [Hit("https://a.example/voles", "Voles", "Small.")]).install(monkeypatch)
    [hit] = json.loads(odr("search", "voles", "--json").stdout)
    assert (hit["url"], hit["title"], hit["snippet"]) == ("https://a.example/voles", "Voles", "Small.")


def test_search_looks_in_documents():
    assert "1. Skerrow Seabird Survey" in odr("search", "puffins", "--docs", PROJECT / "data/sample").stdout


def test_a_folder_with_nothing_to_the_point_does_not_crowd_out_another(tmp_path):
    for number in range(6):
        (tmp_path / f"{number}.md").write_text(f"Who designed chair number {number}? A joiner did.")
    query = "Who designed the Marrow Point lighthouse?"
    hits = json.loads(odr("search", query, "--docs", tmp_path, "--docs", PROJECT / "data/sample", "--json").stdout)
    assert hits[0]["url"].endswith("lighthouse.html")


def test_read_takes_a_file_with_an_anchor():
    assert "41 metres" in odr("read", f"{PROJECT}/data/sample/lighthouse.html#top").stdout
