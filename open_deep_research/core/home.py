"""Shortcuts to two folders of `Storage`, for callers that hold only the `home` setting."""

from pathlib import Path

from open_deep_research.core.storage import Storage


def cache_folder(home: Path | None) -> Path:
    return Storage(Path(), home).cache


def library_folder(home: Path | None) -> Path:
    return Storage(Path(), home).library
