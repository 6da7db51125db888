"""Any model that LiteLLM can reach."""

import functools
import json
import logging
import os
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any

from open_deep_research.core.budget import Price
from open_deep_research.core.errors import CredentialsError, SetupError
from open_deep_research.core.secrets import MASK
from open_deep_research.core.settings import Settings
from open_deep_research.models.base import Message, Reply, Request, ToolCall, Traits
from open_deep_research.models.failures import classify, is_overflow
from open_deep_research.models.text_tools import in_plain_text

_TIMEOUT_SECONDS = 600
_LONGEST_REPLY = 32_000
# Ollama cuts a long prompt without a word, so it is told the window that we keep to.
_OLLAMA_WINDOW = 16_384
_REFUSAL = re.compile(
    r"support|unknown|unrecognized|not (allowed|permitted|enabled)|deprecated|requires|extra input|invalid temperature"
)
_REASONING_FIELDS = ("thinking_blocks", "reasoning_items", "reasoning_content")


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
        main_provider = route(settings.model_for("manager"), settings.api_base)[1]
        # Another provider's key must not be sent to this address.
        self._api_base = settings.api_base if self._provider == main_provider else None
        self._listed = _listing(self._name, self._provider)
        self._given_price = Price.per_million(*settings.price) if settings.price else None
        self.traits = self._traits(settings)
        self._fixed = self._credentials()
        self._optional: dict[str, Any] = {
            "temperature": settings.temperature,
            "reasoning_effort": settings.reasoning_effort,
            "num_ctx": self.traits.window if self._provider == "ollama_chat" else None,
        }
        self._refused: set[str] = set() if self._listed.get("supports_function_calling", True) else {"tools"}

    def _traits(self, settings: Settings) -> Traits:
        listed, local = self._listed, self._provider == "ollama_chat"
        return Traits(
            window=settings.context_window or listed.get("max_input_tokens") or (_OLLAMA_WINDOW if local else 128_000),
            most_output=min(listed.get("max_output_tokens") or Traits.most_output, _LONGEST_REPLY),
            price=self._given_price or listed_price(self._name, self._provider),
            sees=bool(listed.get("supports_vision")) or not listed,
        )

    def _credentials(self) -> dict[str, Any]:
        if MASK in (self._api_base or ""):
            raise SetupError("The server's address held a secret, which is not stored: give --api-base again")
        missing = load_litellm().validate_environment(self._name)["missing_keys"]
        lacks_key = bool(missing) and all(name.endswith("_API_KEY") for name in missing)
        if lacks_key and not self._api_base and not os.environ.get("ANTHROPIC_AUTH_TOKEN"):
            raise CredentialsError(f"{self.model_id} needs a key: set {missing[-1]} in the environment or in .env")
        # A server of one's own seldom wants a key, but the client libraries insist on one.
        return {"api_base": self._api_base} | ({"api_key": "unused"} if lacks_key and self._api_base else {})

    def complete(self, request: Request) -> Reply:
        while True:
            options = self._options(in_plain_text(request) if "tools" in self._refused else request)
            try:
                return self._reply(load_litellm().completion(model=self._name, **self._fixed, **options))
            except Exception as error:
                if most := _stated_most_output(error, request.max_tokens):
                    self.traits.most_output, request = most, replace(request, max_tokens=most)
                elif refused := _refused_parameter(error, options):
                    self._refused.add(refused)
                else:
                    raise classify(error, self.model_id, self._provider) from None

    def _options(self, request: Request) -> dict[str, Any]:
        limit_name = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        optional = self._optional | {"tools": request.tools or None, limit_name: request.max_tokens}
        # A copy, since LiteLLM edits messages in place, and without lone surrogates, which cannot be sent.
        messages = json.loads(json.dumps(request.messages, ensure_ascii=False).encode(errors="replace"))
        if request.continued and "claude" in self._name and "cache_control" not in self._refused:
            _mark_for_cache(messages)
        return {name: value for name, value in optional.items() if value is not None and name not in self._refused} | {
            "messages": messages,
            "timeout": min(request.timeout or _TIMEOUT_SECONDS, _TIMEOUT_SECONDS),
            "max_retries": 0,
        }

    def _reply(self, response: Any) -> Reply:
        usage = response.usage
        cost = None
        if self.traits.price is not None:
            # LiteLLM's own figure knows about cached tokens and price tiers.
            listed_cost = None if self._given_price else response._hidden_params.get("response_cost")
            cost = listed_cost or self.traits.price.of(usage.prompt_tokens, usage.completion_tokens)
        choice = response.choices[0] if response.choices else None
        # What a filter cut short would pass for a whole reply.
        message = None if getattr(choice, "finish_reason", "") == "content_filter" else getattr(choice, "message", None)
        reasoning = {name: value for name in _REASONING_FIELDS if (value := getattr(message, name, None))}
        return Reply(
            text=getattr(message, "content", None) or "",
            tool_calls=tuple(
                ToolCall(call.id or "", call.function.name or "", call.function.arguments or "{}")
                for call in getattr(message, "tool_calls", None) or ()
            ),
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            cached_tokens=getattr(usage.prompt_tokens_details, "cached_tokens", None) or 0,
            cost=cost,
            cut_off=getattr(choice, "finish_reason", None) == "length",
            reasoning=json.loads(json.dumps(reasoning, default=dict)),
        )


def route(model_id: str, api_base: str | None) -> tuple[str, str]:
    """The name under which LiteLLM knows a model, and its provider."""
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
    """The model's own limit on a reply, if the error says that more was asked for."""
    text = str(error)
    if asked and getattr(error, "status_code", None) in (400, 422) and re.search(r"max_\w*tokens", text):
        stated = [number for number in map(int, re.findall(r"\b\d{4,6}\b", text)) if number < asked]
        return None if is_overflow(error) else max(stated, default=None)
    return None


def _refused_parameter(error: Exception, options: dict[str, Any]) -> str | None:
    text = str(error).lower()
    if getattr(error, "status_code", None) not in (400, 404, 422, 500) or not _REFUSAL.search(text):
        return None
    sent: list[str] = [name for name in ("temperature", "reasoning_effort", "max_tokens", "num_ctx") if name in options]
    sent += ["cache_control"] if any("cache_control" in message for message in options["messages"]) else []
    if named := [name for name in sent if name in text]:
        return min(named, key=text.index)
    return (
        "tools"
        if "tools" in options and re.search(r"\btools\b|tool[ _](choice|use|call)|function.call", text)
        else None
    )


def _mark_for_cache(messages: list[Message]) -> None:
    """Anthropic caches only up to a marker: one after the part that all tasks share, one at the end."""
    for message in (messages[0], messages[-1]):
        message["cache_control"] = {"type": "ephemeral"}
