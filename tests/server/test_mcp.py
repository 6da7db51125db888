"""`odr mcp`, driven by the SDK's own client."""

import os
import threading
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters, stdio_client

import open_deep_research as odr
from open_deep_research import Settings
from open_deep_research.core.result import Citation, Result
from open_deep_research.runs.folder import RunFolder
from open_deep_research.server.mcp import create_server
from tests.support.model_server import code
from tests.support.reports import TOPIC, TOWERS, script_report
from tests.support.scenes import FACT, QUESTION, filler, odr_command, page, script_code, script_lookup


@pytest.fixture(autouse=True)
def no_embeddings(monkeypatch):
    monkeypatch.setenv("ODR_EMBEDDING_MODEL", "none")


class Caller:
    def __init__(self, client):
        self.client, self.used, self.progress = client, set(), []

    async def __call__(self, tool, **arguments):
        async def note(progress, total, message):
            self.progress.append(message)

        self.used.add(tool)
        result = await self.client.call_tool(tool, arguments, progress_callback=note)
        assert not result.is_error, result.content
        return result.structured_content

    async def refusal(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error
        return result.content[0].text


def in_process(scene, **settings):
    async def play():
        async with Client(create_server(odr.Settings(**settings), lambda event: None)) as client:
            await scene(Caller(client))

    anyio.run(play)


def test_every_tool_over_stdio(server, site):
    Path("docs").mkdir()
    Path("docs/light.txt").write_text(FACT)
    long_page = site.add("/long", page(*filler(100), FACT))
    program, *arguments = odr_command("mcp", *server.flags(), "--docs", "docs", "--web", "--search", "searxng")
    site.add("/search", {"results": []})
    command = StdioServerParameters(command=program, args=arguments, env=os.environ | {"SEARXNG_URL": site.url})
    strays = []

    async def keep_strays(message):
        strays.extend([message] * isinstance(message, Exception))

    async def research(call):
        url = script_lookup(server, site)
        answer = await call("ask", question=QUESTION)
        assert (answer["answer"], answer["citations"][0]["url"]) == ("41", url)
        assert call.progress[0] == f"Run {answer['run_id']}"
        assert f"researcher 1: opens {url}" in call.progress
        assert await call("get_result", run_id=answer["run_id"]) == answer
        script_report(server, site)
        assert TOWERS["south"][:-1] in (await call("report", topic=TOPIC))["answer"]

    async def read(call):
        [hit] = (await call("search", query="Marrow Point"))["hits"]
        assert (await call("read", address=hit["url"]))["text"].strip() == FACT
        first = await call("read", address=long_page)
        site.add("/long", page("Changed meanwhile."))
        rest = [await call("read", address=long_page, page=n) for n in range(2, first["pages"] + 1)]
        assert FACT not in first["text"]
        assert FACT in rest[-1]["text"]
        assert sum(each["text"].count("Entry") for each in [first, *rest]) == 500
        assert "1 hit" in (await call("read", address=hit["url"], find="41 metres"))["text"]

    async def remember(call):
        texts = ["Ada Voss founded Tern Labs.", "Ivo Renn joined Tern Labs."]
        founded, joined = [
            (await call("library_add", text=text, topics=["firms"], sources=[{"url": site.url, "quote": text}]))["card"]
            for text in texts
        ]
        assert (await call("library_search", query="Voss"))["cards"][0]["id"] == founded["id"]
        assert site.url in (await call("library_show", note_id=founded["id"]))["text"]
        assert joined["id"] in [card["id"] for card in (await call("library_related", note_id=founded["id"]))["cards"]]
        assert (await call("graph_neighbours", entity="Tern Labs"))["total"] == 2
        [route] = (await call("graph_paths", start="Voss", end="Renn"))["paths"]
        assert [edge["passages"][0]["quote"] for edge in route] == texts

    async def cancel(call):
        asked, released = threading.Event(), threading.Event()
        server.script(manager=lambda prompt: (asked.set(), released.wait(60), code("print(1)"))[2])
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(lambda: call("ask", question="Slowly?"))
            await anyio.to_thread.run_sync(asked.wait, 60)
            tasks.cancel_scope.cancel()
        [run] = [run for run in RunFolder.all_in(Settings().storage) if run.started().question == "Slowly?"]
        with anyio.fail_after(30):
            while run.is_running():
                await anyio.sleep(0.05)
        released.set()
        assert run.load_result() is None

    async def play():
        with Path("stderr").open("w") as stderr:
            async with Client(stdio_client(command, stderr), message_handler=keep_strays) as client:
                call = Caller(client)
                for scene in (research, cancel, read, remember):
                    await scene(call)
                assert call.used == {tool.name for tool in (await client.list_tools()).tools}

    anyio.run(play)
    assert not strays
    assert "Traceback" not in Path("stderr").read_text()


def test_a_client_reaches_no_other_file_and_no_private_host(site):
    Path("docs").mkdir()
    Path("docs/light.txt").write_text(FACT)
    private = Path("private.txt").absolute()
    private.write_text("Mine")
    url = site.add("/inside", page("Mine"))

    async def scene(call):
        assert FACT in (await call("read", address=str(Path("docs/light.txt").absolute())))["text"]
        for address in (
            "private.txt",
            str(private),
            private.as_uri(),
            f"{private.parent.as_uri()}/docs/../private.txt",
        ):
            assert "Refused" in await call.refusal("read", address=address)
        assert "--allow-host" in await call.refusal("read", address=url, allow_host=["127.0.0.1"])
        assert "no note" in await call.refusal("library_show", note_id=str(private))

    in_process(scene, docs="docs", web=True)
    assert not site.requests


def test_a_client_can_only_lower_the_operators_limits(server):
    script_code(server)

    async def scene(call):
        assert "no effort above standard" in await call.refusal("ask", question="Why?", effort="heavy")
        assert "empty" in await call.refusal("ask", question=" ")
        answer = await call("ask", question="Why?", max_time=9000, max_cost=2, model_id="other", max_tokens=10**9)
        used = RunFolder.find(Settings().storage, answer["run_id"]).settings()
        assert (used["max_time"], used["max_cost"], used["max_tokens"]) == (200, 2, 90_000)
        assert used["model_id"].endswith(server.name)
        assert "no finished run" in await call.refusal("get_result", run_id=f"output/runs/{answer['run_id']}")

        folder = RunFolder.find(Settings().storage, answer["run_id"])
        cited = Citation(url="u", title="", quote="q", locator="", source_id="s", start=0, end=1, retrieved_at="")
        folder.save_result(Result(status="answered", answer="A line.\n" * 4000, citations=[cited] * 60))
        pages = [await call("get_result", run_id=folder.id, page=number) for number in (1, 2, 3)]
        assert "".join(each["answer"] for each in pages) == "A line.\n" * 4000
        assert [c["number"] for each in pages for c in each["citations"]] == list(range(1, 61))
        assert "the last is 3" in await call.refusal("get_result", run_id=folder.id, page=4)

    in_process(scene, **server.settings(max_time=200, max_cost=5, max_tokens=90_000, price="1,1"))


def test_a_client_cannot_put_its_sources_into_a_checked_note():
    note = odr.Library().add(FACT, kind="finding", confidence="checked", sources=["https://example.org/real"])

    async def scene(call):
        added = await call("library_add", text=FACT, kind="finding", sources=[{"url": "https://example.org/made-up"}])
        assert (added["card"]["id"], added["is_new"]) == (note.id, False)

    in_process(scene)
    assert odr.Library().show(note.id).sources == note.sources


def test_ask_takes_a_schema(server, site):
    script_lookup(server, site)
    server.script(form='{"metres": 41}', check="1: supported")

    async def scene(call):
        answer = await call("ask", question=QUESTION, schema={"properties": {"metres": {"type": "integer"}}})
        assert (answer["data"], answer["fields"]["/metres"]["citations"]) == ({"metres": 41}, [1])
        assert "JSON Schema" in await call.refusal("ask", question=QUESTION, schema={})

    in_process(scene, **server.settings())
