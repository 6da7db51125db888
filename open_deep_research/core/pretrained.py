"""Loads models from the Hugging Face hub: once in a process, on first use, and quietly."""

import threading
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from open_deep_research.core.errors import MissingExtraError, SetupError


@dataclass(frozen=True)
class Pretrained:
    tokenizer: Any
    """For a model of pictures or sound, its processor."""
    model: Any
    lock: threading.Lock = field(default_factory=threading.Lock)
    """Held during use: tokenizers keep state, and one call already fills every core."""


_loading = threading.Lock()
_loaded: dict[str, Pretrained] = {}


def is_installed() -> bool:
    """Return whether the `local` extra is installed, without importing it."""
    return all(find_spec(package) for package in ("torch", "transformers"))


def load(
    name: str, auto_class: str, *, processor: str = "AutoTokenizer", accelerated: bool = False, **config: str
) -> Pretrained:
    """Load a model and its tokenizer, or return them if they are loaded. Only the first download uses the network.

    Args:
        name: The model's id on the hub, or its folder.
        auto_class: The name of the `transformers` class that loads the model.
        processor: The name of the class that loads its tokenizer or processor.
        accelerated: Whether to use a GPU or Apple silicon if there is one.
        **config: Further arguments of `from_pretrained`.

    Raises:
        SetupError: The `local` extra is missing, or the model cannot be downloaded or loaded.
    """
    with _loading:
        if name not in _loaded:
            if not is_installed():
                raise MissingExtraError(f"The model {name}", "local")
            _loaded[name] = _from_cache_or_hub(name, auto_class, processor, accelerated, config)
        return _loaded[name]


def load_for_training(name: str) -> Pretrained:
    """Load a chat model that nobody shares, in full precision, since small updates vanish in half."""
    return _from_cache_or_hub(name, "AutoModelForCausalLM", "AutoTokenizer", False, {"dtype": "float32"})


def cpu_has_bfloat16() -> bool:
    """Return whether the processor has bfloat16, which is then over twice as fast. Emulated, it is far slower."""
    import torch

    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _from_cache_or_hub(
    name: str, auto_class: str, processor: str, accelerated: bool, config: dict[str, str]
) -> Pretrained:
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    dtype = torch.bfloat16 if cpu_has_bfloat16() else torch.float32
    device = torch.accelerator.current_accelerator(check_available=True) if accelerated else None

    def read(*, cached: bool) -> Pretrained:
        model = getattr(transformers, auto_class).from_pretrained(
            name, local_files_only=cached, use_safetensors=True, **({"dtype": "auto" if device else dtype} | config)
        )
        tokenizer = getattr(transformers, processor).from_pretrained(name, local_files_only=cached)
        return Pretrained(tokenizer, model.to(device or "cpu").eval())

    # The hub client, the weights reader and the tokenizers share no exception type.
    try:
        return read(cached=True)
    except Exception:
        try:
            return read(cached=False)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0][:160] or type(error).__name__
            if Path(name).is_dir():
                raise SetupError(f"{name} holds no model that can be loaded: {cause}") from error
            raise SetupError(f"Could not download {name}, which needs the network once: {cause}") from error
