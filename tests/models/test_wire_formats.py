"""Whole runs through LiteLLM, against strict fakes of each provider's wire format."""

import json
import multiprocessing
import os
import signal
import threading
from collections import Counter
from contextlib import suppress
from itertools import chain, islice, pairwise
from pathlib import Path

import httpx
import pytest

import open_deep_research as odr
from open_deep_research.cli.main import main
from open_deep_research.core.retry import TransientError
from open_deep_research.models.base import Request
from open_deep_research.models.catalog import load_litellm
from open_deep_research.models.hosted import HostedModel
from tests.support.model_server import code
from tests.support.scenes import FACT, PROJECT, QUESTION
from tests.support.site import Response
from tests.support.wire.base import KEY, Call, Turn
from tests.support.wire.formats import FORMATS
from tests.support.wire.openai_chat import OpenAIChat
from tests.support.wire.openrouter import cost_of
from tests.support.wire.script import STEPS, LongResearch, researchers_step
from tests.support.wire.server import WireServer

_KILLED_AT = 17
_SUM = "What is 6 times 7?"
_COMMAND = """
import os, sys
from open_deep_research.cli.main import main
os.chdir(folder)
os.environ.clear()
os.environ.update(environment)
sys.exit(main(arguments))
"""


@pytest.fixture(params=FORMATS)
def wire(request, server, site, monkeypatch):
    """A provider's fake. `server` is asked for only because it brings a search engine on loopback."""
    with WireServer(FORMATS[request.param], LongResearch(site)) as running:
        yield running.install(monkeypatch)


