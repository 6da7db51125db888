import json
import re
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas as pd
from reportlab.pdfgen.canvas import Canvas

from open_deep_research.cli.main import main
from tests.support.batches import lines
from tests.support.files import zipped
from tests.support.media import printed, recorded, saved, spoken
from tests.support.model_server import code
from tests.support.scenes import PROJECT

ANSWERS = {"xlsx": "heron", "pdf": "otter", "png": "badger", "mp3": "window", "zip": "marten", "": "nothing"}


def make_gaia(folder):
    folder.mkdir(parents=True)
    book = openpyxl.Workbook()
    book.active.append(["The word is heron"])
    book.save(folder / "a.xlsx")
    canvas = Canvas(str(folder / "a.pdf"))
    canvas.drawString(72, 720, "The word is otter")
    canvas.save()
    (folder / "a.png").write_bytes(saved(printed("The word is badger")))
    (folder / "a.mp3").write_bytes(recorded(spoken("Please open the window."), container="mp3", codec="mp3"))
    (folder / "a.zip").write_bytes(zipped({"inner/note.txt": "The word is marten"}))
    rows = [
        {
            "task_id": f"task-{kind}",
            "Question": "Which word?",
            "Level": str(1 + number % 3),
            "Final answer": f"{answer.upper()}!!",
            "file_name": kind and f"a.{kind}",
            "file_path": kind and f"2023/validation/a.{kind}",
            "Annotator Metadata": {"Steps": "The annotator's own notes"},
        }
        for number, (kind, answer) in enumerate(ANSWERS.items())
    ]
    pd.DataFrame(rows).to_parquet(folder / "metadata.parquet")


def test_a_made_up_gaia_runs_to_a_submission(server, monkeypatch):
    """The model can only repeat a word that an attachment has shown it."""
    monkeypatch.setenv("ODR_SPEECH_MODEL", "openai/whisper-tiny")
    make_gaia(Path("gaia/2023/validation"))

    def manager(prompt):
        word = re.search(r"(?:word is|open the) (\w+)", prompt.task, re.IGNORECASE)
        return code(f"final_answer('Word={word[1].lower() if word else 'nothing'}')")

    server.script(manager=manager, writer=lambda p: "FINAL ANSWER: " + re.findall(r"Word=(\w+)", p.last)[-1])
    command = [sys.executable, PROJECT / "run_gaia.py", "--run-name", "trial", "--data-dir", "gaia", *server.flags()]
    subprocess.run([*command, "--concurrency", "3", "--set-to-run", "validation", "--use-raw-dataset"], check=True)

    results = Path("output/validation/trial.jsonl")
    assert sorted((row["task"], row["is_correct"]) for row in lines(results)) == [(n, True) for n in "112233"]
    assert main(["score", str(results), "--submission", "submission.jsonl"]) == 0
    submitted = {row["task_id"]: row["model_answer"] for row in lines(Path("submission.jsonl"))}
    assert submitted == {f"task-{kind}": answer for kind, answer in ANSWERS.items()}

    seen = [json.dumps(prompt.body).encode() for prompt in server.prompts]
    seen += [path.read_bytes() for path in Path("output/runs").rglob("*") if path.is_file()]
    for secret in ["annotator's own", *(f"{answer.upper()}!!" for answer in ANSWERS.values())]:
        assert not any(secret.encode() in text for text in seen)
