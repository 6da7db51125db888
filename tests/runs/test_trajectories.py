from pathlib import Path

import pytest

import open_deep_research as odr
from open_deep_research.core.events import Diverged, ModelCalled
from open_deep_research.core.result import Usage
from open_deep_research.runs.log import EventLog, read_events
from open_deep_research.runs.span import Span
from open_deep_research.runs.trajectories import trajectories
from tests.support.model_server import call
from tests.support.scenes import QUESTION, filler, page, script_calls, script_lookup


def rows_of(result):
    return list(trajectories(read_events(Path("output/runs", result.run_id, "events.jsonl"))))


def own_prompts(row):
    """The texts before each turn that the row presents as the model's own."""
    texts = [message["content"] for message in row["messages"]]
    turns = [n for n, message in enumerate(row["messages"]) if message["role"] == "assistant"]
    return [texts[:n] for n in turns if n >= row["prompt_messages"]]


def sent(prompts):
    return [[message.get("content") or "" for message in prompt.body["messages"]] for prompt in prompts]


def test_each_agent_gives_one_row(server, site):
    url = script_lookup(server, site)
    result = odr.ask(QUESTION, **server.settings())
    manager, researcher, writer = rows = rows_of(result)
    assert [row["role"] for row in rows] == ["manager", "researcher", "writer"]
    for row in rows:
        assert (row["run_id"], row["model"]) == (result.run_id, f"openai/{server.name}")
        assert own_prompts(row) == sent(server.seen_by(row["role"]))
    assert (manager["tools"], researcher["tools"]) == ([], server.seen_by("researcher")[0].body["tools"])
    _, _, visit, seen, report = researcher["messages"]
    assert visit["tool_calls"][0]["function"] == {"name": "visit_page", "arguments": {"url": url}}
    assert seen["tool_call_id"] == visit["tool_calls"][0]["id"]
    assert "41 metres" in report["tool_calls"][0]["function"]["arguments"]["answer"]
    assert writer["messages"][-1]["content"].endswith("FINAL ANSWER: 41")


def test_shortened_history_starts_a_new_row_and_every_reply_counts_once(server, site):
    urls = [site.add(f"/{n}", page(*filler(12, f"harbour{n}"))) for n in range(14)]
    script_calls(server, *(call("visit_page", url=url) for url in urls))
    result = odr.ask(QUESTION, context_window=12_000, **server.settings())
    rows = [row for row in rows_of(result) if row["role"] == "researcher"]
    assert 1 < len(rows) < len(urls)
    assert [prompt for row in rows for prompt in own_prompts(row)] == sent(server.seen_by("researcher"))


def chat(*texts):
    return [{"role": "assistant" if n % 2 else "user", "content": text} for n, text in enumerate(texts)]


class Recording:
    def __init__(self):
        self.events = []
        self.span = Span(EventLog(listeners=[self.events.append]))

    def add(self, messages, text="", role="manager", model="m", **reply):
        about = {"key": "", "kept": 0, "role": role, "model": model, "usage": Usage()}
        self.span.log_call(ModelCalled(messages=messages, tools=[], reply={"text": text, **reply}, **about))

    def texts(self):
        return [[message["content"] for message in row["messages"]] for row in trajectories(self.events)]


def test_a_side_question_does_not_break_the_conversation():
    log = Recording()
    log.add(chat("q"), "a")
    log.add(chat("plan?"), "plan", role="planner")
    log.add(chat("q", "a", "more"), "b")
    assert log.texts() == [["q", "a", "more", "b"], ["plan?", "plan"]]


def test_a_fallback_models_turns_get_their_own_row():
    log = Recording()
    log.add(chat("q"), "a")
    log.add(chat("q", "a", "more"), "b", model="other")
    assert [(row["model"], row["prompt_messages"]) for row in trajectories(log.events)] == [("m", 1), ("other", 3)]


@pytest.mark.parametrize(
    "reply",
    [
        {"text": " \n"},
        {"text": "41", "model": "embedded"},
        {"text": "A tower", "role": "vision"},
        {"tool_calls": [{"id": "1", "name": "visit_page", "arguments": '{"url": "ht'}]},
    ],
)
def test_what_is_no_example_is_left_out(reply):
    log = Recording()
    log.add(chat("q"), **reply)
    log.add(chat("q"), "a")
    assert log.texts() == [["q", "a"]]


def test_calls_that_a_resume_made_void_are_left_out():
    log = Recording()
    log.add(chat("q"), "a")
    log.add(chat("q", "a", "old"), "void")
    log.span.emit(Diverged(since=2))
    log.add(chat("q", "a", "new"), "b")
    assert log.texts() == [["q", "a", "new", "b"]]


def test_a_providers_own_fields_are_dropped():
    log, signed = Recording(), {"thinking_blocks": [{"signature": "abc"}]}
    log.add([message | signed for message in chat("q", "a", "more")], "b", reasoning=signed)
    assert next(trajectories(log.events))["messages"] == chat("q", "a", "more", "b")
