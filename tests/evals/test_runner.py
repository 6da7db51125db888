import json
import shutil
import threading
from pathlib import Path

import pytest

from open_deep_research.cli.main import main
from open_deep_research.evals.ledger import Ledger
from open_deep_research.evals.marks import mark_run
from open_deep_research.evals.results import read_manifest, read_rows
from tests.support.batches import CALLS, RESULTS, assert_all_right, lines, number_in, script_sums, write_questions
from tests.support.model_server import call, code, error
from tests.support.scenes import script_calls

NOTEBOOK_KEYS = """agent_name question augmented_question prediction intermediate_steps parsing_error
iteration_limit_exceeded agent_error task task_id true_answer start_time end_time token_counts""".split()  # noqa: SIM905
PRICE = ("--price", "10,0")


@pytest.fixture
def batch(server):
    script_sums(server)
    return lambda *flags: main(["batch", "sums.jsonl", *server.flags(), *map(str, flags)])


def paid(server):
    return server.input_tokens * 10 / 1e6


def test_each_task_gets_one_line_and_a_second_go_pays_nothing(batch, server, capsys):
    write_questions(3, t2={"question": "What is twice #1#?", "answer": "secret-gold"})
    assert batch(*PRICE) == 0
    assert "2/3 right" in capsys.readouterr().err
    rows = sorted(lines(), key=lambda row: row["task_id"])
    assert [(row["prediction"], row["is_correct"]) for row in rows] == [("0", True), ("2", True), ("2", False)]
    assert set(NOTEBOOK_KEYS) < set(rows[0])
    assert sum(row["token_counts"]["input"] for row in rows) == server.input_tokens
    assert sum(row["cost_usd"] for row in rows) == pytest.approx(paid(server))
    assert rows[0]["intermediate_steps"][-1]["content"] == "FINAL ANSWER: 0"
    assert read_manifest(RESULTS)["task_ids"] == ["t0", "t1", "t2"]
    assert not any("secret-gold" in prompt.text for prompt in server.prompts)
    assert [p for p in Path("output").rglob("*") if p.is_file() and b"secret-gold" in p.read_bytes()] == [RESULTS]

    before = RESULTS.read_bytes()
    assert batch(*PRICE, "--json") == 0
    assert json.loads(capsys.readouterr().out)["cost_usd"] == pytest.approx(paid(server))
    assert (RESULTS.read_bytes(), len(server.prompts)) == (before, 3 * CALLS)


@pytest.mark.parametrize("cut", [1, 50])
def test_a_torn_last_line_is_made_again_from_the_run(batch, server, cut):
    write_questions(3)
    batch("--limit", 2)
    RESULTS.write_bytes(RESULTS.read_bytes()[:-cut])
    assert len(read_rows(RESULTS)) == (2 if cut == 1 else 1)
    batch()
    assert_all_right(3)
    assert server.replies == 3 * CALLS


@pytest.mark.parametrize("status", [400, 403])
def test_a_failed_task_stops_no_other_and_goes_on_from_its_log(batch, server, status):
    write_questions(3)
    server.before = lambda p: number_in(p) == 0 and p.turn == 1 and error(status, "Not that one")
    assert batch("--concurrency", 1) == 0
    assert [(row["status"], row["is_correct"]) for row in lines()] == [("failed", False), *[("answered", True)] * 2]
    server.before = lambda p: None
    batch()
    assert_all_right(3)
    assert server.replies == 3 * CALLS


def test_a_failure_in_the_recorded_replies_gets_a_new_run(batch, server):
    write_questions(1)
    server.before = lambda p: " "
    assert batch() == 1
    server.before = lambda p: None
    assert batch() == 0
    assert_all_right(1)


def test_missing_attachments_fail_only_their_tasks(batch):
    write_questions(4, **{f"t{n}": {"file": "notes.txt"} for n in range(3)})
    assert batch("--concurrency", 1) == 0
    assert ["notes.txt" in (row["agent_error"] or "") for row in lines()] == [True, True, True, False]
    Path("notes.txt").write_text("Nothing of note.")
    batch()
    assert_all_right(4)


