"""Any model that LiteLLM can reach."""

import copy
import json
import threading
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from open_deep_research.core.budget import Price
from open_deep_research.core.errors import CredentialsError, ModelError, SetupError
from open_deep_research.core.secrets import MASK
from open_deep_research.core.settings import Settings
from open_deep_research.models import rejections
from open_deep_research.models.base import Message, ModelInfo, Reply, Request, ToolCall, runs_in_process
from open_deep_research.models.catalog import listed_prices, listing, load_litellm, route
from open_deep_research.models.failures import classify, key_variable, provider_message
from open_deep_research.models.local_server import LocalServer, describe_server
from open_deep_research.models.streaming import NotStreamedError, read_stream
from open_deep_research.models.text_tools import in_plain_text

# Enough for a reasoning model to think before it writes.
_USUAL_REPLY = 16_384
_LONGEST_REPLY = 32_000
# Ollama cuts a long prompt without a word, so it is told the window that we keep to.
_OLLAMA_WINDOW = 16_384
_OLLAMA_ADDRESS = "http://localhost:11434"
_REASONING_FIELDS = ("thinking_blocks", "reasoning_items", "reasoning_content", "reasoning_details")
_CHANGES_RESULTS = ("tools", "temperature", "reasoning_effort", "num_ctx", "response_format")


