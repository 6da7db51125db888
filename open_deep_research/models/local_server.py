"""Asks a model server on the user's own machine or network what it serves: llama.cpp, Ollama, vLLM and their like."""

import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from pydantic import AliasPath, BaseModel, Field, ValidationError

from open_deep_research.core.errors import FetchError, RefusedError
from open_deep_research.net.client import HttpClient, HttpLimits
from open_deep_research.net.policy import check_name

_SECONDS = 5
_SMALLEST_MODEL = 50e6
_SIZE_IN_NAME = re.compile(r"(?<![\w.])(\d+(?:\.\d+)?)([bm])(?![a-z\d])", re.IGNORECASE)


@dataclass(frozen=True)
class LocalServer:
    """What the server told. None is what it did not."""

    parameters: float | None = None
    window: int | None = None
    slots: int | None = None
    sees: bool | None = None
    reports_progress: bool = False
    """Whether it can send signs of life while it reads a prompt."""


class _ListedModel(BaseModel):
    id: str
    owned_by: str = ""
    max_model_len: int | None = None
    parameters: float | None = Field(None, validation_alias=AliasPath("meta", "n_params"))


class _ModelList(BaseModel):
    data: list[_ListedModel] = Field(min_length=1)


class _LlamaCppProperties(BaseModel):
    total_slots: int | None = None
    window: int | None = Field(None, validation_alias=AliasPath("default_generation_settings", "n_ctx"))
    sees: bool | None = Field(None, validation_alias=AliasPath("modalities", "vision"))


class _OllamaModel(BaseModel):
    parameters: float = Field(validation_alias=AliasPath("model_info", "general.parameter_count"))
    capabilities: list[str] = []


def describe_server(api_base: str, name: str, *, is_ollama: bool, key: str | None) -> LocalServer | None:
    """Return what the server says of the model `name`, or None if it is a public host or does not say."""
    if not _is_private(api_base):
        return None
    client, root = HttpClient(limits=HttpLimits(timeout=_SECONDS)), api_base.rstrip("/").removesuffix("/v1")
    headers = {"Authorization": f"Bearer {key}"} if key else {}

    def ask(path: str, body: Any = None) -> Any:
        return json.loads(client.call("POST" if body else "GET", root + path, headers=headers, json=body).body)

    try:
        if is_ollama:
            shown = _OllamaModel.model_validate(ask("/api/show", {"model": name}))
            # Ollama does not tell its OLLAMA_NUM_PARALLEL, whose default is 1.
            return LocalServer(shown.parameters, slots=1, sees="vision" in shown.capabilities)
        models = _ModelList.model_validate(ask("/v1/models")).data
        model = next((each for each in models if each.id == name), models[0] if len(models) == 1 else None)
        if model is None or model.owned_by != "llamacpp":
            return LocalServer(_size_in(name), model.max_model_len if model else None)
        told = _LlamaCppProperties.model_validate(ask("/props"))
        size = model.parameters or _size_in(name)
        return LocalServer(size, told.window, told.total_slots, told.sees, reports_progress=True)
    except (FetchError, ValidationError, ValueError):
        return None


def _is_private(url: str) -> bool:
    try:
        check_name(urlsplit(url).hostname or "")
    except RefusedError:
        return True
    return False


def _size_in(name: str) -> float | None:
    """Read the number of parameters from a name such as `Qwen3-4B`. Of two sizes, the larger is the whole model's."""
    sizes = (float(number) * (1e9 if unit in "bB" else 1e6) for number, unit in _SIZE_IN_NAME.findall(name))
    # A "1m" is a context window.
    return max((size for size in sizes if size >= _SMALLEST_MODEL), default=None)
