"""All that an agent needs of its run, handed to it explicitly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from open_deep_research.browser.opener import Opener, is_web
from open_deep_research.browser.searcher import Searcher
from open_deep_research.browser.text_browser import VIEWPORT_SIZE, SimpleTextBrowser
from open_deep_research.browser.views import Views
from open_deep_research.core.budget import Budget
from open_deep_research.core.caller import Caller
from open_deep_research.core.errors import RefusedError
from open_deep_research.core.result import Turn
from open_deep_research.core.settings import Role, Settings
from open_deep_research.models.metered import Model
from open_deep_research.models.registry import ModelRegistry
from open_deep_research.runs.evidence import Evidence
from open_deep_research.runs.span import Span


@dataclass(frozen=True)
class Context:
    settings: Settings
    span: Span
    registry: ModelRegistry
    opener: Opener
    searcher: Searcher
    work_folder: Path
    today: str
    attachments: Sequence[str] = ()
    """Their names in the work folder."""
    background: str = ""
    """Earlier work that the question follows up."""
    tools: Sequence[Any] = ()
    """The tools that the user's program and MCP servers add."""
    known: str = ""
    """What the library holds on the question, with labels."""
    on_report: "Callable[[Context, str, str], None] | None" = None
    """Is given each researcher's context, task and report."""
    turns: Sequence[Turn] = ()
    """The questions and answers of the earlier work, the oldest first."""
    caller: Caller = field(default_factory=Caller)
    """Awaits the user's asynchronous tools."""

    @property
    def is_legacy(self) -> bool:
        """Whether the run keeps the first release's rules, under which the program never acted for a model."""
        return self.span.log.is_legacy

    @property
    def can_search(self) -> bool:
        return self.settings.uses_web or bool(self.settings.docs)

    @property
    def evidence(self) -> Evidence:
        return self.opener.evidence

    @property
    def views(self) -> Views:
        return Views(self.evidence, self.span)

    @property
    def reach(self) -> str:
        """What can be searched, for prompts."""
        if self.settings.uses_web:
            return "the web and the user's documents" if self.settings.docs else "the web"
        return "the user's documents" if self.settings.docs else "the files at hand"

    def may_cite(self, url: str) -> bool:
        """Return whether a quotation from the library may be used. A file's goes only to a run that has the file."""
        if url.startswith("file:"):
            path = Path(url2pathname(urlsplit(url).path)).resolve()
            return any(path.is_relative_to(given.resolve()) for given in (*self.settings.docs, *self.settings.files))
        try:
            self.opener.archive.check(url)
        except RefusedError:
            return False
        return is_web(url)

    def child(self, role: str, task: str = "", budget: Budget | None = None) -> "Context":
        return replace(self, span=self.span.child(role, task, budget))

    def with_own_work_folder(self) -> "Context":
        """Return a context whose work folder the agents beside it cannot see."""
        # No attachment or download has a name that starts with a dot.
        path = self.work_folder / f".{self.span.path.rpartition('/')[2]}"
        return replace(self, opener=self.opener.working_in(path), work_folder=path)

    def model(self, role: Role) -> Model:
        return Model(self.registry, role, self.span)

    def browser(self, viewport_size: int = VIEWPORT_SIZE) -> SimpleTextBrowser:
        return SimpleTextBrowser(None, viewport_size, opener=self.opener, searcher=self.searcher, span=self.span)
