"""What the manager's code makes reaches the user, and nothing else does."""

import base64
import json
import re
import shutil
from pathlib import Path

import openpyxl
import pytest
import requests

import open_deep_research as odr
from open_deep_research.cli.main import main
from open_deep_research.core.secrets import register_secrets
from open_deep_research.evals.transfer import Sender, receive
from open_deep_research.research import made_files
from open_deep_research.runs.folder import RunFolder
from tests.support.dashboard import dashboard
from tests.support.model_server import call, code, error
from tests.support.scenes import script_code

CHART = "from PIL import Image\nImage.new('RGB', (40, 30), 'red').save('chart.png')"


def write(name, text="a,b"):
    return f"with open({name!r}, 'w') as file: file.write({text!r})\n"


def contents(result):
    return {file.name: Path(file).read_bytes() for file in result.files}


def folder_of(result):
    return RunFolder(odr.Settings().storage.runs / result.run_id)


def test_a_workbook_is_handed_over_and_a_replay_lists_the_same(server):
    frame = "import pandas as pd\ndf = pd.DataFrame({'tower': ['Marrow'], 'height': [41]})\n"
    script_code(server, frame + "df.to_excel('towers.xlsx', index=False)\nprint(df.to_markdown())")
    result = odr.ask("Make a workbook.", **server.settings())
    [workbook] = result.files
    assert (workbook.name, workbook.size) == ("towers.xlsx", Path(workbook).stat().st_size)
    assert openpyxl.load_workbook(workbook.path).active["B2"].value == 41
    assert re.search(r"\| Marrow +\| +41 \|", server.seen_by("manager")[1].last)
    assert odr.replay(result.run_id).files == result.files
    assert odr.resume(result.run_id).files == result.files


def test_only_what_the_code_wrote_is_listed(server, tmp_path):
    for name in ("kept.csv", "edited.csv", "private.txt"):
        (tmp_path / name).write_text(name)
    script_code(
        server,
        f"import os\nos.makedirs('out/.cache')\n{write('out/.cache/junk')}{write('out/new.csv')}{write('edited.csv')}"
        f"{write('.hidden')}{write('A?b.txt', '1')}{write('a_b.txt', '2')}",
        f"os.symlink({str(tmp_path / 'private.txt')!r}, 'link.txt')",
        f"os.symlink({str(tmp_path)!r}, 'linked')\nos.symlink('../events.jsonl', 'log.txt')",
        "os.mkfifo('pipe')",
    )
    result = odr.ask("Tidy up.", **server.settings(files=[tmp_path / "kept.csv", tmp_path / "edited.csv"]))
    assert contents(result) == {"A_b.txt": b"1", "a_b-2.txt": b"2", "edited.csv": b"a,b", "out/new.csv": b"a,b"}
    assert result.unlisted_files == 0


def test_a_file_that_a_researcher_downloads_is_not_listed_unless_the_code_made_it(server, site):
    url = site.add("/data.csv", "tower,height")
    script_code(server, write("own.csv") + "print(search_agent('Get both'))")
    downloads = [call("download_file", url=url), call("download_file", url="own.csv")]
    server.script(researcher=[downloads, call("final_answer", answer="Saved.")])
    assert list(contents(odr.ask("Fetch it.", **server.settings()))) == ["own.csv"]
    assert "data.csv" in server.seen_by("researcher")[-1].text


def test_each_attempt_of_heavy_mode_hands_over_its_own(server, tmp_path):
    (tmp_path / "given.csv").write_text("given")
    server.script(writer="FINAL ANSWER: 3")

    def solo(prompt):
        if prompt.role == "writer":
            return None
        return call("final_answer", answer="ANSWER: 3") if prompt.turn else call("run_python", code=write("sum.csv"))

    server.before = solo
    result = odr.ask("Add up.", **server.settings(effort="heavy", attempts=2, files=[tmp_path / "given.csv"]))
    assert contents(result) == {"attempt-1/sum.csv": b"a,b", "attempt-2/sum.csv": b"a,b"}


def test_a_resume_hands_over_what_was_made_before_and_after_the_failure(server):
    server.script(manager=[code(write("first.csv")), error(400, "broken")])
    failed = odr.ask("Make two.", **server.settings())
    assert (failed.status, list(contents(failed))) == ("failed", ["first.csv"])
    script_code(server, write("second.csv"))
    resumed = odr.resume(failed.run_id)
    assert list(contents(resumed)) == ["first.csv", "second.csv"]
    assert odr.replay(failed.run_id).files == resumed.files


