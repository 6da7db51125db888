"""`odr serve --scheduler`, on a real Dask cluster."""

import json
import threading
from pathlib import Path

import pytest

import open_deep_research as odr
from open_deep_research.accounts.principal import ADMIN
from open_deep_research.runs.folder import RunFolder
from tests.support.batches import wait_until
from tests.support.cluster import cluster
from tests.support.dashboard import dashboard
from tests.support.job_queue import Client, answer, documents, put_on_plan
from tests.support.organisation import Organisation
from tests.support.reports import TOPIC, script_report
from tests.support.scenes import QUESTION, script_lookup

REMARK = "Give the height in feet too."


def keys_of(prompts):
    return {prompt.headers["authorization"].removeprefix("Bearer key-of-") for prompt in prompts}


def events(client, run_id):
    lines = client("GET", f"research/{run_id}/stream", stream=True, timeout=100).iter_lines(chunk_size=None)
    return (json.loads(line[6:]) for line in lines if line.startswith(b'data: {"seq"'))


def test_two_workers_finish_the_servers_runs_although_one_is_killed(server, site, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-server")
    script_lookup(server, site)
    released, settings = threading.Event(), server.settings(rerank=False)
    server.before = lambda prompt: prompt.role == "manager" and prompt.turn and not released.wait(200)
    with (
        cluster(tmp_path) as workers,
        Organisation() as organisation,
        dashboard(scheduler="scheduler.json", concurrency=5, **settings) as url,
    ):
        group = organisation.group("optics", docs=documents(), web=True, allow_host=["127.0.0.1"])
        put_on_plan(organisation, group, monthly_tokens=1_000_000)
        client = Client(url, organisation.user("ada", group, "owner").headers)
        upload = client("POST", "uploads", files={"file": ("notes.txt", b"The tide turns at noon.")}).json()
        runs = [client.start(f"{QUESTION} Run {number}.", uploads=[upload["upload_id"]]) for number in range(4)]
        wait_until(lambda: len(server.seen_by("manager")) == 8)
        assert keys_of(server.prompts) == {"one", "two"}

        # While the workers wait for the model, their events are here, and a run with no worker can be stopped.
        assert any(event["type"] == "source_stored" for event in events(client, runs[0]))
        unplaced = client.start()
        for run_id in (unplaced, runs[3]):
            client("POST", f"research/{run_id}/cancel").raise_for_status()
            assert client.ended(run_id)["state"] == "interrupted"
        for run_id in runs[:3]:
            client("POST", f"research/{run_id}/remarks", {"text": REMARK}).raise_for_status()
            assert any(event["type"] == "remarked" for event in events(client, run_id))

        workers["one"].kill()
        released.set()
        client("POST", f"research/{runs[3]}/resume").raise_for_status()
        views = list(map(client.ended, runs))
        assert [(view["state"], view["result"]["answer"]) for view in views] == [("answered", "41")] * 4
        for number in range(4):
            own = [prompt for prompt in server.prompts if f"Run {number}." in prompt.text]
            assert len([prompt for prompt in own if prompt.role == "manager" and not prompt.turn]) == 1
            assert "tide turns" in own[0].text
            assert own[-1].text.count(REMARK) == (number < 3)
        lines = client.get(f"groups/{group}/usage")["lines"]
        logged = sum(view["result"]["usage"][kind] for view in views for kind in ("input_tokens", "output_tokens"))
        assert sum(line["tokens"] for line in lines if line["model"]) >= logged
        assert sum(line["tokens"] for line in lines) >= server.input_tokens + server.output_tokens
        stored = RunFolder(organisation.workspace(group).settings.storage.runs / runs[3]).settings()
        assert Path(stored["files"][0]).is_file()

        # A follow-up takes the earlier run along, and the group's documents are indexed apart from other groups'.
        server.script(writer=answer)
        seen = list(events(client, client.start(follows=runs[0], effort="quick")))
        assert seen[-1]["answer"] == "41"
        assert "run_resumed" not in {event["type"] for event in seen}
        assert [path.name for path in (tmp_path / "two/home/cache/groups").iterdir()] == [group]

        # A report uses the library, and a group's own key does not travel, so these stay on the server.
        script_report(server, site)
        server.prompts.clear()
        assert client.ended(client.start(TOPIC, report=True, review_plan=True))["state"] == "waiting"
        assert keys_of(server.prompts) == {"the-server"}
        requester = Client(url, organisation.user("rita", group, "requester").headers)
        report = requester.start(TOPIC, report=True, review_plan=True)
        assert requester.ended(report)["state"] == "waiting"
        requester("POST", f"research/{report}/plan").raise_for_status()
        assert requester.ended(report)["state"] == "answered"
        assert keys_of(server.prompts[1:]) == {"two"}
        organisation.accounts.policies.set_key(ADMIN, group, "OPENAI_API_KEY", "key-of-optics")
        server.script(writer=answer)
        assert client.ended(client.start(effort="quick"))["state"] == "answered"
        assert keys_of(server.prompts[-1:]) == {"optics"}


def test_a_scheduler_that_does_not_answer_is_named_at_the_start(site, monkeypatch):
    monkeypatch.setattr("open_deep_research.evals.cluster._CONNECT_SECONDS", 0.2)
    with (
        pytest.raises(odr.SetupError, match="No Dask scheduler answers"),
        dashboard(scheduler=site.url.replace("http", "tcp")),
    ):
        pass
