"""What goes wrong with models, over each wire format."""

import json
import threading
import time
from itertools import pairwise

import pytest

import open_deep_research as odr
from tests.support.model_server import Said, call, code, error
from tests.support.scenes import (
    FACT,
    QUESTION,
    final,
    page,
    refuse_past,
    report,
    script_calls,
    script_code,
    script_long_browse,
    script_lookup,
    script_survey,
)
from tests.support.site import Response


@pytest.fixture(params=["openai", "anthropic"])
def ask(request, server, quick_retries):
    return lambda **settings: odr.ask(QUESTION, **server.settings(request.param, **settings))


def fail_first(server, *responses):
    waiting = list(responses)
    server.before = lambda prompt: waiting.pop(0) if waiting else None


def test_it_waits_as_long_as_it_is_told_and_says_so(server, site, ask):
    script_lookup(server, site)
    fail_first(server, *[error(429, "Slow down", retry_after="0.3")] * 3)
    events = []
    assert ask(on_event=events.append).answer == "41"
    assert sum("waiting 0.3 s" in getattr(event, "message", "") for event in events) == 3
    assert next(event.time for event in events if event.type == "model_called") - events[0].time >= 0.9


@pytest.mark.parametrize(
    "trouble", [error(500, "Oops"), error(529, "Overloaded"), Response("<html>", 502), Response(None)]
)
def test_passing_trouble_is_retried(server, site, ask, trouble):
    script_lookup(server, site)
    fail_first(server, *[trouble] * 3)
    result = ask()
    assert (result.status, result.usage.model_calls) == ("answered", 5)


@pytest.mark.parametrize(
    ("wait", "limit", "why"), [("0", None, "tried 8 times"), ("49210", None, "49,210 s"), ("100", 60, "time limit")]
)
def test_a_lasting_rate_limit_ends_the_run_so_that_it_can_be_resumed(server, site, ask, wait, limit, why):
    script_lookup(server, site)
    server.before = lambda prompt: len(server.prompts) > 2 and error(429, "Slow down", retry_after=wait)
    result = ask(max_time=limit)
    assert result.status == "failed"
    assert "rate limited" in result.error
    assert why in result.error
    server.before = lambda prompt: None
    assert odr.resume(result.run_id).answer == "41"
    assert server.replies == 5


def test_one_callers_rate_limit_holds_back_the_others(server, site, ask):
    script_survey(server, site, ("north", "south"))
    both, arrivals = threading.Barrier(2, timeout=30), []

    def limit(prompt):
        if prompt.role == "researcher":
            arrivals.append(time.monotonic())
            if len(arrivals) <= 2:
                if both.wait():
                    return error(429, "Slow down", retry_after="1.5")
                time.sleep(0.7)
        return None

    server.before = limit
    assert ask().answer == "30"
    assert arrivals[2] - arrivals[1] >= 1.5


def test_a_refused_key_is_not_retried(server, ask, request):
    fail_first(server, error(401, "Who are you?"))
    with pytest.raises(odr.SetupError, match=f"{request.node.callspec.params['ask'].upper()}_API_KEY"):
        ask()
    assert len(server.prompts) == 1


def test_parameters_that_models_refuse_are_never_sent_or_dropped_for_good(server, site, ask):
    script_lookup(server, site)
    server.before = lambda prompt: "temperature" in prompt.body and error(400, "Unsupported parameter: 'temperature'")
    assert ask(temperature=0.5, reasoning_effort="high").answer == "41"
    assert sum("temperature" in prompt.body for prompt in server.prompts) == 1
    assert not any({"stop", "stop_sequences", "tool_choice"} & set(prompt.body) for prompt in server.prompts)


def test_a_model_without_tool_calling_gets_its_tools_in_the_prompt(server, site, ask):
    url = script_lookup(server, site)
    server.before = lambda prompt: prompt.body.get("tools") and error(400, "This model does not support tools")
    server.script(researcher=lambda prompt: json.dumps(report(prompt) if prompt.turn else call("visit_page", url=url)))
    assert FACT in ask().citations[0].quote
    assert "visit_page" in server.seen_by("researcher")[-1].texts[0]


def test_a_fallback_model_stands_in(server, site, ask, request):
    script_lookup(server, site)
    server.before = lambda prompt: prompt.body["model"] != "spare" and error(503, "Down")
    result = ask(fallback_model=f"{request.node.callspec.params['ask']}/spare")
    assert result.answer == "41"
    assert "spare was used as a fallback" in result.warnings[0]


@pytest.mark.parametrize("window", [4000, 16000])
@pytest.mark.parametrize("told", [True, False])
def test_thirty_pages_are_read_through_a_small_window(server, site, ask, window, told):
    script_long_browse(server, site, 32)
    server.before = refuse_past(window, "prompt is too long: 142900 tokens is more than it takes")
    result = ask(max_steps=40, context_window=window if told else None)
    assert (result.status, result.citations[0].quote) == ("answered", FACT)
    assert len(server.prompts) - server.replies <= (0 if told else 4)


@pytest.mark.parametrize("content", ["", None])
def test_empty_replies_fail_the_run(server, ask, content):
    server.script(manager=Said(content))
    assert ask().status == "failed"


