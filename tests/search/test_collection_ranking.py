import json
import random
from dataclasses import replace
from itertools import product

import pytest

from open_deep_research.browser.reading import best_passages
from open_deep_research.cli.main import main
from open_deep_research.core.evidence import Document, Mark, Source
from open_deep_research.retrieval.hops import search_with_hop
from open_deep_research.retrieval.passages import cut
from open_deep_research.retrieval.ranking import rank
from open_deep_research.search.collection import Collection


def collection_of(folder, files, **options):
    folder.mkdir(parents=True)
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


def report(island, year):
    """A long report whose cover alone says whose it is. Its table of counts names neither the island nor the birds."""
    chatter = [
        f"The wardens of {island} walked path {n} in {year}, as they had in {year - 1}, and saw that all was well. " * 6
        for n in range(20)
    ]
    rows = "\n".join(f"|Ledge {n} of the northern cliffs, above the landing|{n + year}|" for n in range(40))
    pages = [
        f"{island} Bird Observatory\n\nReport for {year}",
        *chatter[:10],
        f"Census of Breeding Pairs\n\n|Colony|Nests|\n|-|-|\n{rows}\n|Gannet Rock|{year * 3}|",
        *chatter[10:],
    ]
    return paged(pages)


def paged(pages):
    text, marks = "", []
    for number, page in enumerate(pages, 1):
        marks.append(Mark(len(text), f"p. {number}"))
        text += f"[p. {number}]\n\n{page}\n\n"
    return Document(text, marks=tuple(marks))


class Shelf:
    """A converter that hands out made-up documents by file name."""

    def __init__(self, documents):
        self.documents = documents

    def convert(self, path):
        return self.documents[path.name]


def shelved(folder, documents, **options):
    return collection_of(folder / "docs", dict.fromkeys(documents, "x"), converter=Shelf(documents), **options)


REPORTS = {
    f"scan_{number:04}.pdf": report(island, year)
    for number, (island, year) in enumerate(product(["Skerry", "Holm", "Calf"], [2018, 2019]))
}
COUNT = "How many nests did Gannet Rock have in the FY2018 census of Holm? Please explain, and round your answer."


@pytest.mark.parametrize(("number", "island", "year"), [(0, "Skerry", 2018), (2, "Holm", 2018), (5, "Calf", 2019)])
@pytest.mark.parametrize("write", [str, str.lower])
def test_the_document_is_chosen_by_its_content_and_then_the_page(tmp_path, number, island, year, write):
    question = write(COUNT.replace("Holm", island).replace("2018", str(year)))
    best = shelved(tmp_path, REPORTS).search(question)[0]
    assert (best.document_id, best.locator) == (f"scan_{number:04}.pdf", "p. 12")
    assert f"|Gannet Rock|{year * 3}|" in best.text


def test_of_two_years_the_later_chooses_the_report(tmp_path):
    reports = {f"{year}.pdf": report("Holm", year) for year in (2017, 2018, 2019, 2020)}
    best = shelved(tmp_path, reports).search("How did the nests on Gannet Rock change from 2018 to 2019?")[0]
    assert best.document_id == "2019.pdf"


def test_a_comparison_finds_both_documents(tmp_path):
    reports = {f"{island} {year}.pdf": report(island, year) for island in ("Holm", "Calf") for year in (2017, 2019)}
    found = shelved(tmp_path, reports).search("Compare the Gannet Rock nests of Holm in 2019 and Calf in 2017", top=2)
    assert {passage.document_id[:4] for passage in found} == {"Holm", "Calf"}


def test_a_file_name_chooses_between_documents_that_read_alike(tmp_path):
    collection = shelved(tmp_path, dict.fromkeys(["NORTHEND_2020Q1.pdf", "SOUTHEND_2020Q1.pdf"], report("Holm", 2018)))
    for name in ("North", "South"):
        best = collection.search(f"Gannet Rock nests at {name} End")[0]
        assert best.document_id == f"{name.upper()}END_2020Q1.pdf"


def test_a_limit_holds_when_the_question_names_another_document(tmp_path):
    found = shelved(tmp_path, REPORTS).search(COUNT, documents=["scan_0005.pdf"])
    assert {passage.document_id for passage in found} == {"scan_0005.pdf"}


def test_a_reranker_cannot_put_another_document_first(tmp_path):
    class LikesTheWrongYear:
        def scores(self, query, texts):
            return [float("|6057|" in text) for text in texts]

    assert shelved(tmp_path, REPORTS, reranker=LikesTheWrongYear()).search(COUNT)[0].document_id == "scan_0002.pdf"


