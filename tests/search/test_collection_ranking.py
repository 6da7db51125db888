from open_deep_research.search.collection import Collection


def collection_of(folder, files, **options):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return Collection(folder, **{"reranker": None} | options)


def test_a_search_can_be_limited_to_some_documents(tmp_path):
    files = {f"{name}.md": f"The {name} ferry leaves at dawn." for name in ("north", "south", "west")}
    collection = collection_of(tmp_path / "docs", files)
    found = collection.search("north ferry", documents=["south.md", "west.md"])
    assert {passage.document_id for passage in found} == {"south.md", "west.md"}
    assert collection.search("ferry", documents=["east.md"]) == []
    assert collection.search("ferry", documents=[]) == []


def test_each_document_has_a_card(tmp_path):
    files = {"b.md": "# Ferry\n\n## Fares\n\nTwo pounds.\n\n## Times\n\nAt dawn.", "a.txt": "Barley."}
    plain, ferry = collection_of(tmp_path / "docs", files).documents()
    assert (plain.id, plain.url, plain.pages) == ("a.txt", (tmp_path / "docs" / "a.txt").as_uri(), 0)
    assert (ferry.title, ferry.outline) == ("Ferry", ("Fares", "Times"))
