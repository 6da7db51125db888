"""Frozen copies of results, for a group or behind a link."""

import io
import json
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from open_deep_research.accounts.principal import ADMIN
from open_deep_research.core.result import FieldEvidence, Report, Table, Usage
from open_deep_research.core.revision import DiffLine, Revision, SectionChange
from open_deep_research.core.table import Column
from open_deep_research.exports.files import FORMATS
from open_deep_research.runs.published import PublishedCopy
from tests.support.dashboard import dashboard
from tests.support.members import Member, store_report
from tests.support.organisation import Organisation
from tests.support.scenes import PROJECT, odr


@pytest.fixture
def lab():
    with Organisation() as organisation, dashboard(model_id="openai/x", web=False) as url:
        people = {role: organisation.user(role, "lab", role) for role in ("owner", "researcher", "requester")}
        members = {role: Member(url, person) for role, person in people.items()}
        yield SimpleNamespace(organisation=organisation, nobody=Member(url), **members)


def text_in(response):
    if not response.content.startswith(b"PK"):
        return response.content.decode(errors="replace")
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        return "".join(archive.read(name).decode(errors="replace") for name in archive.namelist())


def test_a_link_gives_the_quotes_and_nothing_else_of_the_run(lab):
    docs = Path("board-papers").absolute()
    lab.organisation.group("lab", docs=[docs / "2026", "/srv/papers"])
    address = (docs / "2026/tower.txt").as_uri()
    removed = SectionChange(heading="", change="changed", lines=[DiffLine(change="removed", text="hidden-earlier")])
    run = store_report(
        lab.organisation,
        "lab",
        topic="hidden-instruction",
        url=address,
        text="It is 41 m tall. The hidden-rest of the file.",
        report=Report(
            title="Towers <script>",
            body=f"It is tall [1]. See {address} and {docs}/2026/plan.txt, https://example.org/srv/a.",
        ),
        status="partial",
        answer="Warning: hidden-warning",
        warnings=["hidden-warning"],
        error="hidden-error",
        usage=Usage(cost_usd=987.5),
        revision=Revision(of="hidden-run", version=2, topic="", earlier_title="", summary="", sections=[removed]),
    )
    link = lab.researcher.publish(run.id, "link")["link"]

    page = lab.nobody.get(link, headers={"Sec-Fetch-Site": "cross-site"})
    assert "It is 41 m tall." in page.text
    assert "cut short" in page.text
    assert "<script" not in page.text
    assert "noindex" in page.headers["X-Robots-Tag"]
    assert page.headers["Cache-Control"] == "no-store"
    assert f'href="{link.removeprefix("/p/")}/export?format=pdf"' in page.text
    files = {format: lab.nobody.get(f"{link}/export?format={format}") for format in FORMATS}
    assert {response.status_code for response in files.values()} == {200}
    shown = page.text + "".join(text_in(response) for format, response in files.items() if format != "pdf")
    source_id = run.load_result().citations[0].source_id
    assert "tower.txt" in shown
    assert "https://example.org/srv/a" in shown
    for private in ("hidden-", "board-papers", "copy.txt", "987.5", run.id, source_id, "researcher"):
        assert private not in shown


def test_a_table_is_published_with_its_cells(lab):
    table = Table(title="Lights", columns=[Column(name="Height", question="How tall?")])
    cells = {"data": [{"name": "North", "Height": 41}], "table": table, "report": None}
    run = store_report(
        lab.organisation, "lab", fields={"/0/Height": FieldEvidence(status="supported", citations=[1])}, **cells
    )
    published = lab.researcher.publish(run.id, "link")
    assert (published["kind"], published["title"]) == ("table", "Lights")
    assert "Excel" in lab.nobody.get(published["link"]).text
    assert "North,41" in lab.nobody.get(f"{published['link']}/export?format=csv").text


def test_a_publication_stays_as_it_was_when_the_run_changes(lab):
    run = store_report(lab.organisation, "lab")
    path = f"/api/publications/{lab.researcher.publish(run.id)['publication_id']}"
    before = lab.requester.json(path)
    run.clear_for_another_attempt()
    assert lab.requester.json(path) == before
    assert before["result"]["citations"][0]["quote"] == "It is 41 m tall."
    assert before["run_id"] is None
    assert lab.researcher.post("/api/publications", json={"run_id": run.id}).status_code == 409


