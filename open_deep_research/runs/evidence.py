"""The sources that a run has read and the passages that it has shown to a model. Only those can be cited."""

import threading
from collections.abc import Iterable

from open_deep_research.citations.segments import Labels, addresses_in, labels_in
from open_deep_research.core.addresses import canonical
from open_deep_research.core.events import Event, PassagesShown, SourceStored
from open_deep_research.core.evidence import Passage, Source, Unsourced
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.span import Span


class Evidence:
    """The sources and citable passages of one run. Without a folder, they are kept in memory only."""

    def __init__(self, folder: RunFolder | None = None) -> None:
        self._folder = folder
        self._sources: dict[str, Source] = {}
        self._shown: dict[str, Passage] = {}
        self._pages_seen: set[str] = set()
        self._scanned: set[str] = set()
        """The ids of the sources whose links are among the pages seen."""
        self._unsourced: list[Unsourced] = []
        self._lock = threading.RLock()

    def restore(self, span: Span, events: Iterable[Event]) -> None:
        """Load an earlier attempt's sources and labels, which stay valid even if passages are now cut otherwise."""
        assert self._folder is not None
        for event in events:
            if isinstance(event, SourceStored):
                self._sources[event.source_id] = self._folder.load_source(event.source_id)
                span.log.show_again(event)
            elif isinstance(event, PassagesShown):
                for label, (source_id, start, end) in event.labels.items():
                    self._shown[label] = Passage(self.source(source_id), start, end)

    def store(self, span: Span, source: Source) -> Source:
        """Save a source unless the run has it already, and return the stored one."""
        with self._lock:
            if source.id not in self._sources:
                if self._folder:
                    self._folder.save_source(source)
                self._sources[source.id] = source
                span.emit(SourceStored(source_id=source.id, url=source.url, title=source.title))
            return self._sources[source.id]

    def source(self, source_id: str) -> Source:
        with self._lock:
            if source_id not in self._sources and self._folder:
                # The log's line for it was torn, but the file is written first.
                self._sources[source_id] = self._folder.load_source(source_id)
            return self._sources[source_id]

    @property
    def sources(self) -> list[Source]:
        with self._lock:
            return list(self._sources.values())

    @property
    def shown(self) -> list[Passage]:
        with self._lock:
            return list(self._shown.values())

    def show(self, span: Span, passages: Iterable[Passage]) -> None:
        """Record that a model was shown these passages, which makes their labels citable."""
        with self._lock:
            new = {passage.label: passage for passage in passages if passage.label not in self._shown}
            for passage in new.values():
                self.store(span, passage.source)
            self._shown |= new
            if new:
                span.emit(PassagesShown(labels={label: (p.source.id, p.start, p.end) for label, p in new.items()}))

    def passage(self, label: str) -> Passage | None:
        return self._shown.get(label.strip("[@] ").lower())

    def passages_of(self, labels: Labels) -> list[Passage]:
        """Return the passages of those labels that are real."""
        return [passage for name in labels.names if (passage := self.passage(name))]

    def cited_in(self, text: str) -> list[Passage]:
        """Return the passages that a text cites, each once. Unknown labels are ignored."""
        return list(dict.fromkeys(passage for labels in labels_in(text) for passage in self.passages_of(labels)))

    def note_unsourced(self, computation: Unsourced) -> None:
        with self._lock:
            self._unsourced.append(computation)

    @property
    def unsourced(self) -> list[Unsourced]:
        """The computations on inputs from nowhere, in an order that does not depend on threads."""
        with self._lock:
            return sorted(self._unsourced)

    def note_leads(self, urls: Iterable[str]) -> None:
        """Remember the addresses that a search returned."""
        with self._lock:
            self._pages_seen.update(map(_canonical_page, urls))

    def has_seen(self, url: str) -> bool:
        """Return whether a search or a source has shown this very page, however its address is spelt."""
        wanted = _canonical_page(url)
        with self._lock:
            unscanned = [source for source in self._sources.values() if source.id not in self._scanned]
            own = (each for source in unscanned for each in (source.url, source.original_url))
            self._pages_seen.update(map(_canonical_page, own))
            while unscanned and wanted not in self._pages_seen:
                source = unscanned.pop()
                # Code can print any address that the model types into it.
                if not source.computation:
                    self._pages_seen.update(map(_canonical_page, set(addresses_in(source.text))))
                self._scanned.add(source.id)
            return wanted in self._pages_seen


def _canonical_page(url: str) -> str:
    return canonical(url if "://" in url else f"https://{url}")
