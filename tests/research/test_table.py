"""Tables, with a scripted model: this shows the machinery, not accuracy."""

import json
import subprocess
import threading
from collections import Counter
from pathlib import Path

import openpyxl
import pytest

from open_deep_research import Hit, SetupError, make_table, replay, resume
from open_deep_research.cli.main import main
from open_deep_research.research.strategies.table.names import names_from
from tests.support import tables
from tests.support.model_server import call, error
from tests.support.scenes import odr_command, page
from tests.support.search_fakes import FakeSearxng
from tests.support.tables import COLUMNS, form, names, row_of, subject_of

TOPIC = "lighthouses"


@pytest.fixture
def options(server, tmp_path):
    tables.script_table(server)
    return server.settings(docs=tables.write_register(tmp_path / "register", 12), columns=COLUMNS)


def right(count):
    return [row_of(*each) for each in enumerate(names(count))]


def reads(server):
    return Counter(map(subject_of, server.seen_by("form")))


def changed(**cells):
    return lambda prompt: json.dumps(
        form(prompt) | {name: form(prompt).get(name, {}) | cell for name, cell in cells.items()}
    )


def test_each_cell_is_typed_cited_and_audited_in_two_calls_a_row(server, options):
    events = []
    result = make_table(TOPIC, rows=names(3), on_event=events.append, **options)
    assert result.status == "answered"
    assert result.data == right(3)
    assert result.usage.model_calls == 1 + 2 * 3
    assert {each.status for each in result.fields.values()} == {"supported"}
    [number] = result.fields["/2/Height"].citations
    assert "100 feet" in result.citations[number - 1].quote
    assert f"| 30.48 [{number}] |" in result.answer
    assert {each.index: each.data for each in events if each.type == "row_ended"} == dict(enumerate(right(3)))
    assert replay(result.run_id).data == result.data


def test_a_guess_is_withdrawn_and_a_misreading_is_marked(server, options):
    verdicts = "1: contradicted | it says 1700\n2: supported\n3: contradicted | that is no keeper\n4: supported"
    guesses = changed(
        Built={"value": 1650}, Keeper={"value": "white"}, Lamp={"value": "violet", "labels": ["aaaaaaa"], "quote": ""}
    )
    server.script(form=guesses, check=verdicts)
    result = make_table(TOPIC, rows=names(1), **options)
    assert result.data == [right(1)[0] | {"Built": None, "Keeper": "white", "Lamp": None}]
    assert [result.fields[f"/0/{each}"].status for each in ("Built", "Keeper", "Lamp")] == [
        "unknown",
        "disputed",
        "unknown",
    ]
    assert "1650" in result.fields["/0/Built"].reason


def test_an_open_cell_gets_another_search_and_then_a_researcher(server, options):
    open_cell = changed(Lamp={"value": None, "search": "zzzz"})
    server.script(
        form=[open_cell, lambda prompt: json.dumps(form(prompt))],
        researcher=[
            call("web_search", query=names(1)[0]),
            lambda prompt: call("final_answer", answer=f"White {prompt.label(f'The {names(1)[0]}')}."),
        ],
    )
    assert make_table(TOPIC, rows=names(1), **options).data == right(1)
    assert '"Built"' not in server.seen_by("form")[-1].task


def test_a_pilot_estimates_the_whole_and_is_not_paid_again(server, options):
    pilot = make_table(TOPIC, rows=names(6), pilot=2, price=(1, 1), **options)
    assert (pilot.status, pilot.data) == ("partial", right(2))
    whole = resume(pilot.run_id)
    assert (whole.status, whole.data, whole.table.estimate) == ("answered", right(6), None)
    assert reads(server) == dict.fromkeys(names(6), 1)
    assert pilot.table.estimate.usage.model_calls == whole.usage.model_calls
    assert pilot.table.estimate.usage.cost_usd == pytest.approx(whole.usage.cost_usd, rel=0.15)
    assert replay(pilot.run_id).data == right(6)


def test_a_failed_row_costs_no_other_and_alone_is_tried_again(server, options):
    server.before = lambda prompt: prompt.role == "form" and subject_of(prompt) == names(1)[0] and error(400, "No")
    first = make_table(TOPIC, rows=names(4), **options)
    assert (first.status, first.data[1:], first.data[0]["Built"]) == ("partial", right(4)[1:], None)
    server.before, paid = lambda prompt: None, server.replies
    assert resume(first.run_id).data == right(4)
    assert server.replies == paid + 2


