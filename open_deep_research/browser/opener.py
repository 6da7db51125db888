"""Fetch, convert, store: the one way in which an address becomes a source."""

import re
from pathlib import Path

from open_deep_research.browser.actions import has_actions, normalised
from open_deep_research.browser.archive import Archive
from open_deep_research.browser.fetcher import Fetcher
from open_deep_research.browser.page_states import load_state, with_button_note
from open_deep_research.browser.work_folder import WorkFolder
from open_deep_research.core.clock import now
from open_deep_research.core.disk import write_or_wait
from open_deep_research.core.errors import FetchError, SetupError, StorageError
from open_deep_research.core.evidence import Source
from open_deep_research.core.settings import Settings
from open_deep_research.runs.evidence import Evidence
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.span import Span

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_PAGE = re.compile(r"#(?:page|slide)=\d+$")


def is_web(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


class Opener:
    """Opens addresses for an agent, and records each result in the run's log.

    Args:
        settings: The run's settings.
        work_folder: The work folder. Without one, local files are refused but for those in `docs`.
        folder: The run's folder, which keeps attachments and downloads.
        evidence: Where sources are stored. By default, a new store in `folder`.
        fetcher: One to share with other openers. By default, a new one.
    """

    def __init__(
        self,
        settings: Settings,
        work_folder: WorkFolder | None = None,
        folder: RunFolder | None = None,
        *,
        evidence: Evidence | None = None,
        fetcher: Fetcher | None = None,
    ) -> None:
        self.settings, self.work_folder, self._folder = settings, work_folder, folder
        self.evidence = evidence or Evidence(folder)
        self.fetcher = fetcher or Fetcher(settings)

    @property
    def archive(self) -> Archive:
        return self.fetcher.archive

    def open(self, span: Span, address: str, at: str | None = None) -> Source:
        """Open a page or a file, or with a date `at` the page as it was then. A dead link gives its archived copy.

        Raises:
            FetchError: The address is refused or cannot be fetched.
            DocumentError: What is there cannot be read.
        """

        def look() -> str:
            return self.evidence.store(span, span.budget.wait_for(lambda: self._load(span, address, at))).id

        source = self.evidence.source(span.observe("open", address if at is None else [address, at], look))
        self.remember(source, address if at is None else "")
        return source

    def remember(self, source: Source, address: str = "") -> None:
        """Keep the run from fetching this source again."""
        if not has_actions(source.url):
            self.fetcher.remember(source, address)

    def working_in(self, path: Path) -> "Opener":
        """Return an opener with the same sources and its own work folder, which starts with this one's files."""
        folder, work_folder = self._folders()
        write_or_wait(path, lambda: path.mkdir(exist_ok=True))
        own = work_folder.inner(path)
        for kept, name, origin in work_folder.placed():
            own.place(folder.kept_file(kept), name, origin)
        return Opener(self.settings, own, folder, evidence=self.evidence, fetcher=self.fetcher)

    def attach(self, span: Span, path: Path) -> str:
        """Put the user's file in the work folder, and return its name there."""

        def keep() -> list[str]:
            try:
                return [self._folders()[0].keep_file(path), path.name, path.as_uri()]
            except StorageError:
                raise
            except OSError as error:
                raise SetupError(f"Cannot attach {path}: {error.strerror}") from None

        return self.attach_kept(*span.observe("attach", path.name, keep))

    def attach_kept(self, kept: str, name: str, origin: str) -> str:
        """Put a file that the run has kept in the work folder, and return its name there."""
        folder, work_folder = self._folders()
        name = work_folder.free_name(name, origin)
        work_folder.place(folder.kept_file(kept), name, origin)
        return name

    def download(self, span: Span, address: str) -> str:
        """Save what is at an address in the work folder, and return its name there."""
        folder, work_folder = self._folders()
        kept, name, origin = self._keep(span, folder, address)
        name = span.observe("name", origin, lambda: work_folder.free_name(name, origin))
        work_folder.place(folder.kept_file(kept), name, origin)
        return name

    def load_bytes(self, span: Span, address: str) -> tuple[bytes, str, str]:
        """Return the content, file name and true address of what is at an address."""
        if self._folder is None:
            return self._bytes(span, address)
        kept, name, origin = self._keep(span, self._folder, address)
        return self._folder.kept_file(kept).read_bytes(), name, origin

    def _keep(self, span: Span, folder: RunFolder, address: str) -> list[str]:
        def look() -> list[str]:
            data, name, origin = span.budget.wait_for(lambda: self._bytes(span, address))
            return [folder.keep_file(data), name, origin]

        return span.observe("download", address, look)

    def _folders(self) -> tuple[RunFolder, WorkFolder]:
        if self._folder is None or self.work_folder is None:
            raise FetchError("There is no work folder to save files in")
        return self._folder, self.work_folder

    def _load(self, span: Span, address: str, at: str | None) -> Source:
        if at is not None:
            if has_actions(address):
                raise FetchError("An archived copy cannot be rendered, clicked or filled in")
            return self.fetcher.page(span, address, at)
        if is_web(address):
            page = self._state(span, address) if has_actions(address) else self.fetcher.page(span, address)
            return with_button_note(page, interactive=self.settings.interactive)
        if source := self._document(span, address):
            return source
        data, name, origin = self._local(address)
        document = self.fetcher.converter(span.budget).convert_bytes(
            data, name=name, url=origin if is_web(origin) else "", whole_page=self.fetcher.whole_page
        )
        return Source(origin, document, now())

    def _state(self, span: Span, address: str) -> Source:
        """Return the page after its address's actions. Asking for the same state again sends no form again."""
        address = normalised(address)
        known = next((source for source in self.evidence.sources if source.url == address), None)
        return known or load_state(self.fetcher, address, span.budget)

    def _bytes(self, span: Span, address: str) -> tuple[bytes, str, str]:
        if is_web(address):
            response = self.fetcher.response(address, span.budget)
            return response.body, response.filename, response.url
        if source := self._document(span, address):
            if "#" not in source.url and WorkFolder(None).holds(source.url):
                return WorkFolder(None).read(source.url)
            # A record of a corpus or an article of a ZIM file has no file of its own.
            return source.text.encode(), f"{source.title or 'document'}.md", source.url
        return self._local(address)

    def _document(self, span: Span, address: str) -> Source | None:
        """Return a collection's document by its address, or by a name that no file in the work folder has."""
        if source := self.fetcher.document(address):
            return source
        name = _PAGE.sub("", address)
        if not self.settings.docs or _SCHEME.match(name) or (self.work_folder and self.work_folder.holds(name)):
            return None
        catalogue = self.fetcher.catalogue(span.budget)
        if name.startswith(("/", "..", "~")) and not catalogue.named(name):
            return None
        return self.fetcher.document(catalogue.address_of(name))

    def _local(self, address: str) -> tuple[bytes, str, str]:
        if self.work_folder is None or (_SCHEME.match(address) and not address.lower().startswith("file:")):
            raise FetchError(f"Refused: {address} is not an http:// or https:// address")
        return self.work_folder.read(address if self.work_folder.holds(address) else _PAGE.sub("", address))
