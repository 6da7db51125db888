"""The public library: the store of notes, and the upkeep that needs runs or sources."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from open_deep_research.core.settings import Settings, load_settings
from open_deep_research.library import store
from open_deep_research.library.notes import Saved

if TYPE_CHECKING:
    from open_deep_research.memory.curation import Change


class Library(store.Library):
    __doc__ = store.Library.__doc__

    def __init__(self, home: str | Path | None = None, *, settings: Settings | None = None, **options: Any) -> None:
        super().__init__(home, settings=settings, **options)
        self._given_settings = settings

    def learn(self, run_id: str | Path, *, output_dir: str | Path | None = None) -> list[Saved]:
        """Saves the findings and report of a past run, finished or not. A second time changes nothing."""
        from open_deep_research.memory.learning import learn
        from open_deep_research.runs.folder import RunFolder

        settings = load_settings(self._given_settings, output_dir=output_dir)
        return learn(self, RunFolder.find(settings.storage, str(run_id)))

    def curate(self, *, dry_run: bool = False, **options: Any) -> "list[Change]":
        """Refreshes stale notes, merges duplicates and links conflicts. `options` are settings, such as `deny`."""
        from open_deep_research.memory.curation import Curator

        return Curator(self, load_settings(self._given_settings, **options), dry_run=dry_run).curate()
