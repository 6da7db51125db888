"""Runs that release 0.1.0 stored, each ending in a way that later releases may handle otherwise.

The model was scripted, except in call-in-python-spelling, where it was SmolLM3-3B.
However new runs behave, these must replay and resume as they were. Never edit them: add newer ones.
"""

import json
import shutil
from pathlib import Path

import pytest

import open_deep_research as odr
from tests.support.model_server import Said, error

SAMPLES = Path(__file__).parent / "1-agents"
NAMES = sorted(folder.name for folder in SAMPLES.iterdir())


@pytest.fixture(autouse=True)
def no_embeddings(monkeypatch):
    monkeypatch.setenv("ODR_EMBEDDING_MODEL", "none")


def assert_same_result(result, name):
    stored = odr.Result.model_validate_json((SAMPLES / name / "result.json").read_text())
    assert result.status == stored.status
    if stored.report:
        assert result.report.body == stored.report.body
    else:
        assert result.answer == stored.answer
    assert [(each.url, each.quote) for each in result.citations] == [(e.url, e.quote) for e in stored.citations]
    assert [(claim.text, claim.status) for claim in result.claims] == [(c.text, c.status) for c in stored.claims]
    assert result.attempts == stored.attempts
    assert result.usage.model_calls == stored.usage.model_calls
    # Counted, since their wording may change. A replay or resume that leaves the log adds one.
    assert len(result.warnings) == len(stored.warnings), result.warnings


@pytest.mark.parametrize("name", NAMES)
def test_a_run_replays_as_it_was(name):
    replayed = odr.replay(SAMPLES / name)
    assert [warning for warning in replayed.warnings if "differs" in warning] == []
    assert_same_result(replayed, name)


def as_scripted(reply):
    calls = [{"id": call["id"], "name": call["name"], "raw": call["arguments"]} for call in reply.get("tool_calls", [])]
    return Said(reply.get("text"), calls)


@pytest.mark.parametrize(
    ("name", "calls_lost"),
    [
        ("answer-is-a-sentence", 3),
        ("deep-claim-disputed", 1),
        ("heavy-attempts-differ", 3),
        # Not heavy-near-answers: its attempts differ, so a resume rightly adds the check that 0.1.0 skipped.
        ("manager-answers-alone", 1),
        ("manager-defines-search-agent", 2),
        ("manager-imports-search-agent", 2),
        ("quick-uncited", 1),
        ("report-with-library", 2),
        ("solo-without-tools", 1),
        ("stopped-by-max-steps", 2),
    ],
)
def test_a_run_that_was_cut_off_pays_only_for_the_calls_that_it_lost(server, name, calls_lost):
    copy = Path(shutil.copytree(SAMPLES / name, "cut", ignore=shutil.ignore_patterns("result.json")))
    lines = (copy / "events.jsonl").read_text().splitlines(keepends=True)
    calls = {number: event for number, event in enumerate(map(json.loads, lines)) if event["type"] == "model_called"}
    lost = list(calls)[-calls_lost:]
    (copy / "events.jsonl").write_text("".join(lines[: lost[0]]))
    replies = iter([as_scripted(calls[number]["reply"]) for number in lost])
    server.before = lambda prompt: next(replies, error(400, "The stored run made no such call"))

    resumed = odr.resume(copy, api_base=f"{server.url}/v1", home=Path("home"))

    assert len(server.prompts) == calls_lost
    assert_same_result(resumed, name)
