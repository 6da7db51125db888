"""Outages and limits that only some agents meet: the result says so, and a resume gets past them."""

import pytest
from smolagents import LiteLLMModel

import open_deep_research as odr
from open_deep_research.core.budget import Budget, Limits
from tests.support.model_server import ModelServer, call, code, error
from tests.support.reports import TOPIC, script_report
from tests.support.scenes import QUESTION, final, script_code, script_lookup, script_survey


def down_for(role, words="", reply=None):
    return lambda prompt: prompt.role == role and words in prompt.task and (reply or error(400, "Not now"))


def script_giving_up(server, site):
    script_lookup(server, site)

    def manager(prompt):
        if not prompt.turn:
            return code("print(search_agent('Find its height'))")
        return code(f"final_answer('41 {prompt.label('41 metres')}')" if "41 m" in prompt.last else "final_answer('?')")

    server.script(
        manager=manager, writer=lambda p: final(p) if "41 m" in p.last else "FINAL ANSWER: Unable to determine"
    )


@pytest.mark.parametrize("reply", [error(400, "Not now"), " "], ids=["error", "empty"])
def test_no_answer_after_an_outage_is_a_failure_that_a_resume_gets_past(server, site, reply):
    script_giving_up(server, site)
    server.before = down_for("researcher", reply=reply)
    failed = odr.ask(QUESTION, **server.settings())
    assert (failed.status, failed.stopped_by) == ("failed", "failure")
    server.before = lambda prompt: None
    result = odr.resume(failed.run_id)
    assert (result.status, result.answer, result.stopped_by, result.warnings) == ("answered", "41", None, [])
    assert len([prompt for prompt in server.seen_by("manager") if not prompt.turn]) == 1
    assert (result.usage.model_calls, result.usage.input_tokens) == (server.replies, server.input_tokens)
    replayed = odr.replay(result.run_id)
    assert (replayed.answer, replayed.warnings, replayed.usage.tokens) == ("41", [], result.usage.tokens)


def test_a_report_whose_researchers_all_failed_can_be_resumed(server, site):
    script_report(server, site)
    server.before = down_for("researcher")
    failed = odr.write_report(TOPIC, **server.settings())
    server.before = lambda prompt: None
    assert (failed.status, odr.resume(failed.run_id).status) == ("failed", "answered")
    assert len(server.seen_by("scope")) == 1


def test_a_resume_keeps_the_work_around_a_failure_if_something_else_ended_the_run(server, site):
    script_survey(server, site)
    server.before = lambda p: (
        down_for("researcher", "east")(p) or (p.role == "manager" and p.turn == 2 and error(400, "No"))
    )
    failed, replies = odr.ask(QUESTION, **server.settings()), server.replies
    server.before = lambda prompt: None
    assert (failed.status, odr.resume(failed.run_id).answer, server.replies - replies) == ("failed", "30", 2)


def test_a_higher_limit_takes_a_partial_run_further_and_counts_all_that_was_paid(server, site):
    total = script_survey(server, site)
    partial = odr.ask(QUESTION, **server.settings(max_tokens=9000))
    assert (partial.status, partial.stopped_by, partial.answer == total) == ("partial", "limit", False)
    assert odr.resume(partial.run_id) == partial
    result = odr.resume(partial.run_id, max_tokens=1_000_000)
    assert (result.status, result.answer, result.stopped_by) == ("answered", total, None)
    assert result.usage.tokens == server.input_tokens + server.output_tokens
    assert odr.replay(result.run_id).warnings == []


def test_a_forbidden_prompt_costs_one_researcher_and_a_forbidden_model_ends_the_run(server, site):
    script_survey(server, site)
    server.before = down_for("researcher", "east", error(403, "Flagged by moderation"))
    result = odr.ask(QUESTION, **server.settings())
    assert (result.answer, result.stopped_by, "Flagged" in result.warnings[0]) == ("30", "failure", True)
    server.before = lambda prompt: error(403, "No access")
    with pytest.raises(odr.SetupError, match="gives no access"):
        odr.ask(QUESTION, **server.settings())


