"""The MCP tools at /mcp, driven by the SDK's own client in both eras of the protocol."""

import threading
from pathlib import Path

import anyio
import pytest

from open_deep_research.accounts.plans import PlanLimits
from open_deep_research.accounts.principal import ADMIN
from open_deep_research.core.errors import SetupError
from open_deep_research.library.store import NoteStore
from tests.server.test_steering import Hold
from tests.support.batches import wait_until
from tests.support.dashboard import dashboard
from tests.support.members import Member, store_report
from tests.support.organisation import Organisation
from tests.support.scenes import FACT, QUESTION, script_lookup

BOTH_ERAS = pytest.mark.parametrize("mode", ["legacy", "auto"])


@pytest.fixture(autouse=True)
def no_embeddings(monkeypatch):
    monkeypatch.setenv("ODR_EMBEDDING_MODEL", "none")


@BOTH_ERAS
def test_a_requester_asks_through_the_queue_and_is_the_runs_author(server, site, mode):
    script_lookup(server, site)
    with Organisation() as organisation, dashboard(**server.settings()) as url:
        organisation.group("lab", allow_host=["127.0.0.1"], efforts=["standard"])
        rita, progress = Member(url, organisation.user("rita", "lab", "requester")), []
        others = store_report(organisation, "lab")

        async def note(done, total, message):
            progress.append(message)

        async def scene():
            async with rita.mcp(mode=mode) as client:
                assert {tool.name for tool in (await client.list_tools()).tools} == {"ask", "report", "get_result"}
                for tool, arguments, problem in [
                    ("library_search", {"query": "tower"}, "As a requester"),
                    ("get_result", {"run_id": others.id}, "no finished run"),
                    ("ask", {"question": "Why?", "effort": "quick"}, "not allowed the effort quick"),
                    ("ask", {"question": "x" * 20_001}, "The question is too long"),
                ]:
                    assert problem in (await client.call_tool(tool, arguments)).content[0].text
                return await client.call_tool("ask", {"question": QUESTION}, progress_callback=note)

        result = anyio.run(scene).structured_content
        assert result["answer"] == "41"
        assert progress[0] == f"Run {result['run_id']}"
        assert any("opens" in line for line in progress)
        assert [(row["run_id"], row["author"]) for row in rita.json("/api/history")["runs"]] == [
            (result["run_id"], "rita")
        ]


@BOTH_ERAS
def test_a_client_that_goes_away_stops_its_run(server, site, mode):
    script_lookup(server, site)
    server.before = hold = Hold(lambda prompt: True)
    with dashboard(**server.settings()) as url:
        single_user = Member(url)

        async def scene():
            async with single_user.mcp(mode=mode) as client, anyio.create_task_group() as tasks:
                tasks.start_soon(client.call_tool, "ask", {"question": QUESTION})
                assert await anyio.to_thread.run_sync(hold.reached.wait, 60)
                tasks.cancel_scope.cancel()

        anyio.run(scene)
        try:
            wait_until(lambda: single_user.json("/api/history")["runs"][0]["state"] == "interrupted")
        finally:
            hold.released.set()


def test_a_quota_holds_for_mcp_as_for_the_api(server):
    with Organisation() as organisation, dashboard(**server.settings()) as url:
        rita, plans = Member(url, organisation.user("rita", "lab", "requester")), organisation.accounts.plans
        plan = plans.add(ADMIN, "default", "Small", PlanLimits(monthly_dollars=5, run_dollars=1))
        plans.assign(ADMIN, organisation.group("lab"), None, plan.plan_id)
        refused = rita.post("/api/research", json={"question": QUESTION})
        [result] = rita.call_tools(("ask", {"question": QUESTION}))
        assert "price" in refused.json()["detail"]
        assert refused.json()["detail"] in result.content[0].text
        assert server.prompts == []


def test_a_researcher_reads_the_groups_documents_and_keeps_notes():
    Path("docs").mkdir()
    Path("docs/light.txt").write_text(FACT)
    with Organisation() as organisation, dashboard(web=False) as url:
        organisation.group("lab", docs=[Path("docs").absolute()])
        ada = Member(url, organisation.user("ada", "lab"))
        hits, page, added = ada.call_tools(
            ("search", {"query": "lighthouse"}),
            ("read", {"address": str(Path("docs/light.txt").absolute())}),
            ("library_add", {"text": "The lamp is white."}),
        )
        assert FACT in hits.structured_content["hits"][0]["snippet"]
        assert FACT in page.structured_content["text"]
        assert not added.is_error
        assert [note["text"] for note in ada.json("/api/library/search")] == ["The lamp is white."]


def test_slow_tools_do_not_keep_other_requests_out(monkeypatch):
    arrived, released = threading.Semaphore(0), threading.Event()

    def slow(self, query, *limit, **filters):
        arrived.release()
        released.wait(60)
        raise SetupError("Nothing")

    with dashboard(web=False) as url:
        monkeypatch.setattr(NoteStore, "search", slow)

        async def scene():
            async with Member(url).mcp() as client, anyio.create_task_group() as tasks:
                for _ in range(40):
                    tasks.start_soon(client.call_tool, "library_search", {"query": "tower"})
                try:
                    for _ in range(40):
                        assert await anyio.to_thread.run_sync(arrived.acquire, True, 60)
                    return Member(url).get("/api/history", timeout=20).status_code
                finally:
                    released.set()

        assert anyio.run(scene) == 200