@pytest.mark.parametrize(("status", "calls", "cause"), [(401, 1, "key"), (402, 1, "credit"), (404, 3, "not found")])
def test_a_bad_key_or_model_stops_the_batch(batch, server, capsys, status, calls, cause):
    write_questions(9)
    server.before = lambda p: error(status, "No")
    assert batch("--concurrency", 1) == 2
    assert len(server.prompts) == calls
    assert cause in capsys.readouterr().err.splitlines()[-1]


def test_a_second_process_is_refused(batch, server, capsys):
    write_questions(1)
    with Ledger(RESULTS):
        assert batch() == 2
    assert "Another process" in capsys.readouterr().err
    assert not server.prompts


@pytest.mark.parametrize("change", [["--model-id", "openai/other"], ["--writer-model", "openai/other"], ["--solo"]])
def test_another_method_is_refused(batch, capsys, change):
    write_questions(2)
    batch("--limit", 1)
    before = {path: path.read_bytes() for path in RESULTS.parent.glob("sums*")}
    assert batch(*change) == 2
    assert "--allow-changes" in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in before}


def test_changes_go_through_when_asked_for(batch, server):
    write_questions(2, t0={"question": "What is twice #7#?"})
    batch()
    write_questions(2)
    assert batch() == 2
    assert batch("--allow-changes", "--model-id", "openai/other") == 0
    assert_all_right(2)
    assert [row["agent_name"] for row in lines()] == [f"openai/{server.name}", "openai/other"]


def test_the_smolagents_examples_file_is_taken_up_and_a_newer_one_refused(batch, server, capsys):
    write_questions(2)
    old = {"task_id": "t0", "question": "What is twice #0#?", "prediction": "0", "agent_name": f"openai/{server.name}"}
    RESULTS.parent.mkdir(parents=True)
    RESULTS.write_text(2 * (json.dumps(old) + "\n"))
    assert batch("--model-id", "openai/other") == 2
    assert batch() == 0
    assert [row["task_id"] for row in lines()] == ["t0", "t1"]
    RESULTS.write_text(json.dumps(old | {"format_version": 2}) + "\n")
    assert batch() == 2
    assert "upgrade" in capsys.readouterr().err


@pytest.mark.parametrize("own_limit", [False, True])
def test_the_cost_limit_holds_over_resumes_and_spoils_no_answer(batch, server, own_limit):
    write_questions(12)
    batch(*PRICE, "--limit", 1)
    one = paid(server)
    flags = [*PRICE, "--concurrency", 4, *(["--max-cost", one * 3] if own_limit else [])]
    for _ in range(2):
        assert batch(*flags, "--max-batch-cost", one * 7) == 1
        assert one * 3 < paid(server) <= one * 7
        assert all(row["is_correct"] and row["status"] == "answered" for row in lines())
    assert batch(*flags, "--max-batch-cost", one * 100) == 0
    assert_all_right(12)
    assert server.replies == 12 * CALLS


def test_a_task_that_the_cost_limit_cuts_short_goes_on_later(batch, server):
    write_questions(1)
    batch(*PRICE, "--run-name", "trial")
    one, server.replies = paid(server), 0
    for share in (0.3, 1, 1.5, 2, 2.5):
        batch(*PRICE, "--max-batch-cost", one * share)
        assert paid(server) - one <= one * share
        assert all(row["status"] == "answered" for row in lines())
    batch(*PRICE)
    assert_all_right(1)
    assert server.replies == CALLS


def test_the_time_limit_keeps_no_unfinished_task(batch, server, capsys):
    write_questions(2)
    released = threading.Event()
    server.before = lambda p: not released.wait(60)
    assert batch("--max-batch-time", 0.5) == 1
    released.set()
    assert "time limit with 2 tasks left" in capsys.readouterr().err
    assert lines() == []
    shutil.rmtree("output/runs")
    batch()
    assert_all_right(2)


