"""The sources that a run has read and the passages that it has shown to a model. Only those can be cited."""

import re
import threading
from collections.abc import Iterable

from open_deep_research.core.events import Event, PassagesShown, SourceStored
from open_deep_research.core.evidence import Passage, Source
from open_deep_research.runs.folder import RunFolder
from open_deep_research.runs.span import Span

# "[@a]" or "[@a; @b]", and the slips that models make with a real label: "(@abc2def)", "@abc2def", "[abc2def]".
CITATION = re.compile(
    r"\[@[^\s\[\],;]+(?:[,; ]+[^\s\[\],;]+)*\]"
    r"|(?P<loose>\(@[a-z2-7]{7}\)|(?<![\w/.])@[a-z2-7]{7}\b|\[[a-z2-7]{7}\](?!\())"
)
_LABEL = re.compile(r"[^\s\[\]()@,;]+")


def unlabelled(text: str) -> str:
    """Without anything in the form of a citation, real or not."""
    return CITATION.sub(lambda found: found["loose"] or "", text)


class Evidence:
    """Without a folder, sources are kept in memory only."""

    def __init__(self, folder: RunFolder | None = None) -> None:
        self._folder = folder
        self._sources: dict[str, Source] = {}
        self._shown: dict[str, Passage] = {}
        self._leads: set[str] = set()
        self._lock = threading.RLock()

    def restore(self, span: Span, events: Iterable[Event]) -> None:
        """Takes over an earlier attempt's sources and labels, so that they hold however passages are cut now."""
        assert self._folder is not None
        for event in events:
            if isinstance(event, SourceStored):
                self._sources[event.source_id] = self._folder.load_source(event.source_id)
                span.log.show_again(event)
            elif isinstance(event, PassagesShown):
                for label, (source_id, start, end) in event.labels.items():
                    self._shown[label] = Passage(self._sources[source_id], start, end)

    def store(self, span: Span, source: Source) -> Source:
        with self._lock:
            if source.id not in self._sources:
                if self._folder:
                    self._folder.save_source(source)
                self._sources[source.id] = source
                span.emit(SourceStored(source_id=source.id, url=source.url, title=source.title))
            return self._sources[source.id]

    def source(self, source_id: str) -> Source:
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
        with self._lock:
            new = {passage.label: passage for passage in passages if passage.label not in self._shown}
            for passage in new.values():
                self.store(span, passage.source)
            self._shown |= new
            if new:
                span.emit(PassagesShown(labels={label: (p.source.id, p.start, p.end) for label, p in new.items()}))

    def passage(self, label: str) -> Passage | None:
        return self._shown.get(label.strip("[@] ").lower())

    def labels_in(self, citation: re.Match[str]) -> list[str]:
        """The labels of one `CITATION`. A loose form counts only if it is real: it may be a word or a handle."""
        labels: list[str] = _LABEL.findall(citation[0])
        if citation["loose"]:
            return [label for label in labels if self.passage(label)]
        return [label for label in labels if f"@{label}" in citation[0] or self.passage(label)]

    def cited_in(self, text: str) -> list[Passage]:
        found = (self.passage(label) for citation in CITATION.finditer(text) for label in self.labels_in(citation))
        return list(dict.fromkeys(passage for passage in found if passage))

    def note_leads(self, urls: Iterable[str]) -> None:
        """Addresses that a search showed."""
        with self._lock:
            self._leads.update(urls)

    def has_seen(self, url: str) -> bool:
        bare = url.partition("#")[0].rstrip("/")
        with self._lock:
            known = [*self._leads, *(source.url for source in self.sources)]
        return any(bare in address for address in known) or any(bare in source.text for source in self.sources)
