import subprocess
import sys
from pathlib import Path

import pytest

from open_deep_research import Library, ResearchError, Settings
from open_deep_research.core import pretrained
from tests.support.site import Response


def hosted(site, model):
    """Model `a` and model `b` point opposite ways, so a mix of their vectors finds the wrong note."""

    def reply(request):
        asked = request.json()
        sign = 1 if asked["model"] == "a" else -1
        vectors = ([sign * (1 if "ferry" in text or "boat" in text else -1), 0.1] for text in asked["input"])
        data = [{"object": "embedding", "index": n, "embedding": vector} for n, vector in enumerate(vectors)]
        return {"object": "list", "data": data, "model": model, "usage": {"prompt_tokens": 1, "total_tokens": 1}}

    site.pages["/v1/embeddings"] = reply
    return Library(settings=Settings(embedding_model=f"openai/{model}", embedding_api_base=site.url + "/v1"))


def test_hosted_models_never_mix_and_a_failure_falls_back(site):
    library = hosted(site, "a")
    assert library.search("boat") == []
    ferry, _ = library.add("the ferry"), library.add("the train")
    assert site.requests == []
    for model in "aba":
        found = hosted(site, model).search("boat")
        assert ([card.id for card in found], found.method) == ([ferry.id], "hybrid")
    assert sum(len(request.json()["input"]) for request in site.requests) == 3 + 2 + 2
    assert library.search("boat", kind="plan") == []
    site.pages["/v1/embeddings"] = Response({"error": {"message": "no"}}, 401)
    found = library.search("ferry")
    assert (found[0].id, found.method) == (ferry.id, "keywords") and "was refused" in found.warnings[0]


def test_a_search_does_not_wait_for_a_backlog(site, monkeypatch):
    monkeypatch.setattr("open_deep_research.library.store._EMBED_SECONDS", 0)
    library = hosted(site, "a")
    ferry = library.add("the ferry")
    found = library.search("ferry")
    assert found[0].id == ferry.id and "odr library reindex" in found.warnings[0]
    assert library.reindex().embedded == 1 and library.search("boat").warnings == []


def test_saving_loads_no_model():
    script = """
import sys
from open_deep_research import Library
library = Library()
library.search("empty"), library.reindex(), library.related(library.add("a").id), library.stats()
assert not {"torch", "litellm", "transformers"} & sys.modules.keys()
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.skipif(not pretrained.is_installed(), reason="needs the local extra")
def test_real_embeddings_beat_keywords_and_survive_a_rebuild():
    lines = Path(__file__).with_name("paraphrases.tsv").read_text("utf-8").splitlines()[1:13]
    library = Library()
    wanted = {line.split("\t")[1]: library.add(line.split("\t")[0]).id for line in lines}

    def right(**options):
        return sum(
            [card.id for card in library.search(query, 1, **options)] == [note] for query, note in wanted.items()
        )

    assert right() >= right(keywords_only=True) + 5
    before = library.search("animals and food")
    (library.folder / "index.sqlite").unlink()
    assert before and library.search("animals and food") == before


def test_a_narrow_filter_finds_a_note_behind_hundreds_of_nearer_ones():
    class Plane:
        name = "plane"

        def embed(self, texts):
            return [[1, 1 if "far" in text else 0] for text in texts]

    library = Library(embedder=Plane())
    far = library.add("far", topics=["rare"])
    for number in range(420):
        (library.folder / "notes" / f"{number}.md").write_text("near")
    library.reindex()
    assert [card.id for card in library.search("query", topic="rare")] == [far.id]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda library, note: library.notes(run=[Path("output/runs/a")]), "run cannot be"),
        (lambda library, note: library.notes(topic=7), "topic cannot be"),
        (lambda library, note: library.related(note.id, top=0.01), "left as it was"),
    ],
)
def test_a_callers_mistake_does_not_cost_the_embeddings(site, mistake, message):
    library = hosted(site, "a")
    note = library.add("the ferry")
    assert library.reindex().embedded == 1
    with pytest.raises(ResearchError, match=message):
        mistake(library, note)
    assert library.reindex().embedded == 0
