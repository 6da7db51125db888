"""The folders for runs, uploads, the library and the caches."""

from dataclasses import dataclass
from pathlib import Path

import platformdirs

_APP = "open-deep-research"
_GROUPS = "groups"


@dataclass(frozen=True)
class Storage:
    """The folders of one user or group. It creates none of them. `Settings.storage` gives those of the settings."""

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
    def data(self) -> Path:
        """The folder for what cannot be rebuilt: the library, and the server's accounts."""
        return self.home.expanduser().absolute() if self.home else platformdirs.user_data_path(_APP)

    @property
    def library(self) -> Path:
        return self.data / "library"

    @property
    def cache(self) -> Path:
        """The folder for whatever can be rebuilt."""
        return self.home.expanduser() / "cache" if self.home else platformdirs.user_cache_path(_APP)

    def of_group(self, group_id: str) -> "Storage":
        """Return the folders of a group other than the default one. No listing of these folders goes into them."""
        return Storage(self.output_dir.expanduser().absolute() / _GROUPS / group_id, self.data / _GROUPS / group_id)

    def batch_file(self, split: str, name: str) -> Path:
        """Return the path of a batch's results."""
        return self.output_dir.expanduser() / split / f"{name}.jsonl"

    def batch_files(self) -> list[Path]:
        """List the results of all batches."""
        reserved = (self.runs.name, self.uploads.name)
        splits = (split for split in self.output_dir.expanduser().glob("*") if split.name not in reserved)
        return [path for split in splits for path in split.glob("*.jsonl") if path.is_file()]
