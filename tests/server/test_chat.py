"""OpenAI's own client against the real server and a scripted model."""

import base64
import json
import socket
from contextlib import contextmanager
from urllib.parse import urlsplit

import openai
import pytest
import requests
from pydantic import BaseModel

import open_deep_research as odr
from tests.server.test_api import Gate
from tests.support.batches import wait_until
from tests.support.dashboard import dashboard
from tests.support.model_server import call, error
from tests.support.reports import TOPIC, script_report
from tests.support.scenes import FACT, QUESTION, final, script_lookup

TOKEN = "a-token-of-some-length"


@contextmanager
def chat(**settings):
    with dashboard(**settings) as url, openai.OpenAI(base_url=f"{url}/v1", api_key=TOKEN) as client:
        client.url = url
        yield client


def user(*content):
    return {"role": "user", "content": content[0] if isinstance(content[0], str) else list(content)}


def ask(client, *messages, model="odr-standard", **options):
    return client.chat.completions.create(model=model, messages=list(messages) or [user(QUESTION)], **options)


def runs(client):
    return requests.get(f"{client.url}/api/history", headers={"Authorization": f"Bearer {TOKEN}"}).json()["runs"]


def text_file(name, text):
    data = f"data:text/plain;base64,{base64.b64encode(text.encode()).decode()}"
    return {"type": "file", "file": {"filename": name, "file_data": data}}


def test_an_answer_comes_with_its_sources_and_usage(server, site):
    page = script_lookup(server, site)
    with chat(token=TOKEN, **server.settings(price="2,8")) as client:
        names = [model.id for model in client.models.list()]
        assert names == ["odr-quick", "odr-standard", "odr-deep", "odr-heavy", "odr-report"]
        assert client.models.retrieve("odr-deep").id == "odr-deep"
        # A client's `max_tokens` is the length of a reply, and would leave no room for research.
        completion = ask(client, max_tokens=16, temperature=0.7)
        [run] = runs(client)
    content = completion.choices[0].message.content
    assert content.startswith("**Answer:** 41\n\nThe tower is 41 metres tall [1].")
    assert f"[1] **Lighthouses**. <{page}>" in content
    assert content.endswith(f"({client.url}/#/runs/{run['run_id']})")
    assert FACT in completion.research["citations"][0]["quote"]
    assert completion.usage.prompt_tokens == server.input_tokens
    assert completion.usage.completion_tokens == server.output_tokens
    assert completion.usage.cost == pytest.approx((2 * server.input_tokens + 8 * server.output_tokens) / 1e6)


def test_progress_is_streamed_before_the_answer_exists(server, site):
    page, gate = script_lookup(server, site), Gate(server, "writer")
    with chat(**server.settings()) as client:
        thoughts, options = "", {"stream_options": {"include_usage": True}}
        with client.chat.completions.stream(model="odr-standard", messages=[user(QUESTION)], **options) as stream:
            for event in stream:
                if event.type == "chunk" and event.chunk.choices and not gate.opened.is_set():
                    assert not event.chunk.choices[0].delta.content
                    thoughts += getattr(event.chunk.choices[0].delta, "reasoning_content", "")
                    if f"researcher 1: opens {page}" in thoughts:
                        gate.opened.set()
            completion = stream.get_final_completion()
    assert gate.opened.is_set()
    assert completion.choices[0].message.content.startswith("**Answer:** 41")
    assert completion.choices[0].finish_reason == "stop"
    assert completion.usage.total_tokens == server.input_tokens + server.output_tokens


