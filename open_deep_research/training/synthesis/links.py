"""Links passages by the names that they share, and chooses where questions start."""

import functools
import random
from collections import deque
from collections.abc import Iterator, Sequence

from open_deep_research.core.evidence import Document, Source, without_links
from open_deep_research.retrieval.names import names_in
from open_deep_research.retrieval.passages import cut
from open_deep_research.retrieval.terms import subject_of
from open_deep_research.search.collection import Collection, CollectionPassage
from open_deep_research.training.questions import Record
from open_deep_research.training.synthesis.matching import mentions, spelling_in

_LARGE_CORPUS = 500_000
_HITS = 20
_NAMES_TRIED = 10
_NAMES_OFFERED = 4
_SHORTEST_PASSAGE = 40
_REMEMBERED_SEARCHES = 512


class Links:
    """A graph whose nodes are passages. It is never built: an edge is a search for a name."""

    def __init__(self, collection: Collection, corpus: list[Record]) -> None:
        self.is_large = sum(len(record.text) for record in corpus) >= _LARGE_CORPUS
        """Whether a passage can be hard to find. In a small corpus, almost any of its words leads to it."""
        self.search = functools.lru_cache(_REMEMBERED_SEARCHES)(functools.partial(collection.search, hop=False))

    def naming(self, name: str, visited: Sequence[CollectionPassage]) -> list[CollectionPassage]:
        """Return the other passages that spell out the name, those of new documents first."""
        documents = {passage.document_id for passage in visited}
        found = [
            passage
            for passage in self.search(name, _HITS)
            if spelling_in(passage.text, name) == name
            and not any(passage.text == seen.text for seen in visited)
            # A document's own subject does not lead from one of its passages to another.
            and not (passage.document_id in documents and mentions(passage.title, name))
        ]
        return sorted(found, key=lambda passage: passage.document_id in documents)

    def bridges_in(self, passage: CollectionPassage, behind: Sequence[CollectionPassage] = ()) -> list[str]:
        """Return the names by which a walk can go on from a passage: what it is about, then its rarest names.

        A name that one of the passages `behind` has too would be a shortcut.
        """
        topic = subject_of(passage.title)
        ranked = []
        for name in dict.fromkeys([topic, *names_in(without_links(passage.text))[:_NAMES_TRIED]]):
            if not name or any(mentions(other.text, name) for other in behind):
                continue
            # A sentence's first word may have its capital for that reason alone.
            if name != topic and " " not in name and self._is_common_word(name):
                continue
            linked = self.naming(name, [passage, *behind])
            # A name that is everywhere leads to no passage in particular.
            if linked and (name == topic or len(linked) < _HITS // 2):
                ranked.append((name != topic, len(linked), name))
        return [name for *_, name in sorted(ranked)[:_NAMES_OFFERED]]

    def _is_common_word(self, word: str) -> bool:
        lower = word.lower()
        return lower != word and any(spelling_in(hit.text, lower) == lower for hit in self.search(word, _HITS))


def shuffled_passages(corpus: list[Record], seed: int) -> Iterator[CollectionPassage]:
    """Yield every passage once, taking from each document in turn."""

    def passages_of(record: Record) -> Iterator[CollectionPassage]:
        passages = cut(Source(record.id, Document(record.text, record.title)))
        random.Random(f"{seed} {record.id}").shuffle(passages)
        for passage in passages:
            if len(without_links(passage.text)) >= _SHORTEST_PASSAGE:
                yield CollectionPassage(passage.source, passage.start, passage.end, record.id)

    documents = deque(map(passages_of, random.Random(seed).sample(corpus, len(corpus))))
    while documents:
        document = documents.popleft()
        if passage := next(document, None):
            yield passage
            documents.append(document)