def test_an_outage_stops_the_table_early(server, options):
    server.before = lambda prompt: prompt.role == "form" and error(400, "No")
    failed = make_table(TOPIC, rows=names(12), researchers=1, **options)
    assert (failed.status, len(reads(server))) == ("failed", 5)
    server.before = lambda prompt: None
    assert resume(failed.run_id).data == right(12)


def test_a_limit_leaves_whole_rows_and_a_higher_one_does_the_rest(server, options):
    first = make_table(TOPIC, rows=names(8), max_tokens=6000, researchers=1, **options)
    assert (first.status, first.stopped_by, first.data[:2]) == ("partial", "limit", right(2))
    assert first.usage.tokens <= 6000
    assert "limit" in first.fields["/7/Built"].reason
    whole = resume(first.run_id, max_tokens=100_000)
    assert (whole.status, whole.data) == ("answered", right(8))
    assert reads(server)[names(1)[0]] == 1


def test_killed_midway_no_finished_row_is_paid_again(server, options):
    reached, killed = threading.Event(), threading.Event()

    def hang_at_the_fourth_row(prompt):
        if prompt.role == "form" and subject_of(prompt) == names(4)[3]:
            reached.set()
            killed.wait(60)

    server.before = hang_at_the_fourth_row
    flags = [*(f"--row={name}" for name in names(6)), *(f"--column={column}" for column in COLUMNS)]
    command = odr_command("table", TOPIC, *flags, "--docs", options["docs"], "--concurrency", 1, *server.flags())
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        assert reached.wait(100)
        process.kill()
    killed.set()
    [folder] = Path.cwd().glob("output/runs/*")
    assert resume(folder).data == right(6)
    assert reads(server) == dict.fromkeys(names(6), 1) | {names(4)[3]: 2}


@pytest.mark.parametrize("how", [{"effort": "standard"}, {"effort": "quick", "guided": "on", "rerank": False}])
def test_rows_are_found_merged_and_cited(server, options, how):
    first, second = names(2)

    def listing(prompt):
        rows = [{"name": first, "also": [f"{first} Light"]}, f"the {first.upper()}", f"{first} Light", "Atlantis"]
        return json.dumps({"rows": [*rows, {"name": second}], "is_complete": True})

    (options["docs"] / "list.md").write_text(f"# Lighthouses\n\nThe lighthouses are {first} and {second}.")
    server.script(rows=listing)
    result = make_table(TOPIC, **how, **options)
    assert result.data == right(2)
    assert first in result.citations[result.fields["/0/name"].citations[0] - 1].quote
    assert "found 2 rows" in result.table.completeness
    assert "left out 1 name" in result.table.completeness


def test_rows_share_a_fetched_page(server, site, options, monkeypatch):
    url = site.add("/all", page(*(tables.text_of(*each) for each in enumerate(names(1))), "Another is unlit."))
    FakeSearxng(site, hits=[Hit(url=url, title="Lighthouses", snippet="")]).install(monkeypatch)
    result = make_table(TOPIC, rows=[names(1)[0], "Another", "Third"], **options | {"docs": None})
    assert result.data[0] == right(1)[0]
    assert result.fields["/1/Built"].reason == "The register does not say."
    assert [request.path for request in site.requests].count("/all") == 1


def test_a_guided_model_reads_one_cell_a_call_and_the_columns_settle_afterwards(server, options):
    result = make_table(TOPIC, rows=names(3), guided="on", rerank=False, **options)
    assert [row["Height"] for row in result.data] == [20, 21, 30.48]
    assert [(each.kind, each.unit) for each in result.table.columns] == [
        ("number", ""),
        ("number", "metres"),
        ("text", ""),
        ("text", ""),
        ("date", ""),
    ]
    assert {len(prompt.schema["properties"]) for prompt in server.seen_by("form")} == {1}


