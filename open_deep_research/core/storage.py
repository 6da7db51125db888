"""The folders for runs, uploads, the library and the caches."""

from dataclasses import dataclass
from pathlib import Path

import platformdirs

_APP = "open-deep-research"


@dataclass(frozen=True)
class Storage:
    """The folders of one user. It creates none of them. `Settings.storage` gives the one that the settings name."""

    output_dir: Path
    home: Path | None = None
    """Holds the library and the caches. By default they are in the system's folders for the user."""

    @property
    def runs(self) -> Path:
        return self.output_dir.expanduser().absolute() / "runs"

    @property
    def uploads(self) -> Path:
        return self.output_dir.expanduser().absolute() / "uploads"

    @property
    def library(self) -> Path:
        return (self.home.expanduser().absolute() if self.home else platformdirs.user_data_path(_APP)) / "library"

    @property
    def cache(self) -> Path:
        """The folder for whatever can be rebuilt."""
        return self.home.expanduser() / "cache" if self.home else platformdirs.user_cache_path(_APP)

    def batch_file(self, split: str, name: str) -> Path:
        """Return the path of a batch's results."""
        return self.output_dir.expanduser() / split / f"{name}.jsonl"

    def batch_files(self) -> list[Path]:
        """List the results of all batches."""
        reserved = (self.runs.name, self.uploads.name)
        splits = (split for split in self.output_dir.expanduser().glob("*") if split.name not in reserved)
        return [path for split in splits for path in split.glob("*.jsonl") if path.is_file()]
