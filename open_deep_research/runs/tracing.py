"""A run as OpenTelemetry spans, by the GenAI conventions. OpenTelemetry is imported only if tracing is configured."""

import json
import os
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from open_deep_research.core import events
from open_deep_research.core.errors import MissingExtraError, SetupError
from open_deep_research.runs.trajectories import Message, Prompts, plain_message, reply_of

if TYPE_CHECKING:
    from opentelemetry.trace import Span, TracerProvider

_NAME = "open-deep-research"
_FLUSH_SECONDS = 2
_ON, _OFF = ("1", "true", "yes", "on"), ("0", "false", "no", "off")
# LiteLLM's prefixes, where the conventions have another name.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "cohere_chat": "cohere",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "ollama_chat": "ollama",
    "vertex_ai": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
    "xai": "x_ai",
}
_FAMILIES = {r"gpt-|chatgpt-|o\d": "openai", "claude-": "anthropic", "gemini-": "gcp.gen_ai"}


def tracer_for_run() -> "Tracer | None":
    """Return a tracer if the environment turns tracing on, else None.

    Raises:
        SetupError: The `tracing` extra is missing, or the variables name no usable provider.
    """
    endpoint = _env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or _env("OTEL_EXPORTER_OTLP_ENDPOINT")
    exports = bool(endpoint) and _env("OTEL_TRACES_EXPORTER") != "none"
    switch = _env("ODR_TRACE")
    if _env("OTEL_SDK_DISABLED") == "true" or switch in _OFF or not (exports or switch in _ON):
        return None
    try:
        from opentelemetry import trace

        provider = trace.get_tracer_provider()
        if switch in _ON and not isinstance(provider, trace.ProxyTracerProvider):
            return Tracer(provider, getattr(provider, "force_flush", lambda: None))
        if exports:
            return _exporting_tracer()
    except ImportError:
        raise MissingExtraError("Tracing", "tracing") from None
    raise SetupError("ODR_TRACE is set, but no tracer provider is: set one up, or set OTEL_EXPORTER_OTLP_ENDPOINT")


def _exporting_tracer() -> "Tracer":
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    try:
        resource = Resource.create({"service.name": _NAME, **OTELResourceDetector().detect().attributes})
        # The SDK's own hook would hold up the exit for as long as a collector keeps silent.
        provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    except ValueError as error:
        raise SetupError(f"Tracing cannot start: check the OTEL_ variables ({error})") from None
    return Tracer(provider, provider.shutdown)


@dataclass
class _Operation:
    """An operation in progress. It gets a span only when something new happens in it, so replayed work gets none."""

    operation: str
    subject: str
    started: float
    parent: "_Operation | None"
    attributes: dict[str, Any]
    span: "Span | None" = None


@dataclass
class _Agent:
    work: _Operation
    last_active: float
    code: _Operation | None = None
    tools: dict[str, _Operation] = field(default_factory=dict)

    @property
    def innermost(self) -> _Operation:
        """Guess the operation under way. Among tools that run at once, the log does not say which called a model."""
        return next(iter(self.tools.values())) if len(self.tools) == 1 else self.code or self.work