def test_a_short_note_among_long_documents_is_found(tmp_path):
    note = Document("The wardens' lost telescope is under the stairs.")
    found = shelved(tmp_path, REPORTS | {"note.txt": note}).search("Where is the Holm wardens' 2018 telescope?", top=2)
    assert "note.txt" in [passage.document_id for passage in found]


def test_a_removed_document_leaves_the_same_ranking_as_a_fresh_index(tmp_path):
    collection = shelved(tmp_path / "old", REPORTS)
    (tmp_path / "old" / "docs" / "scan_0002.pdf").unlink()
    collection.refresh()
    fresh = shelved(tmp_path / "new", {name: each for name, each in REPORTS.items() if name != "scan_0002.pdf"})
    old, new = ([(found.document_id, found.start) for found in each.search(COUNT)] for each in (collection, fresh))
    assert old == new


def test_an_empty_page_is_never_a_hit(tmp_path):
    minutes = replace(paged(["", "The council met in March."]), title="Council minutes")
    assert [passage.locator for passage in shelved(tmp_path, {"a.pdf": minutes}).search("council")] == ["p. 2"]


def read(pages, question):
    filler = [f"Clause {n} binds both parties for as long as the lease runs. " * 12 for n in range(20)]
    return best_passages(Source("lease.pdf", paged([*pages, *filler])), question, 10)


def test_the_rest_of_a_table_is_found_by_its_caption():
    rows = "\n".join(f"|Item {n} in the long list of things|{n}|" for n in range(40))
    tables = [f"{caption}\n\n|Thing|Pounds|\n|-|-|\n{rows}\n|Piano|90|" for caption in ("Repairs", "Removals")]
    for page, caption in (("p. 1", "repairs"), ("p. 2", "removals")):
        best = read(tables, f"piano {caption}")[0]
        assert (best.locator, "|Piano|90|" in best.text) == (page, True)


def test_a_page_that_the_best_passage_refers_to_is_found():
    pages = [
        "Keeping a dog costs what the Schedule of Sundry Charges says.",
        "Schedule of Sundry Charges\n\nPets: £40.",
    ]
    assert [passage.locator for passage in read(pages, "dog")] == ["p. 1", "p. 2"]


def test_instructions_count_for_less_than_the_question():
    pages = ["Disputes: explain briefly.", "Deposit: refund monthly."]
    assert read(pages, "Is there a deposit refund? Just explain briefly.")[0].locator == "p. 2"


def test_no_query_is_syntax_in_a_long_document(tmp_path):
    collection, chance = shelved(tmp_path, REPORTS), random.Random(0)
    pieces = ['"', "*", "(", " NEAR", " OR ", "body:", "^", "-", "\0", "\ud800", "_", "東", "ั", " ", "?", "É9x", "ﬁ"]
    for _ in range(40):
        noise = "".join(chance.choices(pieces, k=chance.randrange(8)))
        collection.search(noise)
        assert "p. 12" in [passage.locator for passage in collection.search(f"{noise} gannet {noise}")]


def test_a_run_of_the_first_release_reads_by_plain_bm25():
    source, question = Source("report.pdf", report("Holm", 2018)), "census of Holm"
    assert best_passages(source, question, 10, is_legacy=True) == rank(question, cut(source))[:10]
    assert best_passages(source, question, 10) != rank(question, cut(source))[:10]


def test_no_hop_is_made_from_the_pages_of_a_long_document():
    passages, queries = cut(Source("report.pdf", report("Holm", 2018))), []

    def gather(query):
        queries.append(query)
        return rank(query, passages)

    assert search_with_hop(COUNT, gather, 5, from_pages=False) == rank(COUNT, passages)[:5]
    assert queries == [COUNT]


def test_a_second_collection_does_not_undo_the_choice_of_document(tmp_path, capsys):
    files = {f"{year}.md": report("Skerry", year).text_content for year in (2018, 2019, 2020)}
    collection_of(tmp_path / "reports", files)
    collection_of(tmp_path / "other", {"ferry.md": "The ferry passes some nests."})

    def hits(*folders):
        docs = [flag for folder in folders for flag in ("--docs", str(tmp_path / folder))]
        assert main(["search", "Skerry 2019 Gannet Rock nests", "--json", *docs]) == 0
        return [hit for hit in json.loads(capsys.readouterr().out) if "/reports/" in hit["url"]]

    alone, together = hits("reports"), hits("reports", "other")
    assert together[:5] == alone[:5]
