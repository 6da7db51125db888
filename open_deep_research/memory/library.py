"""The public library: the store of notes, and the upkeep that needs runs or sources."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from open_deep_research.core.settings import Settings, load_settings
from open_deep_research.library.notes import Saved
from open_deep_research.library.store import NoteStore

if TYPE_CHECKING:
    from open_deep_research.memory.curation import Change


class Library(NoteStore):
    """A user's research notes: Markdown files with sources, and an index to search them.

    Args:
        home: The folder that holds `library/`. By default it is `ODR_HOME`, else the system's folder for the user.
        settings: Settings to use in place of the environment's.
        **options: `embedding_model`, or an `embedder` of your own, for search by meaning, and `on_progress`.
    """

    def __init__(self, home: str | Path | None = None, *, settings: Settings | None = None, **options: Any) -> None:
        super().__init__(home, settings=settings, **options)
        self._given_settings = settings

    def learn(self, run_id: str | Path, *, output_dir: str | Path | None = None) -> list[Saved]:
        """Save the findings and report of a past run, finished or not. A second time changes nothing."""
        from open_deep_research.memory.learning import learn
        from open_deep_research.runs.folder import RunFolder

        settings = load_settings(self._given_settings, output_dir=output_dir)
        return learn(self, RunFolder.find(settings.storage, str(run_id)))

    def curate(self, *, dry_run: bool = False, **options: Any) -> "list[Change]":
        """Refresh stale notes, merge duplicates and link conflicts. `options` are settings, such as `deny`."""
        from open_deep_research.memory.curation import Curator

        return Curator(self, load_settings(self._given_settings, **options), dry_run=dry_run).curate()