def start_command(*arguments):
    """Run `odr` in a process that is forked from one that has done the slow imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.support.warm"])
    given = {"folder": Path.cwd(), "environment": dict(os.environ), "arguments": list(arguments)}
    process = context.Process(target=exec, args=(_COMMAND, given))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(PROJECT), prepend=os.pathsep)
        process.start()
    return process


def multiply(texts):
    return Turn(code("final_answer(6 * 7)") if texts[0].startswith("You lead") else "FINAL ANSWER: 42")


def times_shortened(wire):
    prompts = ["".join(each.texts) for each in wire.exchanges if researchers_step(each.texts)]
    return sum(not later.startswith(earlier) for earlier, later in pairwise(prompts))


def billed(wire):
    counts = [each.tokens for each in wire.exchanges]
    provider, *_, name = wire.format.model_id.split("/")
    if provider == "openrouter":
        return sum(map(cost_of, counts))
    if provider == "ollama":
        return 0
    price = load_litellm().model_cost[name]
    return sum(
        (tokens.input - tokens.cached) * price["input_cost_per_token"]
        + tokens.cached * price["cache_read_input_token_cost"]
        + tokens.output * price["output_cost_per_token"]
        for tokens in counts
    )


def assert_whole_research(result, wire):
    assert wire.broken_rules == []
    assert result.warnings == []
    assert result.answer == "41"
    assert [citation.quote for citation in result.citations] == [FACT]
    steps = [researchers_step(each.texts) for each in wire.exchanges]
    assert steps == [None, *range(1, STEPS + 1), None, None]
    assert times_shortened(wire) >= 2
    assert result.usage.model_calls == len(wire.exchanges)
    assert result.usage.input_tokens == sum(each.tokens.input for each in wire.exchanges)
    assert result.usage.cached_tokens == sum(each.tokens.cached for each in wire.exchanges)
    assert result.usage.output_tokens == sum(each.tokens.output for each in wire.exchanges)
    assert result.usage.cost_usd == pytest.approx(billed(wire))


@pytest.mark.parametrize("streams", [True, False], ids=["streamed", "plain"])
def test_a_long_research_breaks_no_rule_and_is_counted_right(wire, streams):
    wire.streams = streams
    result = odr.ask(QUESTION, max_steps=STEPS + 5, **wire.settings())
    assert {each.streamed for each in wire.exchanges} == {streams}
    assert_whole_research(result, wire)


def test_a_killed_research_resumes_and_repeats_no_finished_call(wire, site, capsys):
    script, reached, killed = wire.script, threading.Event(), threading.Event()

    def hang_midway(texts):
        if researchers_step(texts) == _KILLED_AT and not killed.is_set():
            reached.set()
            killed.wait(120)
            return None
        return script(texts)

    wire.script = hang_midway
    process = start_command("ask", QUESTION, "--quiet", "--max-steps", str(STEPS + 5), *wire.flags())
    while process.is_alive() and not reached.wait(0.1):
        pass
    process.kill()
    process.join()
    killed.set()
    assert process.exitcode == -signal.SIGKILL
    assert times_shortened(wire) >= 1
    [folder] = Path("output/runs").iterdir()
    assert main(["runs", "resume", folder.name, "--json"]) == 0
    assert_whole_research(odr.Result.model_validate(json.loads(capsys.readouterr().out)), wire)
    assert set(Counter(request.path for request in site.requests).values()) == {1}


def test_an_effort_and_a_cap_break_no_rule(wire):
    wire.script = multiply
    result = odr.ask(_SUM, web=False, reasoning_effort="high", max_tokens=9000, **wire.settings())
    assert wire.broken_rules == []
    assert result.answer == "42"


@pytest.mark.parametrize("wire", [name for name in FORMATS if name != "ollama"], indirect=True)
def test_a_refusal_is_named_and_not_sent_again(wire):
    wire.script = lambda texts: Turn(thoughts=(), ending="refused")
    result = odr.ask(QUESTION, **wire.settings())
    assert result.status == "failed"
    assert "refused" in result.error
    assert len(wire.exchanges) == 1


def test_a_text_that_is_cut_off_is_continued(wire):
    def script(texts):
        if texts[0].startswith("You lead"):
            return multiply(texts)
        if "cut off" in texts[-1]:
            return Turn("WER: 42")
        return Turn("It is the product.\nFINAL ANS", ending="cut off")

    wire.script = script
    result = odr.ask(_SUM, web=False, **wire.settings())
    assert wire.broken_rules == []
    assert "cut off" in wire.exchanges[-1].texts[-1]
    assert result.answer == "42"
    assert result.usage.output_tokens == sum(each.tokens.output for each in wire.exchanges)


def test_a_stream_that_stops_short_is_asked_for_again(wire, quick_retries):
    wire.script = multiply
    wire.alter_stream = lambda chunks: islice(chunks, 4) if len(wire.exchanges) == 2 else chunks
    result = odr.ask(_SUM, web=False, **wire.settings())
    assert len(wire.exchanges) == 3
    assert wire.exchanges[2].body == wire.exchanges[1].body
    assert result.answer == "42"


@pytest.mark.parametrize("says_why", [False, True], ids=["in silence", "with an error"])
def test_wherever_a_stream_ends_a_part_never_passes_for_the_whole(wire, says_why):
    turn = Turn("I will look twice.", (Call("look", {"place": "tower"}), Call("page_down", {})))
    wire.script = lambda texts: turn
    model = HostedModel(wire.format.model_id, odr.Settings(**wire.settings()))
    ending = [wire.format.overloaded()] if says_why else []

    def cut(chunks):
        """Keep one chunk more with each call."""
        chunks, kept = list(chunks), len(wire.exchanges) - 1
        return iter(chunks[:kept] + ending if kept < len(chunks) else chunks)

    wire.alter_stream = cut
    for _ in range(100):
        with suppress(TransientError):
            reply = model.complete(Request([{"role": "user", "content": QUESTION}]))
            break
    assert reply.text == turn.text
    assert [json.loads(call.arguments) for call in reply.tool_calls] == [{"place": "tower"}, {}]
    assert all(each.streamed for each in wire.exchanges)


def test_a_failed_stream_leaves_no_connection_to_the_garbage_collector(wire, monkeypatch):
    """Collected while httpcore holds its pool's lock, an open response deadlocks the process."""
    send, opened = httpx.Client.send, []

    def noting_send(client, *arguments, **options):
        opened.append((client, response := send(client, *arguments, **options)))
        return response

    monkeypatch.setattr(httpx.Client, "send", noting_send)
    wire.script = multiply
    wire.alter_stream = lambda chunks: chain(islice(chunks, 3), [wire.format.overloaded()])
    model = HostedModel(wire.format.model_id, odr.Settings(**wire.settings()))
    with pytest.raises(TransientError, match="Overloaded"):
        model.complete(Request([{"role": "user", "content": QUESTION}]))
    assert {client.is_closed or response.is_closed for client, response in opened} == {True}


@pytest.mark.parametrize("wire", ["openai-responses"], indirect=True)
@pytest.mark.parametrize(
    ("model_id", "base", "chat", "responses"),
    [
        ("openai/unlisted", "/v1", "/v1/chat/completions", "/v1/responses"),
        ("azure/my-deployment", "", "/openai/deployments/my-deployment/chat/completions", "/openai/v1/responses"),
    ],
    ids=["gateway", "azure"],
)
def test_tools_and_effort_are_kept_for_a_model_that_wants_the_responses_api(
    wire, model_id, base, chat, responses, monkeypatch
):
    monkeypatch.setenv("AZURE_API_KEY", KEY)
    words = (
        "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. "
        "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
    )
    with WireServer(OpenAIChat, wire.script) as older:
        answer, refusal = older.pages[OpenAIChat.path], Response(older.format.error(words), 400)
        wire.add(chat, lambda request: refusal if "tools" in request.json() else answer(request))
        wire.add(responses, wire.pages[wire.format.path])
        settings = wire.settings() | {"model_id": model_id, "api_base": wire.url + base}
        result = odr.ask(QUESTION, max_steps=STEPS + 5, reasoning_effort="high", **settings)
    assert result.warnings == []
    assert result.answer == "41"
    steps = [each.body for each in wire.exchanges if researchers_step(each.texts)]
    assert len(steps) == STEPS
    assert all(body["tools"] for body in steps)
    assert {body["reasoning"]["effort"] for body in steps} == {"high"}
