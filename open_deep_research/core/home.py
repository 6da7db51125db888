"""Where things live that outlast a run."""

import os
from pathlib import Path

import platformdirs

_APP = "open-deep-research"


def cache_folder(home: Path | None = None) -> Path:
    """Holds only what can be rebuilt. `home`, else `ODR_HOME`, moves it."""
    chosen = home or os.environ.get("ODR_HOME")
    return Path(chosen).expanduser() / "cache" if chosen else platformdirs.user_cache_path(_APP)


def library_folder(home: Path | None = None) -> Path:
    """Holds the user's notes. `home`, else `ODR_HOME`, moves it."""
    chosen = home or os.environ.get("ODR_HOME")
    return (Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path(_APP)) / "library"
