"""What LiteLLM knows of a model without calling it: its provider, limits and prices."""

import functools
import logging
import os
import re
import warnings
from contextlib import suppress
from typing import Any

from open_deep_research.core.budget import Price
from open_deep_research.core.errors import SetupError

# These name one of a provider's APIs, and are no part of the model's name.
_API_PREFIX = re.compile(r"^(responses|converse|invoke)/")
_TIER = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


@functools.cache
def load_litellm() -> Any:
    # Importing it would otherwise download a price table.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    import litellm
    from litellm.litellm_core_utils import core_helpers

    litellm.suppress_debug_info = True
    if "LITELLM_LOG" not in os.environ:
        logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    warnings.filterwarnings(
        "ignore", category=UserWarning, message="Pydantic serializer warnings|.*`ReadOnly` qualifier"
    )
    # In a stream, LiteLLM would turn DeepSeek's "stopped midway" into an ordinary end.
    getattr(core_helpers, "_FINISH_REASON_MAP", {})["insufficient_system_resource"] = "length"
    return litellm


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


def listing(name: str, provider: str) -> dict[str, Any]:
    """Return the model's row in LiteLLM's table, which is empty for a model that it does not list."""
    # Not `get_model_info`, which asks some providers over the network and calls unknown models free.
    table = load_litellm().model_cost
    bare = _API_PREFIX.sub("", name.removeprefix(f"{provider}/"))
    if entry := table.get(f"{provider}/{bare}"):
        return dict(entry)
    entry = table.get(bare, {})
    return dict(entry) if entry.get("litellm_provider", "").startswith(provider) else {}


def listed_prices(name: str, provider: str) -> dict[int, Price]:
    """Return the model's prices, each under the prompt size in tokens from which it applies."""
    listed = listing(name, provider)
    prices = {int(tier["range"][0]): _price(tier) for tier in listed.get("tiered_pricing", ()) if "range" in tier}
    if listed.get("input_cost_per_token") is not None:
        prices[0] = _price(listed)
    for tier in filter(None, map(_TIER.fullmatch, listed)):
        prices[int(tier[2]) * 1000] = _price(listed, tier[1])
    if not prices and provider == "ollama_chat":
        return {0: Price()}
    return prices


def _price(listed: dict[str, Any], tier: str = "") -> Price:
    def cost(name: str) -> float:
        return float(listed.get(name + tier) or listed.get(name) or 0)

    dearest_input = max(cost("input_cost_per_token"), cost("cache_creation_input_token_cost"))
    return Price(dearest_input, cost("output_cost_per_token"))
