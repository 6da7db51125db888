"""The `profile` setting in the rest of the product."""

import pytest
import requests

from open_deep_research import SetupError, ask, create_agent, make_table, write_report
from open_deep_research.cli.main import main
from open_deep_research.training.rows import Trace, read_rows
from tests.server.test_api import ended
from tests.support.dashboard import dashboard
from tests.support.model_server import call, code, error
from tests.support.training import QUESTION, SEARCHES, data_folder

ANSWER = "answer: Tarn [1][2]"


@pytest.fixture
def data(tmp_path):
    return data_folder(tmp_path / "data")


def test_a_server_resumes_a_run_in_its_own_profile_and_exports_rows_to_train_on(data, server, tmp_path):
    server.script(other=[*SEARCHES, error(400, "The engine is asleep"), ANSWER])
    failed = ask(QUESTION.question, docs=data.corpus, profile="compact", **server.settings())
    with dashboard(docs=data.corpus, **server.settings()) as url:
        assert requests.post(f"{url}/api/research/{failed.run_id}/resume").status_code == 202
        assert ended(f"{url}/api/research/{failed.run_id}")["result"]["answer"] == "Tarn"
        (tmp_path / "rows.jsonl").write_bytes(requests.get(f"{url}/api/training-rows").content)
    assert len(server.prompts) == 4
    [exported], [gold] = (read_rows(file, Trace) for file in (tmp_path / "rows.jsonl", data.gold_traces("compact")))
    assert (exported.messages, exported.prompt_messages) == (gold.messages, gold.prompt_messages)


def test_a_batch_does_not_mix_profiles(data, server, capsys):
    server.script(other=[*SEARCHES, ANSWER])
    batch = ["batch", str(data.questions), "--docs", str(data.corpus), *server.flags(), "--run-name", "mixed"]
    assert [main([*batch, "--profile", profile]) for profile in ("compact", "compact", "rounds")] == [0, 0, 2]
    assert "profile compact, not rounds" in capsys.readouterr().err


def test_a_follow_up_keeps_the_profile_only_with_its_researcher(data, server):
    server.script(other=[*SEARCHES, ANSWER, "answer: 1902"])
    first = ask(QUESTION.question, docs=data.corpus, profile="compact", **server.settings())
    assert ask("When did it open?", follows=first.run_id).answer == "1902"
    server.script(
        manager=[code("search_agent('When?')"), code("final_answer('1902')")],
        researcher=[call("web_search", query="Oru"), call("final_answer", answer="1902")],
        writer="FINAL ANSWER: 1902",
    )
    ask("When did it open?", follows=first.run_id, researcher_model="openai/large")
    assert {prompt.body["model"] for prompt in server.seen_by("researcher")} == {"large"}


def test_a_compact_model_is_refused_for_work_that_it_never_learnt(data, server):
    settings = server.settings(docs=data.corpus, profile="compact")
    for work in (
        lambda: write_report("Bridges", **settings),
        lambda: make_table("Bridges", columns=["Built: When?"], rows=["Oru"], **settings),
        lambda: create_agent(**settings),
    ):
        with pytest.raises(SetupError, match="--researcher-model"):
            work()
    assert not server.prompts