@pytest.mark.parametrize(
    "form",
    [
        lambda url: '<think>Maybe {"name": "page_up"}</think>\n' + json.dumps(call("visit_page", url=url)),
        lambda url: f"I will look.\n```json\n{json.dumps([call('visit_page', url=url)])}\n```",
        lambda url: (
            f"<tool_call>{json.dumps({'name': 'visit_page', 'arguments': json.dumps({'url': url})})}</tool_call>"
        ),
        lambda url: (
            f"Is it <100 ft? {json.dumps(call('page_up'))}\n</think>\n{json.dumps(call('visit_page', url=url))}"
        ),
        lambda url: f"{call('visit_page', url=url)}\nThe page says that it is 90 metres tall.",
        lambda url: call("visit_page", link=url),
        lambda url: call("visit_page", url=url) | {"raw": json.dumps(json.dumps({"url": url}))},
        lambda url: call("visit_page", url=url) | {"raw": url},
    ],
)
def test_a_call_is_understood_however_it_is_written(server, site, ask, form):
    script_calls(server, form(site.add("/a", page(FACT))))
    ask()
    assert FACT in server.seen_by("researcher")[1].last


def test_prose_is_asked_about_once_and_then_taken_as_the_report(server, ask):
    script_calls(server, call("web_search", query="tower"), "Let me think.", "I know of no such tower.")
    ask()
    assert "Call a tool" in server.seen_by("researcher")[2].last
    assert "I know of no such tower." in server.seen_by("manager")[1].last


def test_only_the_action_runs(server, ask):
    script_code(server)
    server.script(
        manager=["Not <code>print('thought')</code>, but:\n```python\nprint('action')\n```", code("final_answer(1)")]
    )
    ask()
    assert server.seen_by("manager")[1].last.startswith("Output:\naction\n")


def test_a_reply_that_was_cut_off_is_continued_and_a_whole_one_is_not(server, ask):
    script_code(server)
    server.script(writer=[Said("It is because of th", cut_off=True), "e tide.\nFINAL ANSWER: tide", "never asked for"])
    result = ask()
    assert (result.explanation, result.answer, len(server.seen_by("writer"))) == (
        "It is because of the tide.",
        "tide",
        2,
    )


@pytest.mark.parametrize("pages", [1, 2])
def test_a_researcher_in_a_loop_is_told_and_then_made_to_answer(server, site, ask, pages):
    urls = [script_lookup(server, site), site.add("/other", page("Other."))][:pages]
    server.script(
        researcher=lambda p: report(p) if "must stop" in p.last else call("visit_page", url=urls[p.turn % pages])
    )
    result = ask()
    assert (result.answer, len(server.seen_by("researcher"))) == ("41", pages + 4)
    assert "done exactly this before" in server.seen_by("researcher")[pages + 1].last
    assert "repeating itself" in result.warnings[0]


def test_a_manager_in_a_loop_is_stopped(server, site, ask):
    script_lookup(server, site)
    server.script(manager=lambda prompt: code("print(1)" if prompt.turn else "search_agent('Go')"), writer=final)
    result = ask()
    assert (result.status, result.answer, len(server.seen_by("manager"))) == ("partial", "41", 5)


def test_one_of_four_researchers_fails_and_the_gap_is_stated(server, site, ask):
    script_survey(server, site, ("north", "south", "east", "west"))
    server.before = lambda prompt: prompt.task.startswith("west") and error(500, "Oops")
    result = ask(researchers=4)
    assert (result.answer, len(result.citations)) == ("60", 3)
    assert "“west tower” is incomplete" in result.warnings[0]
    assert "[Incomplete: the researcher failed" in server.seen_by("manager")[1].last
    assert (result.usage.input_tokens, result.usage.output_tokens) == (server.input_tokens, server.output_tokens)


def test_nothing_invented_is_cited(server, ask):
    script_code(server)
    server.script(writer="See https://made.example/up [@abcdefg].\nFINAL ANSWER: 9")
    result = ask()
    assert (result.citations, "made.example" in result.explanation) == ([], False)
    assert "unsupported" in result.warnings[-1]


def test_prompts_only_grow_and_anthropics_carry_cache_markers(server, site, ask, request):
    script_long_browse(server, site, 6)
    ask()
    prompts = server.seen_by("researcher")
    assert all(later.text.startswith(earlier.text) for earlier, later in pairwise(prompts))
    expected = 2 if request.node.callspec.params["ask"] == "anthropic" else 0
    assert {json.dumps(prompt.body).count("cache_control") for prompt in prompts} == {expected}
    assert all("cache_control" in json.dumps(prompt.body["messages"][-1]) for prompt in prompts) == bool(expected)


def test_a_models_own_limit_on_replies_is_learnt(ask, server):
    script_code(server)
    too_large = error(400, "max_tokens is too large: 16384. This model supports at most 2048 completion tokens.")
    server.before = lambda prompt: prompt.body["max_tokens"] > 2048 and too_large
    assert ask(max_tokens=100_000, web=False).answer == "done"
    assert [prompt.body["max_tokens"] for prompt in server.prompts] == [16384, 2048, 2048]


@pytest.mark.parametrize(
    "message",
    [
        "Please reduce the length of the messages or completion.",
        "Your request exceeded model token limit",
        "This model's maximum prompt length is {limit} but the request contains {sent} tokens.",
        "Range of input length should be [1, {limit}]",
    ],
)
def test_an_overflow_is_known_in_other_words(ask, server, site, message):
    script_long_browse(server, site, 8)
    server.before = refuse_past(6000, message)
    result = ask()
    assert (result.status, result.warnings) == ("answered", [])
    assert any(prompt.tokens > 6000 for prompt in server.prompts)
