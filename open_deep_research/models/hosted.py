"""Any model that LiteLLM can reach."""

import functools
import json
import logging
import os
import re
import warnings
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from open_deep_research.core.budget import Price
from open_deep_research.core.errors import CredentialsError, ModelError, SetupError
from open_deep_research.core.secrets import MASK
from open_deep_research.core.settings import Settings
from open_deep_research.models.base import Message, ModelInfo, Reply, Request, ToolCall, runs_in_process
from open_deep_research.models.failures import classify, is_bad_sample, is_overflow, key_variable
from open_deep_research.models.local_server import LocalServer, describe_server
from open_deep_research.models.text_tools import in_plain_text

_LONGEST_REPLY = 32_000
# Ollama cuts a long prompt without a word, so it is told the window that we keep to.
_OLLAMA_WINDOW = 16_384
_OLLAMA_ADDRESS = "http://localhost:11434"
_REFUSAL = re.compile(
    r"support|unknown|unrecognized|not (allowed|permitted|enabled)|deprecated|requires|extra input"
    r"|invalid (temperature|schema|`signature`)|may only be"
)
_REASONING_FIELDS = ("thinking_blocks", "reasoning_items", "reasoning_content", "reasoning_details")
_UNFINISHED = ("length", "insufficient_system_resource")


@functools.cache
def load_litellm() -> Any:
    # Importing it would otherwise download a price table.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    import litellm

    litellm.suppress_debug_info = True
    if "LITELLM_LOG" not in os.environ:
        logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    warnings.filterwarnings(
        "ignore", category=UserWarning, message="Pydantic serializer warnings|.*`ReadOnly` qualifier"
    )
    return litellm