def test_workers_who_wait_their_turn_are_left_time():
    shares = Budget(Limits(seconds=600)).shares(0.5, 5, 2)
    assert [round(share.limits.seconds, -1) for share in shares] == [100, 100, 200, 200, 300]


def test_a_resume_with_another_provider_sends_nothing_to_the_old_server(server, site, monkeypatch):
    server.before = lambda prompt: error(400, "Not now")
    run_id = odr.ask(QUESTION, **server.settings()).run_id
    server.requests.clear()
    with ModelServer() as other:
        script_lookup(other, site)
        monkeypatch.setenv("ANTHROPIC_API_BASE", other.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-anthropic-key")
        assert odr.resume(run_id, model_id="anthropic/claude-x").answer == "41"
    assert server.requests == []


def test_a_programs_own_model_is_told_how_much_it_may_write(server):
    script_code(server)
    model = LiteLLMModel("openai/gpt-4o", api_base=f"{server.url}/v1", api_key="unused")
    result = odr.ask(QUESTION, model=model, max_tokens=3000, max_cost=1)
    assert result.usage.cost_usd > 0
    assert all(0 < prompt.body["max_tokens"] < 3000 - prompt.tokens for prompt in server.prompts)


def test_a_failed_check_of_claims_is_disclosed(server, site):
    script_report(server, site)
    server.before = down_for("check")
    result = odr.write_report(TOPIC, **server.settings())
    assert result.warnings[0].startswith("2 claims could not be checked")
    assert "check of 2 could not be made" in result.report.audit


@pytest.mark.parametrize("who", ["manager", "researcher"])
def test_a_resume_with_more_steps_goes_on_from_the_step_limit(server, site, who):
    total = script_survey(server, site, ("north",))
    if who == "researcher":
        # It answers in its second step, so only its researcher runs out of steps.
        server.script(manager=lambda p: code(f"final_answer({p.last!r})" if p.turn else "search_agent('north tower')"))
        server.script(writer=lambda p: f"FINAL ANSWER: {total if 'Height=' in p.last else 'a guess'}")
        server.before = lambda p: "must stop" in p.last and call("final_answer", answer="No height yet.")
    cut_short = odr.ask(QUESTION, max_steps=2, **server.settings())
    assert cut_short.stopped_by == "limit"
    assert cut_short.answer != total
    assert odr.resume(cut_short.run_id) == cut_short
    result = odr.resume(cut_short.run_id, max_steps=50)
    assert result.answer == total
    assert result.stopped_by is None
    assert [prompt.turn for prompt in server.seen_by("researcher")].count(0) == 1
    assert odr.replay(result.run_id).answer == total


def test_a_resume_that_fails_keeps_the_earlier_answer_and_can_be_tried_again(server, site):
    total = script_survey(server, site, ("north",))
    partial = odr.ask(QUESTION, max_steps=2, **server.settings())
    server.before = down_for("manager")
    kept = odr.resume(partial.run_id, max_steps=50)
    assert kept.status == "partial"
    assert kept.answer == partial.answer
    assert "Not now" in kept.warnings[-1]
    server.before = lambda prompt: None
    assert odr.resume(partial.run_id).answer == total


def test_each_agents_outcome_is_in_the_log(server, site):
    script_survey(server, site, ("north", "south"))
    server.before = down_for("researcher", "south")
    events = []
    odr.ask(QUESTION, on_event=events.append, **server.settings())
    outcomes = {event.span: event.outcome for event in events if event.type == "span_ended"}
    assert outcomes["manager-1/researcher-1"].report.startswith("Height=10")
    assert outcomes["manager-1/researcher-2"].stop.kind == "model error"
    assert outcomes["manager-1"].stop is None
