"""A marker word in one group's documents, uploads, runs and notes shows in nothing that another group can get."""

import json
import re
from pathlib import Path

import pytest

from open_deep_research.library.store import NoteStore
from tests.support.dashboard import dashboard
from tests.support.members import Member
from tests.support.model_server import call, code
from tests.support.organisation import Organisation
from tests.support.reports import TOPIC, script_report
from tests.support.scenes import filler, script_calls

MARKER = "quokkafruit"
SECRET = f"Skerrow Light was built by {MARKER.title()} Limited, and its north tower is 41 metres tall."


def fill(organisation, member, group, server, site):
    """Leave the marker wherever a group keeps text. Return the ids and paths that lead to it."""
    script_report(server, site, ["north"])
    document = Path("secret-docs/north.txt").absolute()
    server.script(
        researcher=lambda prompt: (
            call("final_answer", answer=f"{SECRET} {prompt.label(SECRET)}")
            if prompt.turn
            else call("visit_page", url=document.as_uri())
        ),
        report=lambda prompt: f"{SECRET} {prompt.label(SECRET)}",
    )
    upload = member.upload("north.txt", f"{SECRET} Uploaded.")
    run = member.ask(f"{TOPIC} and {MARKER}", report=True, uploads=[upload])
    citation, settings = run["result"]["citations"][0], organisation.workspace(group).settings
    note = NoteStore(settings=settings).add(
        SECRET, topics=["towers", MARKER], sources=[citation], confidence="verified"
    )
    row = {"task_id": "1", "question": SECRET, "prediction": "41", "true_answer": MARKER}
    settings.storage.batch_file("batch", MARKER).parent.mkdir()
    settings.storage.batch_file("batch", MARKER).write_text(json.dumps(row) + "\n")
    ids = {"run_id": run["run_id"], "source_id": citation["source_id"], "note_id": note.id, "upload": upload}
    ids |= {"publication_id": member.publish(run["run_id"])["publication_id"], "number": 1}
    ids |= dict.fromkeys(("batch_id", "other_id"), member.json("/api/batches")[0]["batch_id"])
    ids |= {"group_id": organisation.group(group), "document": str(document)}
    return ids | {"result": str(settings.storage.runs / run["run_id"] / "result.json")}


def read_everything(member, ids):
    """Return the reply of every route that reads, of each search, and of each MCP tool that reads."""
    paths = [path for path, methods in member.json("/openapi.json")["paths"].items() if "get" in methods]
    paths += ["/api/history?q=tower", "/api/library/search?q=north+tower", "/api/library/graph?topic=towers"]
    replies = {path: member.get(re.sub(r"{(\w+)}", lambda name: str(ids.get(name[1])), path)).text for path in paths}
    calls = [
        ("search", {"query": "north tower"}),
        ("read", {"address": ids["document"]}),
        ("get_result", {"run_id": ids["run_id"]}),
        ("library_search", {"query": "north tower"}),
        ("library_show", {"note_id": ids["note_id"]}),
        ("library_related", {"note_id": ids["note_id"]}),
        ("graph_neighbours", {"entity": "Skerrow Light"}),
    ]
    results = member.call_tools(*calls, ("read", {"address": ids["document"], "page": 2}))
    return replies | dict(zip([*dict(calls), "read on"], map(repr, results), strict=True))


def research_everywhere(member, ids, server, site):
    """Research the same topic at each door, with agents that reach for the marker. Return what the member gets."""
    script_report(server, site, ["north"])
    replies = [member.ask(TOPIC, report=True)]
    assert replies[0]["state"] == "answered"
    paths = [ids["document"], Path(ids["document"]).as_uri(), ids["result"]]
    script_calls(server, [call("web_search", query="north tower"), *(call("visit_page", url=each) for each in paths)])
    reads = [code(f"print(open({path!r}).read())") for path in (ids["document"], ids["result"])]
    server.script(manager=[*reads, code("print(search_agent('Look around'))"), code("final_answer('done')")])
    replies.append(member.ask("Who built the north tower?"))
    assert "Refused" in server.seen_by("researcher")[-1].text
    before = [{"role": "user", "content": "Towers?"}, {"role": "assistant", "content": f"[Run {ids['run_id']}](x)"}]
    chat = {"model": "odr-standard", "messages": [*before, {"role": "user", "content": "Who built the north tower?"}]}
    replies.append(member.post("/v1/chat/completions", json=chat).json()["research"])
    replies += [each.structured_content["answer"] for each in member.call_tools(("ask", {"question": "Who built it?"}))]
    for borrowed in ({"follows": ids["run_id"]}, {"uploads": [ids["upload"]]}):
        assert member.post("/api/research", json={"question": "And?", **borrowed}).status_code == 404
    return json.dumps(replies)


@pytest.mark.parametrize(
    ("keeper", "other", "role"),
    [("physics", "history", "owner"), ("default", "history", "owner"), ("physics", "default", "researcher")],
    ids=["a sibling's owner", "a child's owner", "a parent's researcher"],
)
def test_a_marker_stays_in_its_group(server, site, monkeypatch, keeper, other, role):
    monkeypatch.setenv("ODR_EMBEDDING_MODEL", "none")
    monkeypatch.setenv("ODR_CACHE_HOURS", "24")
    # Long enough for a second page, and for runs to share one stored copy.
    long_text = "\n\n".join([SECRET, *filler(200, MARKER)])
    for folder, text in (("secret-docs", long_text), ("docs", "The north tower is old.")):
        Path(folder).mkdir()
        Path(folder, "north.txt").write_text(text)
    with Organisation() as organisation, dashboard(web=True, **server.settings()) as url:
        organisation.group(keeper, docs=[Path("secret-docs").absolute()])
        organisation.group(other, docs=[Path("docs").absolute()], allow_host=["127.0.0.1"])
        insider = Member(url, organisation.user("ada", keeper, "owner"))
        outsider = Member(url, organisation.user("sam", other, role))
        ids = fill(organisation, insider, keeper, server, site)

        found = {name for name, reply in read_everything(insider, ids).items() if MARKER in reply.lower()}
        assert found >= {"/api/history?q=tower", "/api/library/graph", "/api/suggestions", "/api/training-rows"}
        assert found >= {"/api/batches", "search", "read", "read on", "get_result", "graph_neighbours"}

        server.prompts.clear()
        replies = {"research": research_everywhere(outsider, ids, server, site)} | read_everything(outsider, ids)
        assert [name for name, reply in replies.items() if MARKER in reply.lower()] == []
        assert [prompt.role for prompt in server.prompts if MARKER in prompt.text.lower()] == []
        assert Member(url, outsider.person, keeper).get("/api/history").status_code == 404
