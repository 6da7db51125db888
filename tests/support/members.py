"""A member's side of a server that has accounts, and stored runs that belong to a group."""

import time
from contextlib import asynccontextmanager

import anyio
import httpx2
import requests
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from open_deep_research.accounts.authors import Authors
from open_deep_research.core.events import RunStarted
from open_deep_research.core.evidence import Document, Source
from open_deep_research.core.result import Citation, MadeFile, Report, Result
from open_deep_research.runs.folder import RunFolder


class Member(requests.Session):
    """Sends a person's token, or nothing, to paths on one server."""

    def __init__(self, url, person=None, group=None):
        super().__init__()
        self.url, self.person, self.trust_env = url, person, False
        self.own_headers = {} if person is None else person.headers_in(group) if group else person.headers
        self.headers.update(self.own_headers)

    def request(self, method, path, **options):
        return super().request(method, self.url + path, **{"timeout": 60, "allow_redirects": False} | options)

    def json(self, path, **params):
        response = self.get(path, params=params)
        assert response.ok, response.text
        return response.json()

    def start(self, question, **request):
        response = self.post("/api/research", json={"question": question, **request})
        assert response.status_code == 202, response.text
        return response.json()["run_id"]

    def ask(self, question, **request):
        """Return the run once it has ended."""
        run = f"/api/research/{self.start(question, **request)}"
        self.get(f"{run}/stream")
        return self.json(run)

    def upload(self, name="notes.txt", content="Some notes."):
        return self.post("/api/uploads", files={"file": (name, content)}).json()["upload_id"]

    def publish(self, run_id, audience="group"):
        response = self.post("/api/publications", json={"run_id": run_id, "audience": audience})
        assert response.status_code == 201, response.text
        return response.json()

    @asynccontextmanager
    async def mcp(self, **options):
        async with (
            httpx2.AsyncClient(headers=self.own_headers, timeout=60) as http,
            Client(streamable_http_client(f"{self.url}/mcp", http_client=http), **options) as client,
        ):
            yield client

    def call_tools(self, *calls):
        """Return the result of each `(name, arguments)`, over MCP."""

        async def call():
            async with self.mcp() as client:
                return [await client.call_tool(name, arguments) for name, arguments in calls]

        return anyio.run(call)


def store_report(organisation, group, by=None, topic="Towers", *, follows=None, text=None, url=None, **result):
    """Store a finished report that quotes the first sentence of one source, and that made a file. Return its folder."""
    workspace = organisation.workspace(group)
    folder = RunFolder.create(workspace.settings.storage)
    settings = workspace.settings.changed(follows=follows).model_dump(mode="json")
    started = RunStarted(
        seq=1, time=time.time(), version="0", run_id=folder.id, kind="report", question=topic, settings=settings
    )
    folder.events.write_text(started.model_dump_json() + "\n")
    source = Source(url or "https://example.org/towers", Document(text or "It is 41 m tall. More.", "A page"), "2026")
    folder.save_source(source)
    quote = source.text[: source.text.index(".") + 1]
    place = {"locator": "", "source_id": source.id, "start": 0, "end": len(quote), "retrieved_at": "2026-01-02"}
    folder.made.mkdir()
    (folder.made / "copy.txt").write_text(source.text)
    fields = {
        "run_id": folder.id,
        "question": topic,
        "status": "answered",
        "answer": f"# {topic}",
        "report": Report(title=topic, body="The tower is tall [1]."),
        "citations": [Citation(url=source.url, title=source.title, quote=quote, **place)],
        "files": [MadeFile(name="copy.txt", size=1, path="")],
    }
    folder.save_result(Result(**fields | result))
    if by:
        Authors(organisation.database, workspace.group.id).record(folder.id, organisation.principal(by, group))
    return folder
