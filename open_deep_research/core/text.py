"""Small string helpers."""

import hashlib
import json
import re
from typing import Any

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def clip(text: str, most: int) -> str:
    """Shorten to at most `most` characters, on one line."""
    line = " ".join(text[: most * 4].split())
    return line if len(line) <= most and len(text) <= most * 4 else line[: most - 1].rstrip() + "…"


def cut_middle(text: str, most: int) -> str:
    """Shorten to about `most` characters by cutting the middle, and say how many were left out."""
    if len(text) <= most:
        return text
    head = most * 2 // 3
    return f"{text[:head]}\n[… {len(text) - most:,} characters left out …]\n{text[len(text) - (most - head) :]}"


def byte_size(text: str) -> int:
    """Count bytes, which follow tokens more closely across scripts than characters do."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def cut_to_bytes(text: str, most: int) -> str:
    """Apply `cut_middle` down to `most` bytes, if that leaves room to say so."""
    kept, shorter = len(text), text
    while kept and (size := byte_size(shorter)) > most:
        kept = kept * max(most, 0) // size
        shorter = cut_middle(text, kept)
    return shorter


def digest(*values: Any) -> str:
    """Return a short, stable hash of JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:12]


def count(number: int, noun: str) -> str:
    """Format a number with its noun: "1 claim", "2 claims"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clean_text(text: str) -> str:
    """Take out NULs and replace lone surrogates. No file, database or provider accepts both."""
    if not _UNSTORABLE.search(text):
        return text
    # Through UTF-16, which joins the halves of a pair that a stream sent in two chunks.
    return text.replace("\0", "").encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def clean_value(value: Any) -> Any:
    """Clean every text in a JSON value."""
    if isinstance(value, dict):
        return {clean_value(key): clean_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [clean_value(item) for item in value]
    return clean_text(value) if isinstance(value, str) else value


def file_size(size: int) -> str:
    step = min((len(str(size)) - 1) // 3, 3)
    return f"{float(f'{size / 1000**step:.3g}'):g} {('B', 'kB', 'MB', 'GB')[step]}"
