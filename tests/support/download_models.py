"""Fetches the real models that the tests use, unless they are in the cache."""

import sys

from huggingface_hub import try_to_load_from_cache

from open_deep_research.core import pretrained
from open_deep_research.core.errors import SetupError
from open_deep_research.models.embedded import EXTRACTOR, JUDGE

MODELS = {
    "google/flan-t5-base": ("AutoModelForSeq2SeqLM", "AutoTokenizer"),
    "cross-encoder/ms-marco-MiniLM-L6-v2": ("AutoModelForSequenceClassification", "AutoTokenizer"),
    "sentence-transformers/all-MiniLM-L6-v2": ("AutoModel", "AutoTokenizer"),
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli": ("AutoModelForSequenceClassification", "AutoTokenizer"),
    EXTRACTOR: ("AutoModelForQuestionAnswering", "AutoTokenizer"),
    JUDGE: ("AutoModelForSequenceClassification", "AutoTokenizer"),
    "HuggingFaceTB/SmolLM2-135M-Instruct": ("AutoModelForCausalLM", "AutoTokenizer"),
    "openai/whisper-tiny": ("WhisperForConditionalGeneration", "WhisperProcessor"),
    "HuggingFaceTB/SmolVLM-256M-Instruct": ("AutoModelForImageTextToText", "AutoProcessor"),
}

if __name__ == "__main__":
    for name, (model_class, processor) in MODELS.items():
        if not all(try_to_load_from_cache(name, file) for file in ("model.safetensors", "tokenizer_config.json")):
            print(f"Downloading {name}...", flush=True)
            try:
                # As the product does it. `snapshot_download` lists files by commit, which not every mirror can do.
                pretrained.load(name, model_class, processor=processor)
            except SetupError as error:
                sys.exit(str(error))