def test_a_requester_lists_what_is_for_the_group_and_pages_skip_deleted_runs(lab, monkeypatch):
    monkeypatch.setattr("open_deep_research.accounts.publications._ROWS_AT_ONCE", 2)
    runs = [store_report(lab.organisation, "lab", topic=f"Topic {n}") for n in range(5)]
    for run in runs:
        lab.researcher.publish(run.id)
    by_link = lab.researcher.publish(runs[0].id, "link")
    runs[3].remove()
    first = lab.requester.json("/api/publications", limit=2)
    second = lab.requester.json("/api/publications", limit=2, before=first["next"])
    titles = [each["title"] for each in first["publications"] + second["publications"]]
    assert titles == ["Topic 4", "Topic 2", "Topic 1", "Topic 0"]
    assert second["next"] is None
    assert lab.requester.get(f"/api/publications/{by_link['publication_id']}").status_code == 404
    of_one_run = lab.researcher.json("/api/publications", run_id=runs[0].id)["publications"]
    assert [(each["audience"], each["link"]) for each in of_one_run] == [("link", None), ("group", None)]


def test_a_link_is_stored_only_as_a_hash_and_ends_when_it_is_withdrawn(lab):
    run = store_report(lab.organisation, "lab")
    published = lab.researcher.publish(run.id, "link")
    link, path = published["link"], f"/api/publications/{published['publication_id']}"
    secret = link.removeprefix("/p/")
    assert len(secret) >= 43
    assert not [file for file in Path().rglob("*") if file.is_file() and secret.encode() in file.read_bytes()]
    assert lab.nobody.get(link[:-1]).status_code == 404
    colleague = Member(lab.nobody.url, lab.organisation.user("colleague", "lab"))
    assert colleague.delete(path).status_code == 403
    assert lab.researcher.delete(path).status_code == 204
    assert "withdrawn" in lab.nobody.get(link).text
    assert [lab.nobody.get(each).status_code for each in (link, f"{link}/export")] == [404, 404]
    assert not list(run.path.glob("published/*"))
    entries = lab.organisation.accounts.audit.entries(ADMIN, lab.organisation.group("lab"))
    assert [entry.action for entry in entries if entry.target == run.id] == ["publication.revoke", "publication.add"]


def test_deleting_a_run_in_a_terminal_names_and_ends_its_publications(lab):
    run = store_report(lab.organisation, "default", topic="Quokka towers")
    link = Member(lab.nobody.url, lab.organisation.user("root", role="owner")).publish(run.id, "link")["link"]
    assert "1 publication, with any link to it" in odr("runs", "delete", run.id).stdout
    assert lab.nobody.get(link).status_code == 404
    assert not [file for file in Path().rglob("*") if file.is_file() and b"Quokka" in file.read_bytes()]


def test_removing_a_group_ends_its_links(lab):
    link = lab.researcher.publish(store_report(lab.organisation, "lab").id, "link")["link"]
    lab.organisation.accounts.groups.remove(ADMIN, lab.organisation.group("lab"))
    assert lab.nobody.get(link).status_code == 404


def test_a_copy_from_a_newer_release_is_refused(lab):
    run = store_report(lab.organisation, "lab")
    link = lab.researcher.publish(run.id, "link")["link"]
    [copy] = run.path.glob("published/*")
    heading, result = copy.read_text().splitlines()
    copy.write_text(f"{json.dumps(json.loads(heading) | {'format_version': 2})}\n{result}\n")
    assert "newer release" in lab.nobody.get(link).text


def test_a_copy_in_the_first_format_opens_whole():
    copy = PublishedCopy(PROJECT / "tests/formats/1-publication/towers.jsonl")
    stored = json.loads(copy.path.read_text().splitlines()[1])
    assert (copy.heading().title, copy.heading().kind) == ("Towers", "report")
    assert copy.load().report.body == stored["report"]["body"]
    assert [each.quote for each in copy.load().citations] == [each["quote"] for each in stored["citations"]]
