"""Fetches the real models that the tests use, unless they are in the cache."""

from huggingface_hub import snapshot_download, try_to_load_from_cache

MODELS = [
    "google/flan-t5-base",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "sentence-transformers/all-MiniLM-L6-v2",
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
    "openai/whisper-tiny",
    "HuggingFaceTB/SmolVLM-256M-Instruct",
]

if __name__ == "__main__":
    for name in MODELS:
        if not all(try_to_load_from_cache(name, file) for file in ("model.safetensors", "tokenizer.json")):
            print(f"Downloading {name}...", flush=True)
            snapshot_download(name, allow_patterns=["*.json", "*.txt", "*.model", "model.safetensors"])
