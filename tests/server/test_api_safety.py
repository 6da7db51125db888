import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
import requests

import open_deep_research as odr
from open_deep_research.core.settings import Settings
from open_deep_research.runs.folder import RunFolder
from open_deep_research.server.app import create_app
from open_deep_research.server.listen import Server
from tests.support.dashboard import dashboard
from tests.support.scenes import odr_command, script_code

TOKEN = "a-token-for-tests-1"


def post(url, **request):
    return requests.post(f"{url}/api/research", json={"question": "Why?", **request})


def test_other_sites_pages_are_refused():
    with dashboard() as url:
        for headers in (
            {"Host": "example.org"},
            {"Host": "127.0.0.1.example.org"},
            {"Origin": "https://example.org"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site"},
        ):
            assert requests.get(f"{url}/api/history", headers=headers).status_code == 403, headers
        for headers in ({"Origin": url}, {"Host": "localhost:9"}, {"Host": "[::1]:9"}):
            assert requests.get(f"{url}/api/history", headers=headers).ok


def test_pages_and_docs_load_nothing_from_elsewhere():
    with dashboard() as url:
        for path in ("/", "/docs"):
            page = requests.get(url + path)
            policy = page.headers["Content-Security-Policy"]
            assert "default-src 'none'" in policy and not re.search("script-src[^;]*unsafe|https?:", policy)
            assets = re.findall(r'(?:<script[^>]* src|<link[^>]* href)="([^"]+)"', page.text)
            assert assets and all(requests.get(f"{url}/{asset.lstrip('/')}").ok for asset in assets)


def test_a_request_chooses_only_what_is_offered_and_cannot_raise_a_cap(server):
    script_code(server)
    with dashboard(models=["openai/other", "anthropic/claude-x"], max_tokens=500_000, **server.settings()) as url:
        for name in set(Settings.model_fields) - {"effort", "language", "length", "follows"}:
            if name not in ("max_cost", "max_tokens", "max_time"):
                assert post(url, **{name: "1"}).json()["detail"].endswith(f"no field called “{name}”")
        for request in ({"model": "openai/dear"}, {"max_tokens": 500_001}, {"question": " "}):
            assert post(url, **request).status_code == 400
        assert RunFolder.all_in(Settings().storage) == []
        run = f"{url}/api/research/{post(url, model='openai/other', max_tokens=400_000).json()['run_id']}"
        requests.get(f"{run}/stream")
        assert requests.get(run).json()["limits"]["max_tokens"] == 400_000
        assert {prompt.body["model"] for prompt in server.prompts} == {"other"}
        assert server.url not in requests.get(f"{url}/api/config").text


def test_a_missing_key_is_named_before_anything_starts():
    with dashboard(model_id="openai/gpt-4o", web=False) as url:
        [model] = requests.get(f"{url}/api/config").json()["models"]
        assert not model["ready"] and "OPENAI_API_KEY" in model["problem"]
        assert post(url).json() == {"detail": model["problem"]}


def test_ids_are_not_paths_and_a_follow_up_inherits_no_rights(server):
    script_code(server)
    elsewhere = odr.ask("Why?", output_dir="elsewhere", **server.settings()).run_id
    here = odr.ask("Why?", sandbox="none", **server.settings()).run_id
    with dashboard(**server.settings(allow_host=None)) as url:
        for name in (f"elsewhere/runs/{elsewhere}", f"../../elsewhere/runs/{elsewhere}", here[:-1]):
            assert post(url, follows=name).status_code == 404
            assert requests.get(f"{url}/api/research/{name.replace('/', '%2F')}").status_code == 404
        settings = RunFolder.with_id(Settings().storage, post(url, follows=here).json()["run_id"]).settings()
        assert (settings["sandbox"], settings["allow_host"]) == ("auto", [])


def test_bodies_uploads_and_the_queue_have_limits(monkeypatch, server):
    monkeypatch.setattr("open_deep_research.server.uploads.LARGEST_UPLOAD", 10)
    monkeypatch.setattr("open_deep_research.server.uploads._LARGEST_STORE", 15)
    monkeypatch.setattr("open_deep_research.server.jobs.MOST_QUEUED", 1)
    script_code(server, "while True: pass")
    with dashboard(concurrency=1, **server.settings()) as url:
        body = json.dumps({"question": "x" * 2**20}).encode()
        for data in (body, iter([body])):
            response = requests.post(f"{url}/api/research", data, headers={"Content-Type": "application/json"})
            assert response.status_code == 413

        def upload(size):
            return requests.post(f"{url}/api/uploads", files={"file": ("a.txt", b"x" * size)}).status_code

        assert [upload(11), upload(10), upload(10)] == [413, 201, 429]
        os.utime(next(Path("output/uploads").glob("*/a.txt")), (0, 0))
        assert upload(10) == 201
        assert [post(url).status_code for _ in range(3)] == [202, 202, 429]


def test_any_address_but_loopback_needs_a_token():
    with pytest.raises(odr.SetupError, match="ODR_SERVER_TOKEN"):
        Server(create_app(Settings()), host="0.0.0.0")


def test_the_command_takes_a_token_that_a_browser_can_use_and_never_prints_it():
    Path(".env").write_text(f"ODR_SERVER_TOKEN={TOKEN}\n")
    command = odr_command("serve", "--port", 0, "--json")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url, browser = json.loads(process.stdout.readline())["url"], requests.Session()
            for path in ("/api/history", "/api/research/x/stream", "/metrics", f"/api/config?token={TOKEN}"):
                assert browser.get(url + path).status_code == 401
            assert browser.get(f"{url}/api/health").ok
            assert browser.post(f"{url}/api/session", headers={"Authorization": "Bearer é"}).status_code == 401
            session = browser.post(f"{url}/api/session", headers={"Authorization": f"Bearer {TOKEN}"})
            cookie = session.headers["Set-Cookie"]
            assert "HttpOnly" in cookie and "SameSite=strict" in cookie and TOKEN not in cookie
            assert browser.get(f"{url}/api/history").ok
            assert browser.get(f"{url}/api/history", headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
            assert TOKEN not in browser.post(f"{url}/api/research", json={"question": "?", TOKEN: 1}).text
        finally:
            process.send_signal(signal.SIGTERM)
        printed = "".join(process.communicate(timeout=60))
    assert process.returncode == 130 and TOKEN not in printed and "Traceback" not in printed