def test_with_no_key_the_embedded_reader_fills_the_cells(tmp_path):
    docs = tables.write_register(tmp_path / "register", 4)
    result = make_table(TOPIC, rows=[names(1)[0], "Atlantis"], columns=COLUMNS[:2], docs=docs, rerank=False)
    assert [(row["Built"], row["Height"]) for row in result.data] == [(1700, 20), (None, None)]
    assert "20 metres" in result.citations[result.fields["/0/Height"].citations[0] - 1].quote


def test_the_command_takes_a_file_of_rows(server, options, tmp_path, capsys):
    (rows := tmp_path / "rows.csv").write_text(f"id;Lighthouse\n1;{names(1)[0]}\n")
    flags = ["--rows", str(rows), "--row", names(2)[1], "--column", "Height [number, ft]: How tall is it?", "--json"]
    assert main(["table", TOPIC, *flags, "--docs", str(options["docs"]), *server.flags()]) == 0
    assert [row["Height"] for row in json.loads(capsys.readouterr().out)["data"]] == [65.62, 68.9]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rows": ["a"]}, "needs a column"),
        ({"rows": ["a"], "columns": ["A", "a: Again?"]}, "two columns"),
        ({"rows": ["a"], "columns": ["Name"]}, "something else"),
        ({"rows": [], "columns": ["A"]}, "No row has a name"),
        ({"rows": "missing.csv", "columns": ["A"]}, "Cannot read the rows"),
    ],
)
def test_a_wrong_request_is_refused(arguments, message):
    with pytest.raises(SetupError, match=message):
        make_table(TOPIC, **arguments)


@pytest.mark.parametrize(
    "text",
    [
        "```csv\nname\nSkarv\nSt. Abbs, North\n```\n",
        "name\nSkarv\nSt. Abbs, North\n",
        "Skarv\nSt. Abbs, North\nskarv",
        "Lighthouses\r\nSkarv\r\n\r\nSt. Abbs, North\r\n",
        'Our list\n\nid,Lighthouse,Built\n1,Skarv,1871\n2,"St. Abbs, North",1902\nTotal,,2\n',
        "Built;Name\n1871;Skarv\n1902; St. Abbs,\xa0North\n",
        '```csv\nname,built\nSkarv,1871\n"St. Abbs, North",1902\n```\n',
        "No.\tTower\n1\tSkarv\n2\tSt. Abbs, North\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_of_rows_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    (path := tmp_path / "rows.csv").write_bytes(text.encode(encoding))
    assert names_from(TOPIC, path).names == ["Skarv", "St. Abbs, North"]


def test_namesakes_in_a_workbook_stay_apart(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Towns")
    for row in [("Name", "State"), ("Springfield", "Ohio"), ("Springfield", "Illinois"), ("Salem", "Oregon")]:
        sheet.append(row)
    book.save(path := tmp_path / "rows.xlsx")
    assert names_from("towns", path).names == ["Springfield (Ohio)", "Springfield (Illinois)", "Salem"]


def test_a_list_of_rows_with_nulls_and_other_spellings_is_read_at_once(server, options):
    def listing(prompt):
        first, second = ({"name": name} | tables.cell(prompt, name, "built") for name in names(2))
        rows = [first | {"also": None}, {"name": second["name"], "label": None, "also": names(1)[0][:3]}]
        return json.dumps({"rows": rows, "is_complete": True, "remark": None, "searches": None})

    server.script(rows=listing)
    result = make_table(f"{' and '.join(names(2))} lighthouse", effort="quick", **options)
    assert (result.data, len(server.seen_by("rows"))) == (right(2), 1)
    assert [result.citations[result.fields[f"/{n}/name"].citations[0] - 1].attributed for n in (0, 1)] == [False, True]


def test_the_second_reading_is_told_how_to_send_for_a_researcher(server, options, tmp_path):
    (tmp_path / "register/log.md").write_text(
        f"{names(1)[0]}\n\n" + "Fog all day. " * 300 + "\n\n# Paint\n\nOchre wash."
    )

    def reading(prompt):
        search = {"search": "ochre wash"} if len(server.seen_by("form")) == 1 or "a researcher" in prompt.task else {}
        return json.dumps(form(prompt) | {"Lamp": {"value": None} | search})

    server.script(form=reading, researcher=call("final_answer", answer="Nothing."))
    make_table(TOPIC, rows=names(1), **options)
    assert (len(server.seen_by("form")), len(server.seen_by("researcher")) > 0) == (2, True)
