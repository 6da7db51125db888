"""The folder in which a program's own browser saves files. A run has a work folder for that."""

from pathlib import Path

from open_deep_research.core.errors import FetchError, SetupError
from open_deep_research.core.files import write_atomic


def make_folder(given: str | Path) -> Path:
    """Return the folder's whole path, and make it if it is missing. Raises SetupError."""
    folder = Path(given).expanduser().resolve()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"Cannot use {folder} as downloads_folder: {error.strerror}") from None
    return folder


def save(folder: Path, name: str, data: bytes) -> str:
    """Save a file without replacing a different one, and say where it is. Raises FetchError."""
    wanted = path = folder / Path(name).name
    number = 1
    try:
        while path.exists() and not (path.is_file() and path.read_bytes() == data):
            number += 1
            path = wanted.with_stem(f"{wanted.stem}-{number}")
        write_atomic(path, data)
    except OSError as error:
        raise FetchError(f"Could not save {path}: {error.strerror}") from None
    return f"Saved as {path}"
