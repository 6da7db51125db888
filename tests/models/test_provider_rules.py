"""Rules that providers document, enforced by a server on loopback. No live service has confirmed them."""

import hashlib
import json

import pytest

import open_deep_research as odr
from open_deep_research.models.catalog import listed_prices
from tests.support.model_server import Said, call, code, error
from tests.support.scenes import FACT, QUESTION, filler, final, page, report, script_code, script_lookup
from tests.support.site import Response


def script_paging(server, site, steps, dress):
    """A researcher pages on for long enough to have its history shortened. `dress` makes each call a whole reply."""
    url = site.add("/long", page(FACT, *filler(steps * 13)))
    turns = iter([call("visit_page", url=url), *[call("page_down")] * (steps - 2)])
    server.script(
        manager=lambda p: code("final_answer('41')" if p.turn else f"search_agent({QUESTION!r})"),
        researcher=lambda prompt: dress(prompt, next(turns, None) or report(prompt)),
        writer=final,
    )


def assistant_turns(prompt):
    return [message for message in prompt.body["messages"] if message["role"] == "assistant"]


def signature(messages):
    """Of what precedes a turn, apart from thinking and cache markers."""
    blocks = [block for message in messages for block in message["content"] if block["type"] != "thinking"]
    return hashlib.sha256(
        json.dumps([block | {"cache_control": None} for block in blocks], sort_keys=True).encode()
    ).hexdigest()


def check_signatures(prompt):
    messages = prompt.body["messages"]
    for place, message in enumerate(messages):
        for block in message["content"]:
            if block["type"] == "thinking" and block["signature"] != signature(messages[:place]):
                return error(400, "Invalid `signature` in `thinking` block. It is bound to a different conversation.")
    return None


def signed(prompt, action):
    return Said(calls=[action], fields={"thinking": "Hm.", "signature": signature(prompt.body["messages"])})


def test_signed_thinking_goes_back_until_the_history_before_it_changes(server, site):
    script_paging(server, site, 20, signed)
    server.before = check_signatures
    result = odr.ask(QUESTION, **server.settings("anthropic"))
    assert result.warnings == []
    assert server.replies == len(server.prompts)
    assert '"signature"' in json.dumps(server.seen_by("researcher")[2].body)


def test_a_signature_that_is_refused_all_the_same_is_left_out(server, site):
    script_paging(
        server, site, 4, lambda p, action: Said(calls=[action], fields={"thinking": "Hm.", "signature": "old"})
    )
    server.before = check_signatures
    assert odr.ask(QUESTION, **server.settings("anthropic")).warnings == []
    assert len(server.prompts) == server.replies + 1


def test_reasoning_details_and_a_calls_own_signature_go_back(server, site):
    details, extra = [{"type": "reasoning.encrypted", "data": "SIG"}], {"google": {"thought_signature": "U0lH"}}

    def dress(prompt, action):
        return Said(calls=[action | {"fields": {"extra_content": extra}}], fields={"reasoning_details": details})

    script_paging(server, site, 3, dress)
    odr.ask(QUESTION, **server.settings())
    [turn] = assistant_turns(server.seen_by("researcher")[1])
    assert turn["reasoning_details"] == details
    assert turn["tool_calls"][0]["extra_content"] == extra


def test_reasoning_goes_back_on_a_turn_of_prose_too(server, site):
    url = script_lookup(server, site)
    server.script(
        researcher=[Said("Let me see.", fields={"reasoning_content": "Hm."}), call("visit_page", url=url), report]
    )
    odr.ask(QUESTION, **server.settings())
    assert assistant_turns(server.seen_by("researcher")[1])[0]["reasoning_content"] == "Hm."


def test_reasoning_counts_against_the_window(server, site):
    script_paging(server, site, 10, lambda p, action: Said(calls=[action], fields={"reasoning_content": "hm " * 2700}))
    assert odr.ask(QUESTION, context_window=8000, **server.settings()).answer == "41"
    assert max(len(json.dumps(prompt.body["messages"])) for prompt in server.prompts) < 8000 * 3


def test_reasoning_is_left_out_for_a_provider_that_refuses_it(server, site):
    script_paging(server, site, 4, lambda p, action: Said(calls=[action], fields={"reasoning_content": "Hm."}))
    refusal = error(400, "property 'messages.2.assistant.reasoning_content' is unsupported")
    server.before = lambda prompt: any("reasoning_content" in turn for turn in assistant_turns(prompt)) and refusal
    assert odr.ask(QUESTION, **server.settings()).warnings == []


def quota_error(quota, wait):
    message = "You exceeded your current quota, please check your plan and billing details. " + "See the guide. " * 30
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": wait}]
    return Response({"error": {"code": 429, "message": message, "details": details}}, 429)


