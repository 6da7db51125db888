"""The public `Library`: the note store, plus the operations that need runs or sources."""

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
        """Save the findings and report of a past run, finished or not. Calling it again changes nothing.

        Args:
            run_id: The run's id, a unique part of it, or the path of its folder.
            output_dir: The folder that holds `runs/`. By default it is the `output_dir` setting.

        Returns:
            The run's notes. `is_new` tells which were added.

        Raises:
            SetupError: There is no such run, or its log is damaged.
        """
        from open_deep_research.memory.learning import learn
        from open_deep_research.runs.folder import RunFolder

        settings = load_settings(self._given_settings, output_dir=output_dir)
        return learn(self, RunFolder.find(settings.storage, str(run_id)))

    def curate(self, *, dry_run: bool = False, **options: Any) -> "list[Change]":
        """Refresh stale notes, merge duplicates and link conflicts, and return the changes. No model is called.

        Args:
            dry_run: Whether to only list the changes.
            **options: Settings for reading the sources again, such as `deny`.

        Raises:
            SetupError: A setting is unknown or not valid.
        """
        from open_deep_research.memory.curation import Curator

        return Curator(self, load_settings(self._given_settings, **options), dry_run=dry_run).curate()
