import json
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import open_deep_research as odr
from open_deep_research.core import events
from open_deep_research.core.errors import MissingExtraError, SetupError
from open_deep_research.runs.log import read_events
from open_deep_research.runs.tracing import tracer_for_run
from tests.support.model_server import call, code, error
from tests.support.scenes import FACT, QUESTION, page, script_calls, script_code, script_lookup
from tests.support.site import Response, Site

ENDPOINT, CONTENT = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


class Collector(Site):
    def raw(self):
        return b"".join(request.body for request in self.requests)

    def spans(self, prefix=""):
        # Protobuf messages that are joined parse as one.
        batches = ExportTraceServiceRequest.FromString(self.raw()).resource_spans
        by_id = {span.span_id: span for batch in batches for scope in batch.scope_spans for span in scope.spans}

        def path(span):
            return [*(path(by_id[span.parent_span_id]) if span.parent_span_id else []), span.name]

        return [
            SimpleNamespace(
                path=path(span),
                start=span.start_time_unix_nano / 1e9,
                end=span.end_time_unix_nano / 1e9,
                parent=by_id.get(span.parent_span_id),
                status=span.status,
                attributes={a.key: getattr(a.value, a.value.WhichOneof("value")) for a in span.attributes},
            )
            for span in by_id.values()
            if span.name.startswith(prefix)
        ]


@pytest.fixture
def collector(monkeypatch):
    with Collector() as running:
        running.add("/v1/traces", Response(content_type="application/x-protobuf"))
        monkeypatch.setenv(ENDPOINT, running.url)
        # A loaded machine must not lose a test's spans.
        monkeypatch.setattr("open_deep_research.runs.tracing._FLUSH_SECONDS", 60)
        yield running


def logged(result):
    return list(read_events(Path("output/runs", result.run_id, "events.jsonl")))


def test_spans_are_nested_like_the_run_with_its_times_and_tokens(server, site, collector):
    script_lookup(server, site)
    server.before = lambda prompt: time.sleep(0.2) if prompt.role == "writer" else None
    before = time.time()
    result = odr.ask(QUESTION, **server.settings())
    run, chat = "invoke_agent open-deep-research", f"chat {server.name}"
    manager = [run, "invoke_agent manager"]
    step = [*manager, "execute_tool python_interpreter"]
    researcher, writer = [*step, "invoke_agent researcher"], [run, "invoke_agent writer"]
    twice = [[*manager, chat], step, [*researcher, chat]] * 2
    once = [[run], manager, researcher, [*researcher, "execute_tool visit_page"], writer, [*writer, chat]]
    assert sorted(span.path for span in collector.spans()) == sorted(twice + once)
    for span in collector.spans():
        assert before - 0.001 <= span.start <= span.end <= time.time()
        assert span.attributes["gen_ai.conversation.id"] == result.run_id
        assert "error.type" not in span.attributes
        if span.parent:
            assert span.parent.start_time_unix_nano / 1e9 <= span.start
            assert span.end <= span.parent.end_time_unix_nano / 1e9
    chats = collector.spans("chat")
    assert chats[-1].end - chats[-1].start >= 0.19
    assert {span.attributes["gen_ai.provider.name"] for span in chats} == {"openai"}
    assert sum(span.attributes["gen_ai.usage.input_tokens"] for span in chats) == server.input_tokens
    assert sum(span.attributes["gen_ai.usage.output_tokens"] for span in chats) == server.output_tokens


def test_errors_are_marked_where_they_happen_and_no_content_is_sent(server, site, collector):
    good = site.add("/good", page(FACT))
    script_calls(server, [call("visit_page", goal="Marrow"), call("visit_page", url=good)])
    server.script(
        manager=[code("search_agent('Marrow'); raise KeyError('Marrow')"), code("final_answer('Marrow')")],
        writer=error(400, "Marrow is refused"),
    )
    odr.ask(QUESTION, **server.settings())
    failed = {span.path[-1]: span.attributes["error.type"] for span in collector.spans() if span.status.code == 2}
    assert failed["execute_tool python_interpreter"] == "code_error"
    assert failed["chat"] == "ModelError"
    visits = collector.spans("execute_tool visit_page")
    assert sorted(span.attributes.get("error.type", "") for span in visits) == ["", "tool_error"]
    assert b"Marrow" not in collector.raw()