class HostedModel:
    def __init__(self, model_id: str, settings: Settings) -> None:
        self.model_id = model_id
        self._name, self._provider = route(model_id, settings.api_base)
        main_model = settings.model_for("manager")
        main_provider = self._provider if runs_in_process(main_model) else route(main_model, settings.api_base)[1]
        # Another provider's key must not be sent to this address.
        self._api_base = settings.api_base if self._provider == main_provider else None
        self._credentials = settings.credentials
        self._listed = _listing(self._name, self._provider)
        self._given_price = Price.per_million(*settings.price) if settings.price else None
        self._fixed = self._connection()
        self._server = self._describe_server()
        self.info = self._info(settings)
        self._idle_seconds = settings.idle_seconds
        self._optional: dict[str, Any] = {
            "temperature": settings.temperature,
            "reasoning_effort": settings.reasoning_effort,
            "num_ctx": self.info.window if self._provider == "ollama_chat" else None,
        }
        self._refused: set[str] = set() if self._listed.get("supports_function_calling", True) else {"tools"}

    def _describe_server(self) -> LocalServer | None:
        is_ollama, address = self._provider == "ollama_chat", self._api_base
        if is_ollama and not address:
            address = self._credentials.get("OLLAMA_API_BASE") or _OLLAMA_ADDRESS
        if not address or not (is_ollama or self._provider in ("openai", *load_litellm().openai_compatible_providers)):
            return None
        name, key = self._name.partition("/")[2], self._credentials.get(key_variable(self._provider))
        return describe_server(address, name, is_ollama=is_ollama, key=key)

    def _info(self, settings: Settings) -> ModelInfo:
        listed, server = self._listed, self._server or LocalServer()
        usual_window = _OLLAMA_WINDOW if self._provider == "ollama_chat" else ModelInfo.window
        listed_as_seeing = bool(listed.get("supports_vision")) or not listed
        return ModelInfo(
            window=settings.context_window or server.window or listed.get("max_input_tokens") or usual_window,
            most_output=min(listed.get("max_output_tokens") or ModelInfo.most_output, _LONGEST_REPLY),
            price=self._given_price or listed_price(self._name, self._provider),
            sees=listed_as_seeing if server.sees is None else server.sees,
            parameters=server.parameters,
            calls_at_once=server.slots,
        )

    def _connection(self) -> dict[str, Any]:
        if MASK in (self._api_base or ""):
            raise SetupError("The server's address held a secret, which is not stored: give --api-base again")
        # LiteLLM reads cloud accounts from the environment itself, but a plain key is handed to it.
        key = self._credentials.get(key_variable(self._provider)) or None
        missing = load_litellm().validate_environment(self._name)["missing_keys"]
        lacks_key = not key and bool(missing) and all(name.endswith("_API_KEY") for name in missing)
        if lacks_key and not self._api_base and not self._credentials.get("ANTHROPIC_AUTH_TOKEN"):
            raise CredentialsError(f"{self.model_id} needs a key: set {missing[-1]} in the environment or in .env")
        if lacks_key and self._api_base:
            # A server of one's own seldom wants a key, but the client libraries insist on one.
            key = "unused"
        is_plain_key = key_variable(self._provider).endswith(("_API_KEY", "_TOKEN"))
        return {"api_base": self._api_base, "api_key": key if is_plain_key else None}

    def complete(self, request: Request) -> Reply:
        while True:
            options = self._options(in_plain_text(request) if "tools" in self._refused else request)
            try:
                return self._reply(self._send(options, request))
            except Exception as error:
                if _refuses_pictures(error, request):
                    self.info.sees = False
                    raise ModelError(
                        f"{self.model_id} takes no pictures: name one that does with --vision-model"
                    ) from None
                if most := _stated_most_output(error, request.max_tokens):
                    self.info.most_output, request = most, replace(request, max_tokens=most)
                elif refused := _refused_parameter(error, options):
                    self._refused.add(refused)
                else:
                    raise classify(error, self.model_id, self._provider) from None

    def _send(self, options: dict[str, Any], request: Request) -> Any:
        """Make the call. A local server's reply is streamed, so that the time-out counts only silence."""
        litellm, options = load_litellm(), self._fixed | options
        if self._server is None:
            return litellm.completion(model=self._name, **options)
        if self._server.reports_progress:
            options["extra_body"] = {"return_progress": True}
        stream = litellm.completion(model=self._name, stream=True, stream_options={"include_usage": True}, **options)
        chunks = []
        with closing(stream.completion_stream):
            for chunk in stream:
                request.check()
                chunks.append(chunk)
        return litellm.stream_chunk_builder(chunks)

    def _options(self, request: Request) -> dict[str, Any]:
        limit_name = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        optional = self._optional | {"tools": request.tools or None, limit_name: request.max_tokens}
        if request.schema:
            optional["response_format"] = response_format(request.schema)
            # Servers default to lively sampling, under which a small model copies names and figures badly.
            optional["temperature"] = optional["temperature"] or 0
        # A copy, since LiteLLM edits messages in place, and without lone surrogates, which cannot be sent.
        messages = json.loads(json.dumps(request.messages, ensure_ascii=False).encode(errors="replace"))
        for message in messages:
            if "thinking_blocks" in self._refused and message.pop("thinking_blocks", None):
                message.pop("reasoning_content", None)
            if "reasoning_content" in self._refused:
                message.pop("reasoning_content", None)
        if request.continued and "claude" in self._name and "cache_control" not in self._refused:
            _mark_for_cache(messages)
        return {name: value for name, value in optional.items() if value is not None and name not in self._refused} | {
            "messages": messages,
            "timeout": min(request.timeout or self._idle_seconds, self._idle_seconds),
            "max_retries": 0,
        }

    def _reply(self, response: Any) -> Reply:
        usage = response.usage
        # OpenRouter states what it billed.
        cost = None if self._given_price else getattr(usage, "cost", None)
        if cost is None and self.info.price is not None:
            # LiteLLM's own figure knows about cached tokens and price tiers.
            listed_cost = None if self._given_price else response._hidden_params.get("response_cost")
            cost = listed_cost or self.info.price.of(usage.prompt_tokens, usage.completion_tokens)
        choice = _as_data(response.choices[0]) if response.choices else {"message": {}}
        message = (choice["message"].get("provider_specific_fields") or {}) | choice["message"]
        endings = [choice.get("finish_reason"), choice.get("provider_specific_fields", {}).get("native_finish_reason")]
        refusal = message.get("refusal") or ""
        if "content_filter" in endings:
            # What a filter cut short would pass for a whole reply.
            message, refusal = {}, refusal or f"its provider's filter stopped the reply ({endings[1] or endings[0]})"
        return Reply(
            text=message.get("content") or "",
            tool_calls=tuple(map(_tool_call, message.get("tool_calls", ()))),
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            cached_tokens=getattr(usage.prompt_tokens_details, "cached_tokens", None) or 0,
            cost=cost,
            cut_off=any(ending in _UNFINISHED for ending in endings),
            reasoning={name: message[name] for name in _REASONING_FIELDS if message.get(name) not in (None, [])},
            refusal=refusal,
        )


