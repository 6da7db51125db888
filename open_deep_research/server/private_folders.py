"""Keeps the server's own data out of the documents that a group searches."""

from pathlib import Path

from open_deep_research.accounts.database import sqlite_file
from open_deep_research.core.storage import Storage


def exposing(docs: list[Path], storage: Storage) -> list[Path]:
    """Return the collections that hold, or lie in, any group's runs, uploads, notes or caches, or the accounts.

    `storage` is the server's own, below which every group's folders are.
    """
    group = storage.of_group("any")
    folders = (storage.runs, storage.uploads, storage.library, storage.cache, sqlite_file(storage).parent)
    private = [path.resolve() for path in (*folders, group.output_dir.parent, group.data.parent)]
    return [path for path in docs if any(_overlap(path.resolve(), folder) for folder in private)]


def _overlap(collection: Path, folder: Path) -> bool:
    if folder.is_relative_to(collection):
        # A collection leaves hidden folders out.
        return not any(part.startswith(".") for part in folder.relative_to(collection).parts)
    return collection.is_relative_to(folder)