def test_a_quota_per_minute_is_waited_for(server, site, quick_retries):
    script_lookup(server, site)
    server.before = lambda prompt: len(server.prompts) == 1 and quota_error("RequestsPerMinute", "0.3s")
    events = []
    assert odr.ask(QUESTION, on_event=events.append, **server.settings()).answer == "41"
    assert any("waiting 0.3 s" in getattr(event, "message", "") for event in events)


@pytest.mark.parametrize(
    "lasting", [quota_error("RequestsPerDay", "4s"), error(400, "You have reached your specified API usage limits.")]
)
def test_a_quota_that_lasts_ends_the_run_at_once(server, lasting):
    server.before = lambda prompt: lasting
    with pytest.raises(odr.SetupError, match="no credit"):
        odr.ask(QUESTION, **server.settings())
    assert len(server.prompts) == 1


def test_a_request_above_the_limit_per_minute_is_shortened(server, site):
    script_paging(server, site, 8, lambda prompt, action: action)
    too_large = error(429, "Request too large for this model on tokens per min: Limit 6000, Requested 7000.")
    server.before = lambda prompt: prompt.tokens > 6000 and too_large
    assert odr.ask(QUESTION, **server.settings()).warnings == []
    assert len(server.prompts) > server.replies


@pytest.mark.parametrize(
    "bad", [error(400, "tool_use_failed: no such tool"), error(500, "error parsing tool call: raw='it is unknown'")]
)
def test_a_tool_call_that_the_server_cannot_read_is_sampled_again(server, site, bad, quick_retries):
    script_lookup(server, site)
    server.before = lambda prompt: len(server.prompts) == 2 and bad
    assert odr.ask(QUESTION, **server.settings()).warnings == []
    assert all(prompt.body.get("tools") for prompt in server.seen_by("researcher"))


def test_the_limit_on_a_reply_grows_when_thinking_uses_it_up(server):
    script_code(server)
    server.before = lambda prompt: prompt.body["max_tokens"] < 20_000 and Said(cut_off=True)
    assert odr.ask(QUESTION, max_tokens=500_000, web=False, **server.settings()).answer == "done"
    assert [prompt.body["max_tokens"] for prompt in server.prompts] == [16384, 65536, 65536]


def test_a_providers_own_low_limit_is_raised_in_a_run_without_caps(server):
    script_code(server)
    server.before = lambda prompt: prompt.body.get("max_tokens", 4096) < 6000 and Said(cut_off=True)
    assert odr.ask(QUESTION, web=False, **server.settings()).answer == "done"


def test_a_limit_that_the_user_set_is_kept_and_named(server):
    server.script(manager=Said(cut_off=True))
    assert "--max-reply-tokens" in odr.ask(QUESTION, max_reply_tokens=900, **server.settings()).error
    assert {prompt.body["max_tokens"] for prompt in server.prompts} == {900}


@pytest.mark.parametrize("route", ["openai/responses/gpt-4o", "bedrock/converse/amazon.nova-pro-v1:0"])
def test_a_price_is_found_whichever_api_is_named(route):
    assert listed_prices(route, route.partition("/")[0])[0].output > 0


def test_a_long_prompt_is_held_at_its_higher_price(server):
    server.script(manager=code("final_answer('done')"), writer="FINAL ANSWER: done")
    settings = server.settings("anthropic", model_id="anthropic/claude-haiku-5-5", web=False, max_cost=0.06)
    result = odr.ask("How many? " + "So it goes. " * 36_000, **settings)
    assert "cost limit" in " ".join([result.error or "", *result.warnings])
    assert server.prompts == []


def test_thinking_is_left_out_of_a_call_that_has_no_room_for_it(server):
    script_code(server)

    def check_room(prompt):
        is_short = prompt.body["max_tokens"] <= prompt.body.get("thinking", {}).get("budget_tokens", 0)
        return is_short and error(400, "`max_tokens` must be greater than `thinking.budget_tokens`.")

    server.before = check_room
    settings = server.settings("anthropic", model_id="anthropic/claude-sonnet-4-5", reasoning_effort="high")
    assert odr.ask(QUESTION, max_tokens=3500, web=False, **settings).answer == "done"


def test_an_empty_reasoning_field_goes_back(server, site):
    script_paging(server, site, 3, lambda p, action: Said(calls=[action], fields={"reasoning_content": ""}))
    odr.ask(QUESTION, **server.settings())
    assert assistant_turns(server.seen_by("researcher")[1])[0]["reasoning_content"] == ""