class Tracer:
    """A listener for one run. The run's span is a child of the span that is current when this is made."""

    def __init__(self, provider: "TracerProvider", flush: Callable[[], object]) -> None:
        from opentelemetry import context

        self._tracer, self._flush = provider.get_tracer("open_deep_research"), flush
        self._outer = context.get_current()
        capture = _env("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")
        self._with_content = capture in ("true", "span_only", "span_and_event")
        self._agents: dict[str, _Agent] = {}
        self._prompts = Prompts()
        self._run_id, self._closed = "", False
        self._lock = threading.Lock()

    def __call__(self, event: events.Event) -> None:
        with self._lock:
            if self._closed:
                return
            # A replayed event may carry the time of an earlier attempt.
            now = round(time.time(), 3) if event.replayed else event.time
            if isinstance(event, events.RunStarted):
                self._run_id = event.run_id
                self._start_agent("", _NAME, event.question, now, None)
            elif agent := self._nearest_agent(event.span):
                self._handle(agent, event, now)
                if not isinstance(event, events.Notice):
                    agent.last_active = now

    def close(self) -> None:
        """End the spans that are still open, and give the collector two seconds at most."""
        with self._lock:
            if self._closed:
                return
            self._closed = True
            for path in reversed(list(self._agents)):
                self._end_agent(path, round(time.time(), 3), "interrupted")
        # The SDK ignores a flush's timeout.
        flushing = threading.Thread(target=self._flush, name="odr-trace-flush", daemon=True)
        flushing.start()
        flushing.join(_FLUSH_SECONDS)

    def _handle(self, agent: _Agent, event: events.Event, now: float) -> None:
        live = not event.replayed
        match event:
            case events.SpanStarted():
                self._start_agent(event.span, event.role, event.task, now, agent.innermost)
            case events.SpanEnded() if event.span in self._agents:
                self._end_agent(event.span, now, event.error and "agent_error", event.error, live=live)
            case events.RunEnded(result=result):
                agent.work.attributes["odr.status"] = result.status
                answer = _otel_message({"role": "assistant", "content": result.answer}) | {"finish_reason": "stop"}
                agent.work.attributes |= self._content({"gen_ai.output.messages": [answer]})
                self._end_agent("", now, "run_failed" if result.status == "failed" else None, result.error)
            case events.CodeStarted():
                agent.code = self._tool("python_interpreter", {"code": event.code}, now, agent.work)
            case events.CodeEnded() if agent.code:
                self._end(agent.code, now, event.error and "code_error", event.error, live=live)
                agent.code = None
            case events.ToolCalled():
                agent.tools[event.call] = self._tool(event.name, event.arguments, now, agent.code or agent.work)
            case events.ToolEnded() if event.call in agent.tools:
                error = None if event.error is None else "tool_error"
                self._end(agent.tools.pop(event.call), now, error, event.error, live=live)
            case events.ModelCalled():
                call = self._prompts.whole(event) if self._with_content else event
                if live:
                    self._chat(agent, call)
            case events.Failed(kind="model") if live:
                failed = _Operation("chat", "", agent.last_active, agent.innermost, {})
                self._end(failed, now, event.error, event.message)

    def _nearest_agent(self, path: str) -> _Agent | None:
        while path and path not in self._agents:
            path = path.rpartition("/")[0]
        return self._agents.get(path)

    def _start_agent(self, path: str, name: str, task: str, now: float, parent: _Operation | None) -> None:
        attributes = {"gen_ai.agent.name": name} | ({"odr.span": path} if path else {})
        if task:
            attributes |= self._content({"gen_ai.input.messages": [_otel_message({"role": "user", "content": task})]})
        self._agents[path] = _Agent(_Operation("invoke_agent", name, now, parent, attributes), now)

    def _end_agent(
        self, path: str, now: float, error: str | None, message: str | None = None, *, live: bool = True
    ) -> None:
        agent = self._agents.pop(path)
        for work in filter(None, [*agent.tools.values(), agent.code]):
            self._end(work, now, "interrupted", live=live)
        self._end(agent.work, now, error, message, live=live)

    def _tool(self, name: str, arguments: dict[str, Any], now: float, parent: _Operation) -> _Operation:
        attributes = {"gen_ai.tool.name": name, "gen_ai.tool.type": "function"}
        attributes |= self._content({"gen_ai.tool.call.arguments": arguments})
        return _Operation("execute_tool", name, now, parent, attributes)

    def _chat(self, agent: _Agent, call: events.ModelCalled) -> None:
        (provider, model), usage, parent = _provider_and_model(call.model), call.usage, agent.innermost
        finish = "length" if call.reply.get("cut_off") else "tool_call" if call.reply.get("tool_calls") else "stop"
        attributes = {
            "gen_ai.provider.name": provider,
            "gen_ai.request.model": model,
            "gen_ai.response.finish_reasons": [finish],
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
            "odr.role": call.role,
            "odr.cost_usd": usage.cost_usd,
        }
        if self._with_content:
            attributes |= self._content(
                {
                    "gen_ai.input.messages": [_otel_message(plain_message(message)) for message in call.messages],
                    "gen_ai.output.messages": [_otel_message(reply_of(call)) | {"finish_reason": finish}],
                    "gen_ai.tool.definitions": [{"type": "function", **tool["function"]} for tool in call.tools or ()],
                }
            )
        for each in filter(None, [agent, self._agents.get("")]):
            each.work.attributes.setdefault("gen_ai.provider.name", provider)
        # Times are rounded to the millisecond, which could put a call's start before its parent's.
        self._end(
            _Operation("chat", model, max(call.time - usage.seconds, parent.started), parent, attributes), call.time
        )

    def _content(self, values: dict[str, Any]) -> dict[str, str]:
        if not self._with_content:
            return {}
        return {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}

    def _span_of(self, work: _Operation) -> "Span":
        from opentelemetry import trace

        if work.span is None:
            work.span = self._tracer.start_span(
                f"{work.operation} {work.subject}".strip(),
                trace.set_span_in_context(self._span_of(work.parent), self._outer) if work.parent else self._outer,
                trace.SpanKind.CLIENT if work.operation == "chat" else trace.SpanKind.INTERNAL,
                {"gen_ai.operation.name": work.operation, "gen_ai.conversation.id": self._run_id},
                start_time=_nanoseconds(work.started),
            )
        return work.span

    def _end(
        self, work: _Operation, now: float, error: str | None = None, message: str | None = None, *, live: bool = True
    ) -> None:
        from opentelemetry.trace import StatusCode

        if not live and work.span is None:
            return
        span = self._span_of(work)
        span.set_attributes({name: value for name, value in work.attributes.items() if value is not None})
        if error:
            span.set_attribute("error.type", error)
            # An error's text can quote a prompt, a page or a file.
            span.set_status(StatusCode.ERROR, message if self._with_content else None)
        span.end(_nanoseconds(max(now, work.started)))


def _env(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1000) * 1_000_000


def _provider_and_model(model_id: str) -> tuple[str, str]:
    prefix, _, name = model_id.partition("/")
    if name:
        return _PROVIDERS.get(prefix, prefix), name
    return next((provider for start, provider in _FAMILIES.items() if re.match(start, model_id)), "unknown"), model_id


def _otel_message(message: Message) -> dict[str, Any]:
    """Return a plain message in the conventions' shape."""
    if message["role"] == "tool":
        parts = [{"type": "tool_call_response", "id": message.get("tool_call_id"), "response": message["content"]}]
    else:
        parts = [{"type": "text", "content": message["content"]}] if message["content"] else []
    parts += [{"type": "tool_call", "id": call["id"], **call["function"]} for call in message.get("tool_calls", ())]
    return {"role": message["role"], "parts": parts}
