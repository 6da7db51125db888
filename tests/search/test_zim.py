import sys

import pytest

from open_deep_research import Collection, SimpleTextBrowser
from open_deep_research.core.errors import SetupError

ARTICLES = {
    "Field_vole": '<p>Field voles eat grass. Their enemy is the <a href="Birds/Owl%3F_(%C3%A9)">owl</a>.</p>',
    "Birds/Owl?_(é)": '<p>The barn owl weighs 330 grams. It hunts <a href="../Mouse">mice</a>.</p>',
}


def write_zim(path, indexed=True):
    writer = pytest.importorskip("libzim.writer")

    class Article(writer.Item):
        def __init__(self, name):
            super().__init__()
            self.name = name

        def get_path(self):
            return self.name

        def get_title(self):
            return self.name.replace("_", " ")

        def get_mimetype(self):
            return "text/html"

        def get_contentprovider(self):
            return writer.StringProvider(f"<html><body>{ARTICLES[self.name]}</body></html>")

        def get_hints(self):
            return {writer.Hint.FRONT_ARTICLE: True}

    with writer.Creator(path).config_indexing(indexed, "eng") as creator:
        for name in ARTICLES:
            creator.add_item(Article(name))
        creator.add_redirection("Mouse", "Mouse", "Field_vole", {})
        creator.set_mainpath("Field_vole")
    return path


@pytest.fixture(scope="module")
def zim(tmp_path_factory):
    return write_zim(tmp_path_factory.mktemp("kiwix") / "my animals.zim")


def test_a_question_finds_an_article_that_lacks_some_of_its_words(zim):
    collection = Collection(zim, reranker=None)
    best = collection.search("How heavy is a barn owl in grams, typically?")[0]
    assert best.document_id == "Birds/Owl?_(é)" and "330 grams" in best.text
    assert collection.search("zebra") == collection.search('"(') == []
    assert collection.open(zim.as_uri()).title == "Field vole"
    assert collection.open(zim.as_uri() + "2/Mouse") is None


def test_articles_open_and_their_links_and_redirects_lead_on(zim):
    browser = SimpleTextBrowser(docs=zim)
    assert f"<{zim.as_uri()}/Field_vole>" in browser.search("what do voles eat")
    page = browser.visit_page(f"{zim.as_uri()}/Field_vole")
    assert "330 grams" in browser.visit_page(page.split("[owl](")[1].split(").")[0])
    assert "eat grass" in browser.visit_page("../Mouse")
    assert "has no article 'Zebra'" in browser.visit_page("./Zebra")


def test_without_a_full_text_index_titles_are_searched(tmp_path):
    collection = Collection(write_zim(tmp_path / "plain.zim", indexed=False), reranker=None)
    assert collection.search("what does a vole eat")[0].document_id == "Field_vole"


def test_a_cut_file_and_a_missing_extra_are_named(zim, tmp_path, monkeypatch):
    (cut := tmp_path / "cut.zim").write_bytes(zim.read_bytes()[:500])
    with pytest.raises(SetupError, match="downloaded whole"):
        Collection(cut, reranker=None)
    monkeypatch.setitem(sys.modules, "libzim.reader", None)
    with pytest.raises(SetupError, match='"zim" extra'):
        Collection(zim, reranker=None)
