"""A real, tiny chat model in this process. It is far too small to be right, so only the form is checked."""

import json
from pathlib import Path

import jsonschema
import pytest

import open_deep_research as odr
from open_deep_research.core.errors import Cancelled
from open_deep_research.models.base import ContextOverflowError, Request
from open_deep_research.models.in_process import InProcessModel
from open_deep_research.models.schemas import choice, items, record, text
from tests.support.scenes import PROJECT

TINY = "transformers/HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def model():
    return InProcessModel(TINY, odr.Settings())


def user(content):
    return {"role": "user", "content": content}


def test_a_guided_run_goes_through_the_team_and_cites_a_stored_passage():
    events = []
    result = odr.ask(
        "Who designed the Marrow Point lighthouse?",
        model_id=TINY,
        docs=PROJECT / "data/sample",
        rerank=False,
        max_steps=2,
        on_event=events.append,
    )
    calls = [event for event in events if event.type == "model_called"]
    assert {call.role for call in calls} == {"manager", "researcher", "writer"}
    assert all(isinstance(json.loads(call.reply["text"]), dict) for call in calls)
    assert result.status != "failed"
    assert not any("dropped" in warning for warning in result.warnings)
    assert result.citations
    for citation in result.citations:
        stored = Path("output/runs", result.run_id, "sources", f"{citation.source_id}.md").read_text()
        assert stored[citation.start : citation.end] == citation.quote


def test_a_reply_is_valid_against_a_schema_that_the_prompt_never_mentions(model):
    schema = record(birds=items(choice(["kittiwake", "fulmar"]), 2, 3), remark=text(12))
    reply = model.complete(Request([user("Tell me about trains.")], schema=schema))
    jsonschema.validate(json.loads(reply.text), schema)
    assert not reply.cut_off


@pytest.mark.parametrize("has_system_turn", [True, False])
def test_the_request_that_is_logged_is_the_one_that_the_model_read(model, monkeypatch, has_system_turn):
    tokenizer = model._generator.loaded.tokenizer
    if not has_system_turn:
        refusal = "{% if messages[0].role == 'system' %}{{ raise_exception('No system turn') }}{% endif %}"
        monkeypatch.setattr(tokenizer, "chat_template", refusal + tokenizer.chat_template)
    tools = [{"type": "function", "function": {"name": "look_up"}}]
    reply = model.complete(Request([{"role": "system", "content": "Be brief."}, user("Hi.")], tools, max_tokens=1))
    assert [message["role"] for message in reply.sent.messages] == (["system", "user"] if has_system_turn else ["user"])
    assert "look_up" in reply.sent.messages[0]["content"]
    assert reply.sent.tools == []
    read = tokenizer.apply_chat_template(reply.sent.messages, add_generation_prompt=True, return_dict=True)
    assert reply.input_tokens == len(read["input_ids"])


def test_each_agent_finds_its_own_turns_in_the_cache(model):
    first = [user("Count from one to five in words, and then stop.")]
    said = model.complete(Request(first, max_tokens=6))
    model.complete(Request([user("Another agent asks about the weather.")], max_tokens=2))
    later = model.complete(Request([*first, {"role": "assistant", "content": said.text}, user("Go on.")], max_tokens=2))
    assert later.cached_tokens >= said.input_tokens


def test_the_cache_does_not_change_the_reply(model):
    question = Request([user("What is the capital of France?")], max_tokens=6)
    fresh = model.complete(question)
    again = model.complete(question)
    assert again.cached_tokens == again.input_tokens - 1
    assert again.text == fresh.text


def test_decoding_stops_when_the_run_is_cancelled(model):
    checks = []

    def cancel_at_third():
        checks.append(None)
        if len(checks) == 3:
            raise Cancelled

    with pytest.raises(Cancelled):
        model.complete(Request([user("Write a long story.")], check=cancel_at_third))


def test_a_prompt_beyond_the_window_is_an_overflow():
    with pytest.raises(ContextOverflowError):
        InProcessModel(TINY, odr.Settings(context_window=2048)).complete(Request([user("word " * 3000)]))


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(odr.SetupError, match="holds no model"):
        odr.ask("Why?", model_id=f"transformers/{tmp_path}", web=False)