def _as_data(choice: Any) -> dict[str, Any]:
    data: dict[str, Any] = json.loads(json.dumps(choice.model_dump(exclude_none=True, warnings=False), default=dict))
    return data


def _tool_call(call: dict[str, Any]) -> ToolCall:
    function, extra = call["function"], {"extra_content": call["extra_content"]} if "extra_content" in call else {}
    return ToolCall(call.get("id") or "", function.get("name") or "", function.get("arguments") or "{}", extra)


def response_format(schema: dict[str, Any]) -> dict[str, Any]:
    """Wrap a schema in the option that llama.cpp, vLLM and OpenAI take. LiteLLM turns it into Ollama's `format`."""
    return {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}


def route(model_id: str, api_base: str | None) -> tuple[str, str]:
    """Return the name under which LiteLLM knows a model, and its provider."""
    # Only Ollama's chat endpoint takes tools.
    name = re.sub(r"^ollama/", "ollama_chat/", model_id)
    prefix = name.partition("/")[0]
    if prefix != name and prefix in load_litellm().provider_list:
        return name, prefix
    with suppress(Exception):
        return name, load_litellm().get_llm_provider(name)[1]
    if api_base:
        return f"openai/{name}", "openai"
    raise SetupError(f"No provider is known for {model_id}: write it as PROVIDER/NAME, such as ollama/{model_id}")


def listed_price(name: str, provider: str) -> Price | None:
    listed = _listing(name, provider)
    if listed.get("input_cost_per_token") is None:
        return Price() if provider == "ollama_chat" else None
    dearest = max(listed["input_cost_per_token"], listed.get("cache_creation_input_token_cost") or 0)
    return Price(dearest, listed.get("output_cost_per_token") or 0)


def _listing(name: str, provider: str) -> dict[str, Any]:
    # Not `get_model_info`, which asks some providers over the network and calls unknown models free.
    table = load_litellm().model_cost
    bare = name.removeprefix(f"{provider}/")
    if entry := table.get(f"{provider}/{bare}"):
        return dict(entry)
    entry = table.get(bare, {})
    return dict(entry) if entry.get("litellm_provider", "").startswith(provider) else {}


def _stated_most_output(error: Exception, asked: int | None) -> int | None:
    """Return the model's own limit on a reply, if the error says that more was asked for."""
    text = str(error)
    if asked and getattr(error, "status_code", None) in (400, 422) and re.search(r"max_\w*tokens", text):
        stated = [number for number in map(int, re.findall(r"\b\d{4,6}\b", text)) if number < asked]
        return None if is_overflow(error) else max(stated, default=None)
    return None


def _refuses_pictures(error: Exception, request: Request) -> bool:
    has_picture = any(isinstance(message.get("content"), list) for message in request.messages)
    text = str(error).lower()
    return has_picture and getattr(error, "status_code", None) in (400, 404) and "image input" in text


def _refused_parameter(error: Exception, options: dict[str, Any]) -> str | None:
    text = str(error).lower()
    if getattr(error, "status_code", None) not in (400, 404, 422, 500) or not _REFUSAL.search(text):
        return None
    if is_bad_sample(error):
        # It quotes the model's own words, which may be anything.
        return None
    optional = ("temperature", "reasoning_effort", "max_tokens", "num_ctx", "response_format")
    sent: list[str] = [name for name in optional if name in options]
    fields = {name for message in options["messages"] for name in message}
    if "thinking_blocks" in fields and "signature" in text:
        # A resumed run may shorten its history otherwise than it did when the thinking was signed.
        return "thinking_blocks"
    sent += sorted(fields & {"cache_control", "reasoning_content"})
    if named := [name for name in sent if name in text]:
        return min(named, key=text.index)
    return (
        "tools"
        if "tools" in options and re.search(r"\btools\b|tool[ _](choice|use|call)|function.call", text)
        else None
    )


def _mark_for_cache(messages: list[Message]) -> None:
    """Add Anthropic's cache markers: one after the part that all tasks share, and one at the end."""
    for message in (messages[0], messages[-1]):
        message["cache_control"] = {"type": "ephemeral"}
