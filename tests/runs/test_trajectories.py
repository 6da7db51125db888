import json
from pathlib import Path

import pytest
from smolagents import OpenAIModel

import open_deep_research as odr
from open_deep_research.core.events import Diverged, ModelCalled
from open_deep_research.core.result import Usage
from open_deep_research.runs.log import EventLog, read_events
from open_deep_research.runs.span import Span
from open_deep_research.runs.trajectories import trajectories
from tests.support.model_server import Said, call, error
from tests.support.scenes import QUESTION, filler, page, report, script_calls, script_lookup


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
        assert row["format_version"] == 1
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


def as_text(name, **arguments):
    return json.dumps(call(name, **arguments))


def without_tool_calling(server, route):
    if route == "object":
        return {"model": OpenAIModel(server.name, api_base=f"{server.url}/v1", api_key="x"), "allow_host": "127.0.0.1"}
    server.before = lambda prompt: prompt.body.get("tools") and error(400, "this model does not support tools")
    return server.settings()


def examples(rows):
    """Each turn that a trainer would learn, with the roles and texts before it."""
    for row in rows:
        turns = [(message["role"], message["content"]) for message in row["messages"]]
        for n in range(row["prompt_messages"], len(turns)):
            if turns[n][0] == "assistant":
                yield turns[:n], turns[n][1]


def received(server):
    answered = [prompt for prompt in server.seen_by("researcher") if not prompt.body.get("tools")]
    return [[(m["role"], text) for m, text in zip(p.body["messages"], p.texts, strict=True)] for p in answered]


@pytest.mark.parametrize("route", ["refused", "object"])
def test_rows_of_a_model_without_tool_calling_are_what_it_saw_and_wrote(server, site, route):
    urls = [site.add(f"/{n}", page(*filler(2, f"harbour{n}"))) for n in range(4)]
    replies = [
        as_text("visit_page", url=urls[0]),
        "Next.\n" + as_text("visit_page", url=urls[1]),
        "<think>Hm.</think>```json\n" + as_text("visit_page", url=urls[2]) + "\n```",
        as_text("visit_page", url=urls[3]),
        as_text("final_answer", answer="41"),
    ]
    server.script(researcher=replies, writer="FINAL ANSWER: 41")
    result = odr.ask(QUESTION, solo=True, **without_tool_calling(server, route))
    rows = [row for row in rows_of(result) if row["messages"][0]["content"].startswith("You are a researcher")]
    assert list(examples(rows)) == list(zip(received(server), replies, strict=True))
    assert "visit_page" in rows[0]["messages"][0]["content"]
    assert [row["tools"] for row in rows] == [[], []]
    # Only the third reply was kept in another form.
    assert [row["prompt_messages"] for row in rows] == [2, 8]
    events = read_events(Path("output/runs", result.run_id, "events.jsonl"))
    logged = [event for event in events if isinstance(event, ModelCalled) and event.span == rows[0]["agent"]]
    assert [len(event.messages) for event in logged[:5]] == [2] * 5


def test_reasoning_that_a_server_will_not_take_back_is_in_no_later_prompt(server, site):
    url = script_lookup(server, site)
    thinking = Said(calls=[call("visit_page", url=url)], fields={"reasoning_content": "Open it."})
    server.script(researcher=[thinking, report])
    refusal = error(400, "Unrecognized field: reasoning_content is not allowed")
    server.before = lambda prompt: any("reasoning_content" in each for each in prompt.body["messages"]) and refusal
    first, second = [row for row in rows_of(odr.ask(QUESTION, **server.settings())) if row["role"] == "researcher"]
    assert first["messages"][2]["reasoning_content"] == "Open it."
    assert "reasoning_content" not in second["messages"][2]
    assert second["prompt_messages"] == 4


def test_a_call_that_the_agent_keeps_as_text_stays_a_call(server, site):
    url = script_lookup(server, site)
    server.script(researcher=[call("final_answer", answer="40"), call("visit_page", url=url), report])
    first, second = [row for row in rows_of(odr.ask(QUESTION, **server.settings())) if row["role"] == "researcher"]
    assert first["messages"][2]["tool_calls"][0]["function"]["arguments"] == {"answer": "40"}
    assert second["messages"][2] == {"role": "assistant", "content": "40"}
    assert second["prompt_messages"] == 4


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
        {"text": "It is 4", "cut_off": True},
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