def test_content_is_sent_on_request_without_secrets(server, site, collector, monkeypatch):
    secret = "hunter2-very-secret"
    monkeypatch.setenv("SOME_API_KEY", secret)
    monkeypatch.setenv(CONTENT, "SPAN_ONLY")
    url = site.add("/light", page(f"{FACT} {secret}"))
    script_calls(server, [call("visit_page", url=url), call("visit_page", url=f"{site.url}/{secret}")])
    odr.ask(f"{QUESTION} {secret}", **server.settings())
    second = [span for span in collector.spans("chat") if span.attributes["odr.role"] == "researcher"][1].attributes
    messages = json.loads(second["gen_ai.input.messages"])
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "tool", "tool"]
    assert messages[2]["parts"][0]["arguments"] == {"url": url}
    assert f"{FACT} REDACTED" in messages[3]["parts"][0]["response"]
    assert json.loads(second["gen_ai.output.messages"])[0]["parts"][0]["name"] == "final_answer"
    assert secret.encode() not in collector.raw()


def test_only_what_is_new_in_a_resumed_run_gets_spans(server, site, collector):
    script_lookup(server, site)
    log = logged(odr.ask(QUESTION, **server.settings()))
    collector.requests.clear()
    cut = next(event.seq for event in log if event.type == "tool_ended")
    tracer = tracer_for_run()
    for event in log:
        tracer(event.model_copy(update={"replayed": event.seq <= cut, "time": time.time()}))
    tracer.close()
    assert not collector.spans("execute_tool visit_page")
    chats = collector.spans("chat")
    assert [span.attributes["odr.role"] for span in chats] == ["researcher", "manager", "writer"]
    assert chats[0].path[-3:-1] == ["execute_tool python_interpreter", "invoke_agent researcher"]


def test_closing_ends_open_spans_as_interrupted(collector):
    tracer, now = tracer_for_run(), time.time()
    tracer(events.RunStarted(time=now, version="1", run_id="r", kind="ask", question="?", settings={}))
    tracer(events.SpanStarted(time=now, span="researcher-1", role="researcher", task="Look"))
    tracer(events.ToolCalled(time=now, span="researcher-1", name="web_search", arguments={}, call="a"))
    tracer.close()
    tracer.close()
    assert [span.attributes["error.type"] for span in collector.spans()] == ["interrupted"] * 3


def test_a_collector_that_never_answers_does_not_hold_the_run(server, site, monkeypatch):
    release, answered = threading.Event(), []
    site.add("/v1/traces", lambda request: answered.append(release.wait(200)) or Response())
    monkeypatch.setenv(ENDPOINT, site.url)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "250")
    script_code(server)
    try:
        assert odr.ask(QUESTION, **server.settings()).answer == "done"
        assert not answered
    finally:
        release.set()


def test_a_programs_own_provider_gets_the_run_under_its_current_span(server, monkeypatch):
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    # The global one can be set only once in a process.
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    monkeypatch.setenv("ODR_TRACE", "1")
    script_code(server)
    with provider.get_tracer("app").start_as_current_span("request"):
        odr.ask(QUESTION, **server.settings())
    *_, run, request = exporter.get_finished_spans()
    assert (run.name, run.parent.span_id) == ("invoke_agent open-deep-research", request.context.span_id)


def test_nothing_is_imported_unless_configured():
    program = (
        "import sys; from open_deep_research.runs.tracing import tracer_for_run;"
        "print(tracer_for_run(), 'opentelemetry' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "None False"


@pytest.mark.parametrize("setting", ["OTEL_SDK_DISABLED=True", "OTEL_TRACES_EXPORTER=none", "ODR_TRACE=0"])
def test_it_can_be_switched_off(collector, monkeypatch, setting):
    monkeypatch.setenv(*setting.split("="))
    assert tracer_for_run() is None


def test_a_missing_extra_is_named(collector, monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry.exporter.otlp.proto.http.trace_exporter", None)
    with pytest.raises(MissingExtraError, match='"tracing"'):
        tracer_for_run()


def test_tracing_to_nowhere_is_refused(monkeypatch):
    monkeypatch.setenv("ODR_TRACE", "1")
    with pytest.raises(SetupError, match=ENDPOINT):
        tracer_for_run()