@pytest.mark.parametrize(("limit", "value"), [("MOST_FILES", 2), ("MOST_FILES", 1), ("MOST_BYTES", 5)])
def test_a_batch_task_loses_no_file(server, monkeypatch, limit, value):
    monkeypatch.setattr(made_files, limit, value)
    script_code(server, write("a.csv") + write("b.csv"))
    Path("questions.jsonl").write_text(json.dumps({"id": "1", "question": "Make two."}))
    main(["batch", "questions.jsonl", "--run-name", "files", *server.flags()])
    [folder] = RunFolder.all_in(odr.Settings().storage)
    result = folder.load_result()
    if value == 2:
        assert contents(result) == {"a.csv": b"a,b", "b.csv": b"a,b"}
        assert not folder.work.exists()
    else:
        assert list(contents(result)) == ["a.csv"]
        assert any("b.csv" in warning for warning in result.warnings)
        assert (folder.work / "b.csv").exists()


def test_a_batch_task_drops_large_files_that_its_answer_does_not_name(server):
    script_code(server, "for name in ('wanted.txt', 'scratch.txt'): open(name, 'w').write('x' * 300_000)")
    server.script(writer="See wanted.txt.\nFINAL ANSWER: done")
    Path("questions.jsonl").write_text(json.dumps({"id": "1", "question": "Make one."}))
    main(["batch", "questions.jsonl", "--run-name", "files", *server.flags()])
    [folder] = RunFolder.all_in(odr.Settings().storage)
    assert list(contents(folder.load_result())) == ["wanted.txt"]
    assert [path.name for path in folder.made.iterdir()] == ["wanted.txt"]


def test_a_file_with_a_key_in_it_is_left_out(server):
    register_secrets({"SOME_API_KEY": "made-up-key-0123456789"})
    script_code(server, "with open('keys.txt', 'w') as file: file.write('made-up-key-' + '0123456789')")
    result = odr.ask("Copy it.", **server.settings())
    assert (result.files, result.unlisted_files) == ([], 1)


def test_files_follow_a_run_to_another_machine(server, tmp_path):
    script_code(server, "import os\nos.mkdir('out')\n" + write("out/a.csv"))
    result = odr.ask("Make one.", **server.settings())
    there = RunFolder(tmp_path / "runs" / result.run_id)
    receive(Sender(folder_of(result)).next_update(), there)
    shutil.rmtree(folder_of(result).path)
    assert contents(there.load_result()) == {"out/a.csv": b"a,b"}


def test_the_command_prints_the_answer_and_the_files_and_its_markdown_brings_the_chart(server, capsys):
    script_code(server, f"{CHART}\n{write('fake.png', '<script>')}")
    assert main(["ask", "Draw it.", "-o", "my answer.md", *server.flags()]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("done\n")
    assert Path(re.search(r"Files:\n +(.+chart\.png) \(\d+ B\)", printed)[1]).is_file()
    [address] = re.findall(r"!\[.*\]\((.+)\)", Path("my answer.md").read_text())
    assert Path(address.replace("%20", " ")).read_bytes().startswith(b"\x89PNG")


def test_the_server_gives_listed_files_only_and_never_as_a_page(server, tmp_path):
    page = "<script>alert(1)</script>"
    script_code(server, f"{CHART}\n{write('bericht ü#1.html', page)}{write('swapped.txt')}")
    result = odr.ask("Make a page.", **server.settings())
    folder, private = folder_of(result), tmp_path / "private.txt"
    private.write_text("private")
    (folder.made / "swapped.txt").unlink()
    (folder.made / "swapped.txt").symlink_to(private)
    stored = json.loads((folder.path / "result.json").read_text())
    stored["files"] += [{"name": name, "size": 1, "path": str(private)} for name in ("../events.jsonl", str(private))]
    (folder.path / "result.json").write_text(json.dumps(stored))
    with dashboard() as url:
        run = f"{url}/api/research/{result.run_id}"
        got = requests.get(f"{run}/files/bericht%20%C3%BC%231.html")
        assert got.text == page
        assert got.headers["Content-Type"] == "application/octet-stream"
        assert got.headers["Content-Disposition"].startswith("attachment")
        assert got.headers["Content-Security-Policy"].startswith("sandbox;")
        assert got.headers["X-Content-Type-Options"] == "nosniff"
        for name in ("swapped.txt", "..%2Fevents.jsonl", str(private), "missing", "%00", ""):
            assert requests.get(f"{run}/files/{name}").status_code == 404, name
        markdown = requests.get(f"{run}/export?format=md").text
    assert base64.b64decode(re.search(r"\(data:image/png;base64,(.+)\)", markdown)[1]).startswith(b"\x89PNG")
