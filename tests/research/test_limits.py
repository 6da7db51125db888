import threading
from pathlib import Path

import pytest

import open_deep_research as odr
from tests.support.model_server import call, code
from tests.support.scenes import (
    FACT,
    QUESTION,
    filler,
    page,
    refuse_past,
    script_calls,
    script_long_browse,
    script_lookup,
    script_survey,
)
from tests.support.storm import run_in_storm


def script_endless(server, site):
    url = site.add("/endless", page(FACT, *filler(900)))
    server.script(
        manager=code("print(search_agents(['lighthouse metres'] * 4))"),
        researcher=lambda prompt: call("page_down") if prompt.turn else call("visit_page", url=url),
        writer=lambda prompt: f"{prompt.label('41 metres') if FACT in prompt.last else ''}\nFINAL ANSWER: 41",
    )


@pytest.mark.parametrize("tokens", [1500, 6000, 40_000, 120_000])
def test_a_token_cap_holds_over_parallel_calls_and_the_reserve_buys_an_answer(server, site, tokens):
    script_endless(server, site)
    result = odr.ask(QUESTION, max_tokens=tokens, researchers=4, **server.settings())
    assert server.input_tokens + server.output_tokens == result.usage.tokens <= tokens
    assert (result.status, result.answer) == ("partial", "41")
    assert bool(result.citations) == (tokens >= 40_000)
    assert all("tokens]" in prompt.text for prompt in server.prompts if prompt.role != "writer")


def test_a_money_cap_holds(server, site):
    script_endless(server, site)
    result = odr.ask(QUESTION, max_cost=0.25, price="3,15", researchers=4, **server.settings())
    assert 0.05 < server.input_tokens * 3e-6 + server.output_tokens * 15e-6 <= 0.25
    assert result.status == "partial"
    assert "$0.2" in server.prompts[0].last


def test_a_money_cap_needs_a_price(server):
    with pytest.raises(odr.SetupError, match="--price"):
        odr.ask(QUESTION, max_cost=1, **server.settings())
    assert not server.prompts


def test_a_listed_model_has_its_price(server, site):
    script_lookup(server, site)
    result = odr.ask(QUESTION, max_cost=1, **server.settings(model_id="openai/gpt-4o"))
    assert result.usage.cost_usd == pytest.approx(server.input_tokens * 2.5e-6 + server.output_tokens * 1e-5)


@pytest.mark.parametrize("stuck", ["model", "page", "code"])
def test_the_time_limit_does_not_wait_for_whatever_hangs(server, site, stuck):
    release = threading.Event()
    script_calls(server, call("visit_page", url=site.add("/slow", lambda request: release.wait(200))))
    if stuck == "model":
        server.script(researcher=lambda prompt: release.wait(200) and "late")
    server.script(manager=code("while True: pass" if stuck == "code" else "print(search_agent('Go'))"))
    try:
        result = odr.ask(QUESTION, max_time=5, **server.settings())
    finally:
        release.set()
    assert (result.status, result.answer) == ("partial", "done")
    assert any("time limit" in warning for warning in result.warnings)


def test_three_hundred_steps_fit_a_small_window_and_the_log_grows_linearly(server, site):
    script_long_browse(server, site, 300)
    server.before = refuse_past(16_000)
    result = odr.ask(QUESTION, max_steps=300, context_window=16_000, **server.settings())
    researcher = server.seen_by("researcher")
    assert (result.status, result.citations[0].quote, len(researcher)) == ("answered", FACT, 300)
    assert next(step for step, prompt in enumerate(researcher) if FACT in prompt.text) == 3
    lines = Path("output/runs", result.run_id, "events.jsonl").read_bytes().splitlines()
    _, second, third = (sum(map(len, lines[n * len(lines) // 3 : (n + 1) * len(lines) // 3])) for n in range(3))
    assert third < second * 1.15


def test_a_shortened_result_can_be_opened_again(server, site):
    url = site.add("/long", page("Opening words. " * 30 + "The password is tern.", *filler(200)))

    def reopen(prompt):
        assert "tern" not in prompt.text
        return call("visit_page", url=prompt.label("Opening words"))

    script_calls(server, call("visit_page", url=url), *[call("page_down")] * 10, reopen)
    odr.ask(QUESTION, **server.settings())
    assert "The password is tern." in server.seen_by("researcher")[-1].last
    assert len(site.requests) == 1


@pytest.mark.parametrize("seed", range(8))
def test_a_run_ends_honestly_when_one_request_in_five_fails(seed, quick_retries, tmp_path):
    assert run_in_storm(seed, tmp_path).faults == []


@pytest.mark.parametrize("at_once", [3, 8])
def test_so_many_researchers_work_at_once(server, site, at_once):
    towers = [f"t{n}" for n in range(at_once * 2)]
    answer = script_survey(server, site, towers)
    together, events = threading.Barrier(at_once, timeout=60), []
    server.before = lambda prompt: prompt.role == "researcher" and not prompt.turn and together.wait() < 0
    settings = {"researchers": at_once} if at_once != 3 else {}
    assert odr.ask(QUESTION, on_event=events.append, **server.settings(**settings)).answer == answer
    changes = [{"span_started": 1, "span_ended": -1}.get(e.type, 0) for e in events if "researcher" in e.span]
    assert max(sum(changes[:n]) for n in range(len(changes))) == at_once
