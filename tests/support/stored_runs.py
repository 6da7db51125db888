"""Finished runs that no model made, for a long history."""

import json
import secrets
import time
from pathlib import Path

from open_deep_research.core.events import RunStarted
from open_deep_research.core.result import Result, Usage
from open_deep_research.runs.folder import RunFolder

DAY = 24 * 3600


def store_run(question, answer="41", *, at=None, kind="ask", status="answered", batch=None, **settings):
    """Gives its id. With a `status` of None it was interrupted."""
    at = at or time.time()
    run_id = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(at))}-{secrets.token_hex(3)}"
    folder = RunFolder(Path("output/runs", run_id))
    folder.path.mkdir(parents=True)
    started = RunStarted(seq=1, time=at, version="0", run_id=run_id, kind=kind, question=question, settings=settings)
    folder.events.write_text(started.model_dump_json() + "\n")
    if status:
        usage = Usage(model_calls=3, seconds=42, cost_usd=0.12)
        folder.save_result(Result(run_id=run_id, question=question, status=status, answer=answer, usage=usage))
    if batch:
        Path("output/batch").mkdir(exist_ok=True)
        row = {"task_id": run_id, "question": question, "prediction": answer, "true_answer": "41", "run_id": run_id}
        with Path(f"output/batch/{batch}.jsonl").open("a") as results:
            results.write(json.dumps(row) + "\n")
    return run_id