def test_a_published_benchmark_is_judged_and_kept_from_its_answers(server):
    Path("test.tsv").write_text("\tPrompt\tAnswer\treasoning_types\twiki_links\n0\tWho?\tMs Gold\tTemporal\t[]\n")
    server.script(manager=code("final_answer('She')"), writer="FINAL ANSWER: She", other="VERDICT: correct")
    assert main(["batch", "test.tsv", *server.flags(), *PRICE]) == 0
    [row] = lines(Path("output/batch/test.jsonl"))
    assert row["is_correct"] is True
    assert row["cost_usd"] + row["judge_cost_usd"] == pytest.approx(paid(server))
    events = Path("output/runs", row["run_id"], "events.jsonl").read_text()
    assert "gaia-benchmark" in events
    assert "Ms Gold" not in events


def test_a_row_says_when_steps_ran_out_or_code_did_not_parse(batch, server):
    write_questions(1)
    server.script(manager=[code("total = = 1"), code("print(1)")], researcher=call("final_answer", answer=""))
    batch("--max-steps", 2)
    assert [(row["parsing_error"], row["iteration_limit_exceeded"]) for row in lines()] == [(True, True)]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--run-name", "../up"], "--run-name"),
        (["--task-id", "t9"], "t9"),
        (["--level", "2"], "level 2"),
        (["--max-batch-time", "nan"], "above zero"),
        (["--max-batch-cost", "1"], "--max-batch-cost cannot hold"),
        (["--max-batch-cost", "1", "--scheduler", "127.0.0.1:1"], "needs --max-cost"),
    ],
)
def test_mistakes_are_named(batch, server, capsys, flags, cause):
    write_questions(1)
    assert batch(*flags) == 2
    assert cause in capsys.readouterr().err
    assert not server.prompts


@pytest.mark.parametrize("task_id", ["t0", None])
def test_a_corrected_gold_answer_is_marked_again_for_nothing(batch, server, task_id):
    for gold, is_correct in (("7", False), ("0", True)):
        write_questions(1, t0={"id": task_id, "answer": gold})
        assert batch() == 0
        assert [(row["true_answer"], row["is_correct"]) for row in lines()] == [(gold, is_correct)]
    assert (server.replies, len(read_manifest(RESULTS)["task_ids"])) == (CALLS, 1)


def test_gold_answers_among_the_documents_are_hidden(batch, server):
    write_questions(2, t0={"answer": "secret-gold"})
    Path("sums.md").write_text("What is twice a number? Its double.")
    files = [path.absolute().as_uri() for path in (Path("sums.jsonl"), RESULTS)]
    script_calls(server, [call("web_search", query="What is twice"), *(call("visit_page", url=url) for url in files)])
    assert batch("--docs", ".", "--concurrency", 1) == 0
    shown = "".join(prompt.text for prompt in server.prompts)
    assert ("Its double" in shown, "secret-gold" in shown) == (True, False)


def test_a_wrong_answer_at_a_cap_is_counted_as_that(batch, capsys):
    write_questions(1)
    batch("--max-tokens", 1000)
    assert [(row["status"], row["stopped_by"]) for row in lines()] == [("partial", "limit")]
    assert mark_run(RESULTS).marks["t0"].outcome == "limit_reached"


def test_an_export_finds_a_batchs_runs_and_never_overwrites_its_results(batch, capsys):
    write_questions(2, t1={"answer": "wrong"})
    batch("--output-dir", "elsewhere")
    results = Path("elsewhere/batch/sums.jsonl")
    export = ["runs", "export", "--batch", str(results), "--only-correct", "-o"]
    assert (main([*export, str(results)]), len(lines(results))) == (2, 2)
    assert main([*export, "chats.jsonl"]) == 0
    [right] = [row["run_id"] for row in lines(results) if row["is_correct"]]
    assert {row["run_id"] for row in lines(Path("chats.jsonl"))} == {right}
    assert main(["runs", "show", right, "--output-dir", "elsewhere", "--json", "-o", "answer.html"]) == 0
    assert "twice" in Path("answer.html").read_text()
