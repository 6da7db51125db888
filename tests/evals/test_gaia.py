"""Every question here is made up, and the hub is a server on loopback."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas
import pytest

from open_deep_research import SetupError
from open_deep_research.evals.gaia import load_gaia
from open_deep_research.evals.task import Task
from tests.support import site as site_module
from tests.support.site import Response

COMMIT = "a" * 40
TOKEN = "hf_madeUpForThisTest"


def row(task_id, answer, file_name=""):
    return {
        "task_id": task_id,
        "Question": f"What of {task_id}\u2028é?",
        "Level": "2",
        "Final answer": answer,
        "file_name": file_name,
        "file_path": file_name and f"2023/validation/{file_name}",
        "Annotator Metadata": {"Steps": "secret"},
    }


ROWS = [row("a", "2020-01-02", "a.txt"), row("b", "2021-03-04")]


def parquet(rows):
    return pandas.DataFrame(rows).to_parquet()


def copy_with(files, split="validation"):
    folder = Path(f"my [copy]/2023/{split}").absolute()
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize("layout", ["parquet", "jsonl"])
def test_both_layouts_load_quietly(layout, capfd):
    lines = "\r\n".join(json.dumps(each | {"Level": 2}, ensure_ascii=False) for each in [row("0-0-0-0-0", "?"), *ROWS])
    tables = {"metadata.parquet": parquet(ROWS), "metadata.level2.parquet": parquet(ROWS)}
    folder = copy_with(tables if layout == "parquet" else {"metadata.jsonl": lines.encode("utf-8-sig")})
    assert load_gaia("validation", Path("my [copy]")).tasks == (
        Task("a", ROWS[0]["Question"], "2020-01-02", (folder / "a.txt",), "2"),
        Task("b", ROWS[1]["Question"], "2021-03-04", (), "2"),
    )
    assert capfd.readouterr() == ("", "")


def test_the_test_split_has_no_answers():
    copy_with({"metadata.parquet": parquet([row("a", "?")])}, "test")
    assert load_gaia("test", Path("my [copy]")).tasks[0].true_answer is None


@pytest.mark.parametrize(("files", "cause"), [({}, "has no metadata"), ({"metadata.parquet": b"PAR1"}, "Cannot read")])
def test_a_bad_copy(files, cause):
    copy_with(files)
    with pytest.raises(SetupError, match=cause):
        load_gaia("validation", Path("my [copy]"))


@pytest.fixture
def hub(site, monkeypatch):
    monkeypatch.setattr(site_module._Handler, "do_HEAD", site_module._Handler.do_GET, raising=False)
    files = {
        "2023/validation/metadata.parquet": parquet(ROWS),
        "2023/validation/a.txt": b"tide",
        "2023/test/c.txt": b"c",
    }
    api = "/api/datasets/gaia-benchmark/GAIA"
    about = {"id": "gaia-benchmark/GAIA", "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
    site.add(f"{api}/revision/main", about)
    tree = [{"type": "file", "path": n, "size": len(c), "oid": hashlib.sha1(c).hexdigest()} for n, c in files.items()]
    site.add(f"{api}/tree/{COMMIT}", tree)

    def serve(request):
        content, status = files[request.path.partition(f"{COMMIT}/")[2]], 200
        headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(content).hexdigest()}
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            content, status, headers = b"", 403, {"X-Error-Code": "GatedRepo"}
        body = b"" if request.method == "HEAD" else content
        return Response(body, status, headers=headers | {"Content-Length": len(content)})

    for name in files:
        site.add(f"/datasets/gaia-benchmark/GAIA/resolve/{COMMIT}/{name}", serve)
    return site


def download(hub, token):
    """In a process of its own, because the hub's client reads its variables once."""
    code = "from open_deep_research.evals.gaia import *; print(len(load_gaia('validation', None).tasks))"
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
    variables |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(Path("hf").absolute()), "HF_TOKEN": token}
    return subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True, text=True)


def test_the_download_is_made_once_and_mended_when_a_file_is_gone(hub):
    attachment = Path("data/gaia/2023/validation/a.txt")
    first = download(hub, TOKEN)
    assert first.stdout == "2\n", first.stderr
    assert not Path("data/gaia/2023/test").exists()
    hub.requests.clear()
    assert download(hub, TOKEN).stdout == "2\n"
    assert not hub.requests
    attachment.unlink()
    assert download(hub, TOKEN).stdout == "2\n"
    assert attachment.read_text() == "tide"


@pytest.mark.parametrize("token", ["", "hf_notAccepted"])
def test_no_access_gives_the_steps(hub, token):
    message = download(hub, token).stderr.splitlines()[-1]
    assert "SetupError" in message
    assert "accept its terms" in message
    assert "hf_notAccepted" not in message
    assert bool(hub.requests) == bool(token)
