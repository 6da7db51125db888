"""Requests generated from the OpenAPI schema. `FUZZ_EXAMPLES` makes it a longer search."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import requests

import open_deep_research as odr
from tests.support.dashboard import dashboard
from tests.support.scenes import QUESTION, script_lookup


def test_schemathesis_finds_no_server_error(server, site, monkeypatch):
    monkeypatch.setattr("open_deep_research.library.store.embedder_for", lambda settings: None)
    script_lookup(server, site)
    result = odr.ask(QUESTION, **server.settings())
    note = odr.Library().add("Marrow Point was built by Ada Quill.", topics="lights", sources=result.citations)
    spare = odr.Library().add("A note to remove.")
    server.scripts.clear()
    server.before = lambda prompt: "FINAL ANSWER: none"
    Path("output/validation").mkdir()
    Path("output/validation/a.jsonl").write_text('{"task_id": 1, "prediction": "41", "true_answer": "41"}\n')
    with dashboard(concurrency=1, max_steps=1, **server.settings(web=False)) as url:
        # With real ids, requests get past the 404.
        [batch] = requests.get(f"{url}/api/batches").json()
        ids = {"run_id": result.run_id, "source_id": result.citations[0].source_id, "batch_id": batch["batch_id"]}
        ids |= {"note_id": note.id, "other_id": batch["batch_id"]}
        shutil.copytree(Path("output/runs", result.run_id), "output/runs/spare")
        config = "".join(f'parameters.{name} = "{id}"\n' for name, id in ids.items())
        deleting = '[[operations]]\ninclude-operation-id = "delete_run"\nparameters.run_id = "spare"\n'
        deleting += f'[[operations]]\ninclude-operation-id = "remove_note"\nparameters.note_id = "{spare.id}"\n'
        Path("schemathesis.toml").write_text(config + deleting)
        flags = {
            "--checks": "not_a_server_error,response_schema_conformance,content_type_conformance",
            "--phases": "examples,coverage,fuzzing" if "FUZZ_EXAMPLES" in os.environ else "examples,fuzzing",
            "--max-examples": os.environ.get("FUZZ_EXAMPLES", "8"),
            "--seed": "1",
            "--suppress-health-check": "all",
            "--request-timeout": "60",
            "--generation-database": "none",
        }
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json"]
        ran = subprocess.run([*command, *map("=".join, flags.items())], capture_output=True, text=True)
    print(ran.stdout)
    assert ran.returncode == 0, ran.stderr
