import json
import shutil
from pathlib import Path

import networkx as nx
import pytest

import open_deep_research as odr
from open_deep_research.cli.main import main
from tests.support.model_server import code
from tests.support.scenes import script_code

FOUNDED, JOINED = "Ada Voss founded Tern Labs.", "Ivo Renn joined Tern Labs."


@pytest.fixture(autouse=True)
def no_embeddings(monkeypatch):
    monkeypatch.setenv("ODR_EMBEDDING_MODEL", "none")


def save(text, url="https://example.org/tern", **fields):
    source = {"url": url, "quote": text, "retrieved_at": "2020-01-02T00:00:00+00:00"}
    return odr.Library().add(text, **{"kind": "finding", "confidence": "checked", "sources": [source]} | fields)


def relations(capsys, *flags):
    assert main(["library", "graph", "--json", *flags]) == 0
    return {edge["relation"] for edge in json.loads(capsys.readouterr().out)["edges"]}


def test_the_manager_cites_a_path_and_the_run_needs_the_library_no_more(server, capsys):
    save(FOUNDED), save(JOINED)
    save("Tern Labs hired Unchecked Person.", confidence="unverified")
    save("Tern Labs hired Stale Person.", volatility="fast", checked_at="2020-01-02")
    save("Tern Labs hired Denied Person.", "https://gossip.example/a")
    save("Tern Labs hired Private Person.", "file:///elsewhere/staff.txt")
    server.script(
        manager=[
            code("print(knowledge_graph('Voss', 'Ivo Renn'), knowledge_graph('Tern Labs'))"),
            code("final_answer('Tern Labs')"),
        ],
        writer=lambda prompt: f"{FOUNDED[:-1]} {prompt.label(FOUNDED)}.\nFINAL ANSWER: Tern Labs",
    )
    result = odr.ask("What joins them?", library=True, deny="gossip.example", **server.settings())
    shown = server.seen_by("manager")[1].last
    assert "Ivo Renn → joined → Tern Labs" in shown
    assert "Person" not in shown
    assert [(c.url, c.quote, c.retrieved_at[:10]) for c in result.citations] == [
        ("https://example.org/tern", FOUNDED, "2020-01-02")
    ]
    shutil.rmtree(odr.Library().folder)
    assert odr.replay(result.run_id).citations == result.citations
    assert relations(capsys, "--run", result.run_id) == {"founded"}


@pytest.mark.parametrize("library", [True, False])
def test_no_tool_for_a_library_that_is_empty_or_off(server, library):
    if not library:
        save(FOUNDED)
    script_code(server)
    odr.ask("Who founded Tern Labs?", library=library, **server.settings())
    assert "knowledge_graph" not in server.seen_by("manager")[0].text


def test_the_command_draws_a_topic_or_everything(capsys):
    note = save(FOUNDED, topics="firms")
    save(JOINED), save("Ada Voss left Tern Labs.", confidence="disputed")
    assert relations(capsys) == {"founded", "joined"}
    for name in ("g.graphml", "g.json", "g.svg"):
        assert main(["library", "graph", "--topic", "firms", "-o", name]) == 0
        assert "Ada Voss" in Path(name).read_text()
    [(_, _, edge)] = nx.read_graphml("g.graphml").edges(data=True)
    assert json.loads(edge["passages"])[0]["note"] == note.id
    for wrong in (["-o", "g.png"], ["-o", "nowhere/g.svg"], ["--topic", "ships"], ["--run", "none"]):
        assert main(["library", "graph", *wrong]) == 2
