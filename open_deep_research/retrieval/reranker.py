"""Reranks with a small local cross-encoder."""

from collections.abc import Sequence

from open_deep_research.core import pretrained

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
_MAX_TOKENS = 320


class CrossEncoder:
    """A `Reranker` whose model loads at its first use."""

    def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        """Return one score for each text. Higher is more relevant."""
        loaded = pretrained.load(MODEL, "AutoModelForSequenceClassification")
        import torch

        # One at a time: on a CPU, padding a batch costs more than batching saves.
        with loaded.lock, torch.inference_mode():
            pairs = (
                loaded.tokenizer(query, text, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt")
                for text in texts
            )
            return [float(loaded.model(**pair).logits[0, 0]) for pair in pairs]


def local_reranker() -> CrossEncoder | None:
    """Return the cross-encoder, or None if the `local` extra is not installed."""
    return CrossEncoder() if pretrained.is_installed() else None