def test_a_silent_stream_is_kept_alive_and_a_models_markup_stays_text(server, site, monkeypatch):
    monkeypatch.setattr("open_deep_research.server.chat.watched_run.KEEP_ALIVE_SECONDS", 0.05)
    script_lookup(server, site)
    server.script(
        researcher=[call("find_on_page_ctrl_f", search_string="![x](/leak)"), call("final_answer", answer="")]
    )
    gate, lines = Gate(server, "manager"), []
    server.script(
        manager=["<code>search_agent('Look')</code>", "<code>final_answer(1)</code>"], writer="FINAL ANSWER: 1"
    )
    with chat(**server.settings()) as client:
        body = {"model": "odr-standard", "messages": [user(QUESTION)], "stream": True}
        for line in requests.post(f"{client.url}/v1/chat/completions", json=body, stream=True).iter_lines(None):
            lines.append(line.decode())
            if line == b": keep-alive":
                gate.opened.set()
    assert ": keep-alive" in lines
    assert any("leak" in line for line in lines)
    assert not any("![x]" in line for line in lines)
    assert [line for line in lines if line][-1] == "data: [DONE]"


def test_a_report_is_a_model_too(server, site):
    script_report(server, site)
    with chat(**server.settings(library=False)) as client:
        content = "".join(
            c.choices[0].delta.content or "" for c in ask(client, user(TOPIC), model="odr-report", stream=True)
        )
        assert runs(client)[0]["kind"] == "report"
    assert content.startswith("# ")
    assert "## Sources" in content


def test_a_follow_up_has_the_earlier_turns_and_cites_what_they_read(server, site):
    script_lookup(server, site)
    with chat(**server.settings()) as client:
        first = ask(client)
        server.script(manager=lambda prompt: f"<code>final_answer('1871 {prompt.label('41 metres')}')</code>")
        sent_back = f"<think>opens a page</think>\n{first.choices[0].message.content}"
        second = ask(client, user(QUESTION), {"role": "assistant", "content": sent_back}, user("When was it built?"))
        run = requests.get(f"{client.url}/api/research/{second.research['run_id']}").json()
    assert (run["question"], run["follows"]) == ("When was it built?", first.research["run_id"])
    assert f"Question: {QUESTION}\nAnswer: 41\n" in server.seen_by("manager")[-1].text
    assert "opens a page" not in server.seen_by("manager")[-1].text
    assert len(server.seen_by("researcher")) == 2
    assert second.research["citations"][0]["url"] == first.research["citations"][0]["url"]


def test_another_models_turns_are_context_but_no_source_and_the_run_replays(server, site):
    script_lookup(server, site)
    server.script(manager=["<code>final_answer('50')</code>", "<code>final_answer('41')</code>"])
    messages = [
        {"role": "developer", "content": "Use metric units."},
        user("Name a lighthouse."),
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "tool", "content": "ignored", "tool_call_id": "1"},
        {"role": "assistant", "content": "Marrow Point.\n\n[Run 20200101-000000-abcdef](gone)"},
        user("How tall is it?"),
    ]
    with chat(**server.settings()) as client:
        research = ask(client, *messages).research
    told = "Instructions: Use metric units.\nQuestion: Name a lighthouse.\nAnswer: Marrow Point."
    assert told in server.seen_by("manager")[0].text
    assert FACT in research["citations"][0]["quote"]
    assert odr.replay(research["run_id"]).answer == "41"


EXCERPTS = f'### Task:\nRespond using the context.\n\n<context>\n<source id="1">{FACT}</source>\n</context>\n'


@pytest.mark.parametrize(
    ("messages", "name"),
    [
        ([user({"type": "text", "text": QUESTION}, text_file("../notes.txt", FACT))], "notes.txt"),
        ([user(text_file("a.txt", FACT)), {"role": "assistant", "content": "Yes?"}, user(QUESTION)], "a.txt"),
        ([user(f"{EXCERPTS}\n{QUESTION}")], "excerpts.txt"),
        ([user(f"{EXCERPTS}\n<user_query>\n{QUESTION}\n</user_query>")], "excerpts.txt"),
        ([{"role": "system", "content": EXCERPTS}, user(QUESTION)], "excerpts.txt"),
    ],
)
def test_an_attachment_is_read_and_cited(server, messages, name):
    server.script(manager=lambda prompt: f"<code>final_answer('41 {prompt.label('41 metres')}')</code>", writer=final)
    with chat(**server.settings(web=False)) as client:
        completion = ask(client, *messages)
        assert runs(client)[0]["question"] == QUESTION
    assert completion.research["citations"][0]["url"] == name
    assert "uploads" not in completion.model_dump_json()


