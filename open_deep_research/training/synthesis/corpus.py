"""The user's documents as one corpus of text."""

from collections.abc import Callable, Iterator
from itertools import count as count_from
from pathlib import Path

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import SetupError
from open_deep_research.core.events import Indexing
from open_deep_research.core.evidence import Source
from open_deep_research.core.files import write_atomic
from open_deep_research.core.settings import Settings
from open_deep_research.core.text import clean_text
from open_deep_research.search.collection import Collection
from open_deep_research.search.zim import Zim, is_zim
from open_deep_research.training.questions import Record

MOST_DOCUMENTS = 200_000
MOST_CHARACTERS = 200_000_000
"""The corpus is held in memory."""


def read_corpus(settings: Settings, budget: Budget, on_progress: Callable[[str], None]) -> list[Record]:
    """Convert all of `settings.docs`. A document whose id is taken gets a number after it.

    Raises:
        SetupError: A path holds nothing readable, or the documents are past the limits.
    """
    records: dict[str, Record] = {}
    addresses, size = set[str](), 0
    for path in settings.docs:
        for name, source in _documents(path, settings, budget, on_progress):
            if source.url in addresses or not source.text.strip():
                continue
            addresses.add(source.url)
            size += len(source.text)
            _check_size(len(addresses), size)
            names = (name if number == 1 else f"{name} ({number})" for number in count_from(1))
            free = next(each for each in names if each not in records)
            title = source.title or source.file_name
            records[free] = Record(id=free, title=clean_text(title), text=clean_text(source.text))
    return list(records.values())


def index_corpus(corpus: list[Record], path: Path, settings: Settings, budget: Budget) -> Collection:
    """Write the corpus and index it, so that a query is checked against the search that training will use."""
    content = b"".join(record.model_dump_json().encode() + b"\n" for record in corpus)
    # A file that is written again is indexed again.
    if not path.exists() or path.read_bytes() != content:
        write_atomic(path, content)
    return Collection(path, reranker=None, storage=settings.storage, budget=budget)


def _documents(
    path: Path, settings: Settings, budget: Budget, on_progress: Callable[[str], None]
) -> Iterator[tuple[str, Source]]:
    if is_zim(path):
        zim = Zim(path.resolve())
        _check_size(zim.article_count, 0)
        for article in zim.articles():
            budget.check()
            yield article
        return

    def report(event: Indexing) -> None:
        on_progress(f"Reading {event.collection}: {event.percent}%")

    collection = Collection(path, reranker=None, storage=settings.storage, budget=budget, on_progress=report)
    for line in collection.skipped:
        on_progress(f"Skipped {line}")
    cards = collection.documents()
    _check_size(len(cards), 0)
    for card in cards:
        if source := collection.open(card.url):
            yield card.id, source


def _check_size(documents: int, characters: int) -> None:
    if documents > MOST_DOCUMENTS or characters > MOST_CHARACTERS:
        limits = f"{MOST_DOCUMENTS:,} documents and {MOST_CHARACTERS:,} characters"
        raise SetupError(f"Questions are made from at most {limits}: give --docs a part of the collection")
