"""Turns texts into vectors, on this machine or through LiteLLM. Making an embedder loads nothing."""

from collections.abc import Sequence
from typing import Any, Protocol

from open_deep_research.core import pretrained
from open_deep_research.core.credentials import Credentials
from open_deep_research.core.settings import Settings

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_MAX_TOKENS = 256
_TIMEOUT_SECONDS = 30


class Embedder(Protocol):
    name: str
    """Vectors are compared only with those made under the same name."""

    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]: ...


class LocalEmbedder:
    """A sentence-transformers model that takes the mean of its tokens."""

    def __init__(self, name: str) -> None:
        self.name = name

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        loaded = pretrained.load(self.name, "AutoModel")
        import torch

        # One at a time: with no padding, a text's vector does not depend on its neighbours.
        with loaded.lock, torch.inference_mode():
            inputs = (
                loaded.tokenizer(text, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt") for text in texts
            )
            return [loaded.model(**tokens).last_hidden_state[0].float().mean(dim=0).tolist() for tokens in inputs]


class HostedEmbedder:
    """An embedding model that LiteLLM can reach."""

    def __init__(self, model_id: str, api_base: str | None, credentials: Credentials) -> None:
        self.name = f"{model_id} at {api_base}" if api_base else model_id
        self._model_id, self._api_base, self._credentials = model_id, api_base, credentials

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        from open_deep_research.models.catalog import load_litellm, route
        from open_deep_research.models.failures import classify, key_variable

        # Ollama has no embeddings under its chat endpoint.
        name, provider = (part.replace("ollama_chat", "ollama") for part in route(self._model_id, self._api_base))
        options: dict[str, Any] = {"api_base": self._api_base, "timeout": _TIMEOUT_SECONDS, "max_retries": 2}
        # A server of one's own seldom wants a key, but the client libraries insist on one.
        options["api_key"] = self._credentials.get(key_variable(provider)) or ("unused" if self._api_base else None)
        try:
            items = load_litellm().embedding(model=name, input=list(texts), **options).data
            return [item["embedding"] for item in sorted(items, key=lambda item: item["index"])]
        except Exception as error:
            raise classify(error, self._model_id, provider, self._api_base) from None


def embedder_for(settings: Settings) -> Embedder | None:
    """Return the embedder that is named, else the default one if the `local` extra is installed."""
    name = settings.embedding_model or (DEFAULT_MODEL if pretrained.is_installed() else "none")
    if name == "none":
        return None
    if name.startswith(("local/", "sentence-transformers/")):
        return LocalEmbedder(name.removeprefix("local/"))
    return HostedEmbedder(name, settings.embedding_api_base, settings.credentials)