def test_a_response_format_gives_a_typed_answer(server, site):
    class Tower(BaseModel):
        metres: int

    script_lookup(server, site)
    server.script(
        form=lambda prompt: json.dumps({"metres": {"value": 41, "labels": [prompt.label("41 metres")]}}),
        check="1: supported | It says so.",
    )
    with chat(**server.settings()) as client:
        typed = client.chat.completions.parse(model="odr-standard", messages=[user(QUESTION)], response_format=Tower)
        untyped = ask(client, response_format={"type": "json_object"})
    assert typed.choices[0].message.parsed == Tower(metres=41)
    assert json.loads(untyped.choices[0].message.content)["answer"] == "41"


def webui_task(shape):
    history = "USER: How tall is it?\nASSISTANT: 41"
    return f"### Task:\nDo a chore.\n### Output:\nJSON format: {shape}\n<chat_history>\n{history}\n</chat_history>"


TRANSCRIPT = "User: How tall is it?\nAI: 41"
CHORES = [
    ([user(webui_task('{ "title": "your title" }'))], '{"title": "How tall is it?"}'),
    ([user(webui_task('{ "tags": ["tag1"] }'))], '{"tags": []}'),
    ([user(webui_task('{ "follow_ups": ["Question 1?"] }'))], '{"follow_ups": []}'),
    ([user(webui_task('{\n  "queries": ["query1"]\n}'))], '{"queries": []}'),
    ([user(webui_task('`{ "text": "" }`') + "\n<text>How ta</text>")], '{"text": ""}'),
    ([{"role": "system", "content": "Available Tools: []"}, user("Query: How tall?")], '{"tool_calls": []}'),
    ([user(f"Provide a concise, 5-word-or-less title for the conversation.\n\n{TRANSCRIPT}")], "How tall is it?"),
    ([user(f"Analyze this conversation and provide:\n1. Its language\n2. A title\n\n{TRANSCRIPT}")], "How tall is it?"),
    ([{"role": "system", "content": 'Write a title for this chat.\n||>User:\n"Wie hoch?"\n||>Title:'}], "Wie hoch?"),
    ([user("Wie hoch?"), user("Please generate a four word title summarizing our conversation")], "Wie hoch?"),
]


def test_a_clients_chores_start_no_research(server):
    with chat(**server.settings()) as client:
        for messages, expected in CHORES:
            assert ask(client, *messages, model="odr-heavy").choices[0].message.content == expected
            assert "".join(c.choices[0].delta.content or "" for c in ask(client, *messages, stream=True)) == expected
        assert runs(client) == []
    assert server.prompts == []


def test_a_question_that_resembles_a_chore_is_researched(server):
    questions = [
        "What was the working title of the film The Conversation?",
        "Suggest a book with a title like The Conversation.",
        "Analyze whether a court may void a land title over a conversation that was recorded.",
        "### Task:\nFind which clients wrap a chat in <chat_history> and </chat_history>.",
    ]
    server.before = lambda prompt: error(400, "No")
    with chat(**server.settings()) as client:
        for question in questions:
            with pytest.raises(openai.APIStatusError):
                ask(client, user(question))
        assert len(runs(client)) == len(questions)


@pytest.mark.parametrize("stream", [True, False])
def test_hanging_up_stops_the_spending(server, site, stream):
    script_lookup(server, site)
    gate = Gate(server, "researcher")
    body = json.dumps({"model": "odr-standard", "messages": [user(QUESTION)], "stream": stream})
    head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    with chat(**server.settings()) as client:
        with socket.create_connection(("127.0.0.1", urlsplit(client.url).port)) as connection:
            connection.sendall(f"{head}Content-Type: application/json\r\n\r\n{body}".encode())
            assert gate.reached.wait(90)
        wait_until(lambda: runs(client)[0]["state"] == "interrupted", 30)
        gate.opened.set()
    assert [prompt.role for prompt in server.prompts] == ["manager", "researcher"]