class HostedModel:
    def __init__(self, model_id: str, settings: Settings) -> None:
        self.model_id = model_id
        self._name, self._provider = route(model_id, settings.api_base)
        self._given_name, bare_name = self._name, self._name.removeprefix(f"{self._provider}/")
        can_switch = self._provider in ("openai", "azure") and not bare_name.startswith("responses/")
        self._responses_name = f"{self._provider}/responses/{bare_name}" if can_switch else None
        main_model = settings.model_for("manager")
        main_provider = self._provider if runs_in_process(main_model) else route(main_model, settings.api_base)[1]
        # Another provider's key must not be sent to this address.
        self._api_base = settings.api_base if self._provider == main_provider else None
        self._credentials = settings.credentials
        self._listed = listing(self._name, self._provider)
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
        self._warnings: list[str] = []
        self._lock = threading.Lock()

    @property
    def _address(self) -> str | None:
        if self._provider == "ollama_chat" and not self._api_base:
            return self._credentials.get("OLLAMA_API_BASE") or _OLLAMA_ADDRESS
        return self._api_base

    def _describe_server(self) -> LocalServer | None:
        is_ollama, address = self._provider == "ollama_chat", self._address
        if not address or not (is_ollama or self._provider in ("openai", *load_litellm().openai_compatible_providers)):
            return None
        name, key = self._name.partition("/")[2], self._credentials.key_for(key_variable(self._provider), address)
        return describe_server(address, name, is_ollama=is_ollama, key=key)

    def _info(self, settings: Settings) -> ModelInfo:
        listed, server = self._listed, self._server or LocalServer()
        usual_window = _OLLAMA_WINDOW if self._provider == "ollama_chat" else ModelInfo.window
        listed_as_seeing = bool(listed.get("supports_vision")) or not listed
        prices = {0: self._given_price} if self._given_price else listed_prices(self._name, self._provider)
        return ModelInfo(
            window=settings.context_window or server.window or listed.get("max_input_tokens") or usual_window,
            most_output=min(listed.get("max_output_tokens") or _USUAL_REPLY, _LONGEST_REPLY),
            price=prices.pop(0, None),
            long_prompt_prices=prices,
            sees=listed_as_seeing if server.sees is None else server.sees,
            parameters=server.parameters,
            calls_at_once=server.slots,
        )

    def _connection(self) -> dict[str, Any]:
        if MASK in (self._api_base or ""):
            raise SetupError("The server's address held a secret, which is not stored: give --api-base again")
        # LiteLLM reads cloud accounts from the environment itself, but a plain key is handed to it.
        key = self._credentials.key_for(key_variable(self._provider), self._api_base) or None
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
        """Call the model. What it rejects of the request is changed or left out, for the rest of the run."""
        left_out_once: set[str] = set()
        while True:
            name, sent = self._name, self._as_accepted(request)
            options = self._options(sent, left_out_once)
            try:
                reply = self._reply(self._send(name, options, request))
                return replace(reply, warnings=self._take_warnings(), sent=sent)
            except NotStreamedError:
                self._refused.add("stream")
            except Exception as error:
                if rejections.leaves_no_room_to_think(error) and "reasoning_effort" in options:
                    left_out_once.add("reasoning_effort")
                    request.inform(f"The limits leave {self.model_id} no room to think, so it is asked not to")
                elif most := rejections.stated_reply_limit(error, request.max_tokens):
                    self.info.set_reply_limit(most)
                    request = replace(request, max_tokens=most)
                    request.inform(f"Replies of {self.model_id} are limited to {most:,} tokens by its provider")
                else:
                    self._adapt(error, name, options, request)

    def _adapt(self, error: Exception, name: str, options: dict[str, Any], request: Request) -> None:
        """Change how the model is called so that the error does not recur, or raise what it means."""
        if rejections.rejects_pictures(error, request):
            self.info.sees = False
            raise ModelError(f"{self.model_id} takes no pictures: name one that does with --vision-model") from None
        if rejections.wants_responses_api(error) and self._responses_name not in (None, name):
            self._name = self._responses_name or name
            request.inform(f"{self.model_id} is called through the Responses API")
        elif name != self._given_name and getattr(error, "status_code", None) in (404, 405):
            # A gateway may serve chat completions alone.
            self._name, self._responses_name = self._given_name, None
        elif refused := rejections.rejected_parameter(error, options):
            if refused == "reasoning_effort" and "tools" in options and rejections.wants_responses_api(error):
                refused = "tools"
            self._leave_out(refused, error, request)
        else:
            raise classify(error, self.model_id, self._provider, self._address) from None

    def _leave_out(self, parameter: str, error: Exception, request: Request) -> None:
        with self._lock:
            if parameter in self._refused:
                return
            self._refused.add(parameter)
            effect = "they are described in the prompt" if parameter == "tools" else "it is left out"
            message = f"{self.model_id} rejected `{parameter}`, so {effect}: {provider_message(error)}"
            if parameter in _CHANGES_RESULTS:
                self._warnings.append(message)
                return
        request.inform(message)

    def _take_warnings(self) -> tuple[str, ...]:
        with self._lock:
            warnings, self._warnings = tuple(self._warnings), []
        return warnings

    def _send(self, name: str, options: dict[str, Any], request: Request) -> Any:
        """Make the call. The reply is streamed, so that the time-out counts only silence."""
        options = self._fixed | options
        if "reasoning_effort" in options and self._responses_name and not self._listed:
            # LiteLLM would refuse it for a name that it does not know, such as an Azure deployment's.
            options["allowed_openai_params"] = ["reasoning_effort"]
        if "stream" not in options:
            return load_litellm().completion(model=name, **options)
        if self._server and self._server.reports_progress:
            options["extra_body"] = {"return_progress": True}
        with ExitStack() as cleanup:
            if self._provider == "bedrock":
                # LiteLLM gives no way to close this stream, and one left open can deadlock a shared connection pool.
                client = load_litellm().llms.custom_httpx.http_handler.HTTPHandler(timeout=options["timeout"])
                options["client"] = cleanup.enter_context(closing(client))
            return read_stream(load_litellm().completion(model=name, **options), request.check)

    def _as_accepted(self, request: Request) -> Request:
        """Return the request with its messages and tools in the form that this model takes."""
        if "tools" in self._refused:
            request = in_plain_text(request)
        # Lone surrogates cannot be sent.
        messages = json.loads(json.dumps(request.messages, ensure_ascii=False).encode(errors="replace"))
        for message in messages:
            if "thinking_blocks" in self._refused and message.pop("thinking_blocks", None):
                message.pop("reasoning_content", None)
            if "reasoning_content" in self._refused:
                message.pop("reasoning_content", None)
        return replace(request, messages=messages)

    def _options(self, request: Request, left_out_once: set[str]) -> dict[str, Any]:
        limit_name = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        optional = self._optional | {"tools": request.tools or None, limit_name: request.max_tokens}
        if "stream" not in self._refused:
            optional |= {"stream": True, "stream_options": {"include_usage": True}}
        if request.schema:
            optional["response_format"] = response_format(request.schema)
            # Servers default to lively sampling, under which a small model copies names and figures badly.
            optional["temperature"] = optional["temperature"] or 0
        # LiteLLM edits messages in place.
        messages = copy.deepcopy(request.messages)
        if request.continued and "claude" in self._name and "cache_control" not in self._refused:
            _mark_for_cache(messages)
        # Another thread may just have found that tools are refused, but this prompt does not describe them yet.
        left_out = (self._refused | left_out_once) - {"tools"}
        return {name: value for name, value in optional.items() if value is not None and name not in left_out} | {
            "messages": messages,
            "timeout": min(request.timeout or self._idle_seconds, self._idle_seconds),
            "max_retries": 0,
        }

    def _reply(self, response: Any) -> Reply:
        usage = getattr(response, "usage", None) or load_litellm().Usage()
        # OpenRouter states what it billed.
        cost = None if self._given_price else getattr(usage, "cost", None)
        if cost is None and self.info.price is not None:
            # LiteLLM's own figure knows about cached tokens and price tiers.
            listed_cost = None if self._given_price else response._hidden_params.get("response_cost")
            cost = listed_cost or self.info.price_at(usage.prompt_tokens).of(
                usage.prompt_tokens, usage.completion_tokens
            )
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
            cut_off="length" in endings,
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


def _mark_for_cache(messages: list[Message]) -> None:
    """Add Anthropic's cache markers: one after the part that all tasks share, and one at the end."""
    for message in (messages[0], messages[-1]):
        message["cache_control"] = {"type": "ephemeral"}
