"""Fetch, convert, store: the one way in which an address becomes a source."""

import copy
import re
import threading
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import urldefrag

from open_deep_research.browser.archive_dates import parse_date
from open_deep_research.browser.web_pages import WebPages
from open_deep_research.browser.workspace import Workspace
from open_deep_research.core.addresses import refusal
from open_deep_research.core.clock import now
from open_deep_research.core.errors import FetchError, SetupError
from open_deep_research.core.evidence import Source
from open_deep_research.core.settings import EMBEDDED, Settings
from open_deep_research.documents.isolated import IsolatedConverter
from open_deep_research.documents.senses import LocalSpeech, Senses, Speech
from open_deep_research.runs.evidence import Evidence
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.span import Span

if TYPE_CHECKING:
    from open_deep_research.browser.archive import Archive
    from open_deep_research.net.client import HttpClient
    from open_deep_research.search.collection import Collection

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)


def is_web(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


def _speech(settings: Settings) -> Speech:
    if not settings.transcription_model:
        return LocalSpeech(settings.speech_model)
    from open_deep_research.models.transcription import HostedSpeech

    providers = {model.partition("/")[0] for model in (settings.transcription_model, settings.model_for("manager"))}
    return HostedSpeech(settings.transcription_model, settings.api_base if len(providers - {EMBEDDED}) == 1 else None)


class Opener:
    """Shared by all agents of a run. Without a workspace, local files are refused but for those in `docs`."""

    def __init__(self, settings: Settings, workspace: Workspace | None = None, folder: RunFolder | None = None) -> None:
        self.settings = settings
        self.evidence = Evidence(folder)
        self.workspace = workspace
        self.converter = IsolatedConverter(senses=Senses(speech=_speech(settings)))
        self.whole_page = False
        self.private_hosts = settings.allow_host
        self._pages = WebPages(settings, self.converter)
        self._folder = folder
        self._fetched: dict[str, Source] = {}
        self._fetching: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    @property
    def client(self) -> "HttpClient":
        return self._pages.client

    @cached_property
    def archive(self) -> "Archive":
        from open_deep_research.browser.archive import Archive

        return Archive(self.settings, self.client, self.converter, self.private_hosts, whole_page=self.whole_page)

    @cached_property
    def collections(self) -> list["Collection"]:
        from open_deep_research.search.collection import Collection

        rerank, home = self.settings.rerank, self.settings.home
        return [Collection(path, reranker="auto" if rerank else None, home=home) for path in self.settings.docs]

    def open(self, span: Span, address: str, at: str | None = None) -> Source:
        """With a date `at`, the page as it was then. A dead link gives its latest old copy, which says so."""

        def look() -> str:
            return self.evidence.store(span, span.budget.wait_for(lambda: self._load(span, address, at))).id

        source = self.evidence.source(span.observe("open", address if at is None else [address, at], look))
        self.remember(source, address if at is None else "")
        return source

    def remember(self, source: Source, address: str = "") -> None:
        """The run will not fetch this again."""
        self._fetched.setdefault(urldefrag(address or source.url).url, source)

    def working_in(self, path: Path) -> Self:
        """An opener with the same sources and a work folder of its own, which starts with this one's attachments."""
        folder, workspace = self._places()
        path.mkdir(exist_ok=True)
        other = copy.copy(self)
        other.workspace, other.archive, other.collections = Workspace(path), self.archive, self.collections
        for kept, name, origin in workspace.placed():
            other.workspace.place(folder.kept_file(kept), name, origin)
        return other

    def attach(self, span: Span, path: Path) -> str:
        """Puts the user's file in the work folder, and gives its name there."""

        def keep() -> list[str]:
            try:
                return [self._places()[0].keep_file(path), path.name, path.as_uri()]
            except OSError as error:
                raise SetupError(f"Cannot attach {path}: {error.strerror}") from None

        return self.attach_kept(*span.observe("attach", path.name, keep))

    def attach_kept(self, kept: str, name: str, origin: str) -> str:
        folder, workspace = self._places()
        name = workspace.free_name(name, origin)
        workspace.place(folder.kept_file(kept), name, origin)
        return name

    def download(self, span: Span, address: str) -> str:
        """Saves what is at an address in the work folder, and gives its name there."""
        folder, workspace = self._places()
        kept, name, origin = self._keep(span, folder, address)
        name = span.observe("name", origin, lambda: workspace.free_name(name, origin))
        workspace.place(folder.kept_file(kept), name, origin)
        return name

    def load_bytes(self, span: Span, address: str) -> tuple[bytes, str, str]:
        """The content, file name and true address of what is at an address."""
        if self._folder is None:
            return self._bytes(address)
        kept, name, origin = self._keep(span, self._folder, address)
        return self._folder.kept_file(kept).read_bytes(), name, origin

    def _keep(self, span: Span, folder: RunFolder, address: str) -> list[str]:
        def look() -> list[str]:
            data, name, origin = span.budget.wait_for(lambda: self._bytes(address))
            return [folder.keep_file(data), name, origin]

        return span.observe("download", address, look)

    def _places(self) -> tuple[RunFolder, Workspace]:
        if self._folder is None or self.workspace is None:
            raise FetchError("There is no work folder to save files in")
        return self._folder, self.workspace

    def _load(self, span: Span, address: str, at: str | None) -> Source:
        if at is not None:
            self.require_web(address)
            return self.archive.as_of(span, address.partition("#")[0], parse_date(at).last)
        if is_web(address):
            return self._fetch_once(span, address.partition("#")[0])
        if source := self._from_collections(address):
            return source
        data, name, origin = self._local(address)
        url = origin if is_web(origin) else ""
        return Source(origin, self.converter.convert_bytes(data, name=name, url=url, whole_page=self.whole_page), now())

    def _fetch_once(self, span: Span, url: str) -> Source:
        self.require_web(url)
        with self._fetching[url]:
            if url not in self._fetched:
                self._fetched[url] = self._fetch(span, url)
            return self._fetched[url]

    def _fetch(self, span: Span, url: str) -> Source:
        if self.archive.original_of(url):
            return self.archive.copy(span, url)
        try:
            return self._pages.load(url, whole_page=self.whole_page)
        except FetchError as error:
            if rescued := self.archive.rescue(span, url, error):
                return rescued
            raise

    def _bytes(self, address: str) -> tuple[bytes, str, str]:
        if is_web(address):
            self.require_web(address)
            if self.archive.original_of(address):
                self.archive.check(address)
            response = self._pages.response(address)
            return response.body, response.filename, response.url
        if source := self._from_collections(address):
            if "#" not in source.url and Workspace(None).holds(source.url):
                return Workspace(None).read(source.url)
            # A record of a corpus or an article of a ZIM file has no file of its own.
            return source.text.encode(), f"{source.title or 'document'}.md", source.url
        return self._local(address)

    def _from_collections(self, address: str) -> Source | None:
        found = (source for collection in self.collections if (source := collection.open(address)))
        return next((source for source in found if not refusal(source.url, self.settings.deny, ())), None)

    def _local(self, address: str) -> tuple[bytes, str, str]:
        if self.workspace is None or (_SCHEME.match(address) and not address.lower().startswith("file:")):
            raise FetchError(f"Refused: {address} is not an http:// or https:// address")
        return self.workspace.read(address)

    def require_web(self, url: str) -> None:
        if not self.settings.uses_web:
            raise FetchError(f"Cannot open {url}: the web is off, so use only the local documents")