def test_what_the_provider_says_that_it_billed_is_the_cost(server):
    script_code(server)
    server.usage = {"cost": 0.25}
    result = odr.ask(QUESTION, web=False, **server.settings(model_id="openrouter/lab/unlisted"))
    assert result.usage.cost_usd == 0.25 * server.replies


def test_a_reply_limit_that_the_credit_affords_is_used(server):
    script_code(server)
    poor = error(402, "This needs more credits, or fewer max_tokens. You asked for 65536, but can only afford 5000.")
    server.before = lambda prompt: prompt.body.get("max_tokens", 65536) > 5000 and poor
    assert odr.ask(QUESTION, web=False, **server.settings(model_id="openrouter/lab/unlisted")).answer == "done"
    assert len(server.prompts) == server.replies + 1


def test_a_text_that_an_overloaded_provider_stopped_is_continued(server):
    script_code(server)
    server.script(writer=[Said("FINAL ANSWER: do", ending="insufficient_system_resource"), "ne"])
    assert odr.ask(QUESTION, web=False, **server.settings(model_id="deepseek/deepseek-chat")).answer == "done"


@pytest.mark.parametrize("wire", ["openai", "anthropic"])
def test_a_hosted_reply_may_take_longer_than_the_idle_time_out(server, wire):
    script_code(server)
    server.script(writer=Said("So it is, all in all. FINAL ANSWER: done", pause=0.4))
    assert odr.ask(QUESTION, web=False, idle_seconds=2, **server.settings(wire)).answer == "done"
    assert len(server.seen_by("writer")) == 1


@pytest.mark.parametrize("provider", ["openai", "hosted_vllm"])
def test_the_reply_of_a_server_that_ignores_stream_is_paid_for_once(server, site, provider):
    script_lookup(server, site)
    server.streams = False
    result = odr.ask(QUESTION, **server.settings(model_id=f"{provider}/plain"))
    assert result.answer == "41"
    assert result.usage.model_calls == server.replies


def test_a_model_that_may_not_be_streamed_is_asked_plainly(server, site):
    script_lookup(server, site)
    unverified = error(400, "Your organization must be verified to stream this model.")
    server.before = lambda prompt: prompt.body.get("stream") and unverified
    assert odr.ask(QUESTION, **server.settings()).answer == "41"


NEEDS_RESPONSES = error(400, "Function tools with reasoning_effort are not supported here. Use /v1/responses.")


def test_tools_are_described_with_a_warning_where_a_gateway_has_no_responses_api(server, site):
    url = script_lookup(server, site)
    as_text = json.dumps({"name": "visit_page", "arguments": {"url": url}})
    server.script(researcher=[f"<tool_call>{as_text}</tool_call>", report])
    server.before = lambda prompt: prompt.body.get("tools") and NEEDS_RESPONSES
    result = odr.ask(QUESTION, reasoning_effort="high", **server.settings())
    assert result.answer == "41"
    assert [warning for warning in result.warnings if "rejected `tools`" in warning]
    assert {prompt.body["reasoning_effort"] for prompt in server.prompts} == {"high"}
    assert odr.replay(result.run_id).warnings == result.warnings


def test_a_refusal_is_named_and_not_sent_again(server):
    server.script(manager=Said(fields={"refusal": "That is about pathogens."}))
    assert "refused: That is about pathogens." in odr.ask(QUESTION, **server.settings()).error
    assert len(server.prompts) == 1


def test_a_refusal_goes_to_the_fallback_model(server, site):
    script_lookup(server, site)
    server.before = lambda p: p.role == "writer" and p.body["model"] != "spare" and Said(fields={"refusal": "No."})
    result = odr.ask(QUESTION, fallback_model="openai/spare", **server.settings())
    assert result.status == "answered"
    assert "refused" in result.warnings[0]
    assert odr.replay(result.run_id).usage.model_calls == server.replies


def test_a_temperature_that_thinking_forbids_is_left_out(server, site):
    script_lookup(server, site)
    refusal = error(400, "`temperature` may only be set to 1 when thinking is enabled.")
    server.before = lambda prompt: "temperature" in prompt.body and refusal
    result = odr.ask(QUESTION, temperature=0.2, **server.settings("anthropic"))
    assert result.answer == "41"
    assert "rejected `temperature`" in result.warnings[0]


def test_a_model_that_takes_no_pictures_fails_only_that_call(server, tmp_path):
    from PIL import Image

    Image.new("RGB", (40, 40), "red").save(picture := tmp_path / "p.png")
    script_code(server, "print(visualizer('p.png'))")
    server.before = lambda p: (
        "image_url" in json.dumps(p.body) and error(404, "No endpoints found that support image input")
    )
    assert odr.ask(QUESTION, file=picture, **server.settings()).answer == "done"
    assert "--vision-model" in server.seen_by("manager")[1].last