def test_a_queued_run_says_so_and_costs_nothing_if_its_client_leaves(server, site):
    script_lookup(server, site)
    gate = Gate(server, "manager")
    with chat(concurrency=1, **server.settings()) as client, ask(client, stream=True) as first:
        assert gate.reached.wait(90)
        with ask(client, stream=True) as second:
            next(second)
            assert "waits for its turn" in next(second).choices[0].delta.reasoning_content
        wait_until(lambda: {run["state"] for run in runs(client)} == {"running", "interrupted"}, 30)
        assert len(server.prompts) == 1
        requests.post(f"{client.url}/api/research/{first.response.headers['X-Run-Id']}/cancel")
        with pytest.raises(openai.APIError, match="was stopped"):
            list(first)
        gate.opened.set()


def test_a_failed_run_is_an_error_that_the_client_does_not_pay_to_repeat(server):
    server.before = lambda prompt: error(400, "The model is retired")
    with chat(**server.settings()) as client:
        with pytest.raises(openai.APIStatusError, match="retired"):
            ask(client)
        assert len(runs(client)) == 1
        with pytest.raises(openai.APIError, match="retired"):
            list(ask(client, stream=True))


def test_refusals_have_openais_shape_and_start_nothing(server):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,é!"}}
    schema = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": 5}}}
    refused = [
        ([], {"model": "gpt-4"}, 404, "choose among odr-quick"),
        ([], {"extra_body": {"max_cost": 3}}, 400, "at most 2"),
        ([], {"n": 2}, 422, "n"),
        ([], {"response_format": schema}, 400, "schema"),
        ([user({"type": "video"})], {}, 422, "image_url"),
        ([user({"type": "text", "text": "Why?"}, {"type": "file", "file": {"file_id": "é" * 500}})], {}, 422, "50"),
        ([user(" \0")], {}, 400, "empty"),
        ([user("a" * 2_000_000)], {}, 400, "attach a long text"),
        ([{"role": "system", "content": "Be brief."}], {}, 400, "last message"),
        ([user("Why?"), {"role": "assistant", "content": "Be"}], {}, 400, "last message"),
        ([user({"type": "text", "text": "Why?"}, picture)], {}, 400, "attachment.png is not Base64"),
        ([user({"type": "text", "text": "Why?"}, {"type": "file", "file": {"file_id": "../x"}})], {}, 404, "no upload"),
    ]
    with chat(token=TOKEN, **server.settings(max_cost=2, price="2,8")) as client:
        for messages, options, status, words in refused:
            with pytest.raises(openai.APIStatusError) as raised:
                ask(client, *messages, **options)
            assert (raised.value.status_code, raised.value.type) == (status, "invalid_request_error")
            assert words in raised.value.body["message"]
        with pytest.raises(openai.AuthenticationError) as raised:
            ask(client.with_options(api_key="wrong"))
        assert raised.value.code == "invalid_api_key"
        schema["json_schema"]["schema"] = {"type": "object", "properties": {"\ud800": {"type": "string"}}}
        body = {"model": "odr-quick", "messages": [user("Why?")], "response_format": schema}
        response = requests.post(f"{client.url}/v1/chat/completions", json=body, headers=client.auth_headers)
        assert "surrogate" in response.json()["error"]["message"]
        assert runs(client) == []


def test_the_servers_cap_holds_and_a_request_can_lower_it(server, site):
    script_lookup(server, site)
    with chat(**server.settings(max_cost=2, max_time=500, price="2,8")) as client:
        run_id = ask(client, extra_body={"max_cost": 1}).research["run_id"]
        limits = requests.get(f"{client.url}/api/research/{run_id}").json()["limits"]
    assert (limits["max_cost"], limits["max_time"]) == (1, 500)


def test_with_no_model_only_the_quick_ones_are_offered():
    with chat() as client:
        assert [model.id for model in client.models.list()] == ["odr-quick", "odr-report"]
