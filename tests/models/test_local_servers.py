"""Models on the user's own machine are slow, and their servers take few calls at once."""

import json
import threading
import time

import pytest

import open_deep_research as odr
from tests.support.model_server import Said, call, code
from tests.support.scenes import QUESTION, refuse_past, script_calls, script_lookup, script_survey
from tests.support.scenes import odr as run_odr
from tests.support.site import Response


@pytest.mark.parametrize("kind", ["llama.cpp", "ollama", "vllm"])
def test_there_is_no_time_out_while_tokens_arrive(server, site, kind):
    script_lookup(server, site)
    server.script(writer=lambda p: Said(f"It is 41 metres {p.label('41 metres')}.\nFINAL ANSWER: 41", pause=0.4))
    result = odr.ask(QUESTION, guided="off", idle_seconds=2, **server.pose_as(kind))
    assert result.answer == "41"
    assert len(server.seen_by("writer")) == 1
    assert result.usage.output_tokens == server.output_tokens


def test_a_silent_server_is_asked_again(server, site, quick_retries):
    script_lookup(server, site)
    server.script(writer=[Said("FINAL ANSWER: late", pause=3), "FINAL ANSWER: 41"])
    assert odr.ask(QUESTION, guided="off", idle_seconds=1, **server.pose_as("llama.cpp")).answer == "41"


@pytest.mark.parametrize("slots", [1, 2])
def test_a_server_gets_as_many_calls_at_once_as_it_has_slots(server, site, slots):
    total = script_survey(server, site)
    lock, working, most = threading.Lock(), set(), [0]

    def slow(prompt):
        with lock:
            working.add(prompt)
            most[0] = max(most[0], len(working))
        time.sleep(0.3 if prompt.role == "researcher" else 0)
        working.discard(prompt)

    server.before = slow
    assert odr.ask(QUESTION, guided="off", **server.pose_as("llama.cpp", slots=slots)).answer == total
    assert most == [slots]


def test_prompts_keep_to_the_window_that_the_server_reports(server, site):
    script_survey(server, site)
    server.before = refuse_past(2400)
    odr.ask(QUESTION, guided="off", **server.pose_as("llama.cpp", window=2400))
    assert server.replies == len(server.prompts)


@pytest.mark.parametrize("role", ["manager", "researcher in prose", "researcher in a call"])
def test_one_reply_that_fills_the_window_is_shortened(server, site, role):
    rambling = "The lighthouse is tall and the sea is wide. " * 500
    url = script_lookup(server, site)
    if role == "manager":
        server.script(manager=[Said(rambling, cut_off=True), code("search_agent('Go')"), code("final_answer(41)")])
    else:
        first = Said(rambling, cut_off=True) if "prose" in role else call("visit_page", url=url, goal=rambling)
        script_calls(server, first, call("visit_page", url=url))
    server.before = refuse_past(4000)
    result = odr.ask(QUESTION, context_window=4000, **server.settings())
    assert result.status == "answered"
    assert server.replies == len(server.prompts)


def tried(*flags):
    done = run_odr("doctor", "--try", "--json", *flags)
    return done.returncode, {finding["name"]: finding for finding in json.loads(done.stdout)}


@pytest.mark.parametrize("is_able", [True, False])
def test_the_doctor_tries_tools_and_a_schema(server, is_able):
    def able(prompt):
        if prompt.schema:
            return json.dumps({"word": prompt.schema["properties"]["word"]["enum"][0]})
        return call("get_depth", lake="Oru")

    server.script(other=able if is_able else '{"word": "hello"}')
    exit_code, found = tried(*server.flags()[:4])
    assert exit_code == 0
    assert found["model"]["status"] == "ok"
    assert found["tool calls"]["status"] == ("ok" if is_able else "missing")
    assert found["schema"]["status"] == ("ok" if is_able else "missing")


def test_the_doctor_names_the_address_that_does_not_answer(site):
    site.add("/v1/chat/completions", Response(None))
    exit_code, found = tried("--model-id", "openai/mine", "--api-base", f"{site.url}/v1")
    assert exit_code == 1
    assert f"{site.url}/v1" in found["model"]["detail"]
