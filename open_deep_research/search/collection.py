"""A folder, a file, a JSONL corpus or a ZIM file that can be searched."""

import hashlib
import json
import sqlite3
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, TypeVar, cast
from urllib.parse import quote, unquote, unquote_to_bytes

from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import BudgetExceededError, SetupError
from open_deep_research.core.evidence import Passage, Source
from open_deep_research.core.settings import Settings
from open_deep_research.core.storage import Storage
from open_deep_research.retrieval.hops import search_with_hop
from open_deep_research.retrieval.index import RERANKED, Reranker, rerank, rerank_within_documents
from open_deep_research.retrieval.reranker import local_reranker
from open_deep_research.search.collection_cards import DocumentCard
from open_deep_research.search.collection_files import Converter, File, Skipped
from open_deep_research.search.collection_ocr import OcrBacklog, background
from open_deep_research.search.collection_progress import OnProgress
from open_deep_research.search.collection_store import CollectionPassage, Ranking, Store
from open_deep_research.search.collection_update import Update, holding
from open_deep_research.search.zim import Zim, is_zim

__all__ = ["Collection", "CollectionPassage", "DocumentCard"]

T = TypeVar("T")

_CODE_BEHIND_AN_INDEX = (
    "core/evidence.py",
    "documents/**/*.py",
    "retrieval/context.py",
    "retrieval/fulltext.py",
    "retrieval/long_document.py",
    "retrieval/passages.py",
    "retrieval/question.py",
    "retrieval/terms.py",
    "search/collection_*.py",
)
_OPTIONAL_READERS = ("av", "rapidocr", "transformers")
# Any other code, such as that of a full disk, says nothing against the index. ERROR is that of a missing table.
_SIGNS_OF_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_ERROR)


class Collection:
    """Searchable local documents. Making one brings its index in the cache up to date.

    Args:
        path: A folder, a file, a JSONL corpus of `id`, `title` and `text`, or a ZIM file.
        reranker: An object with `scores(query, texts)` that reorders the best passages. "auto" takes a local model if
            the `local` extra is installed, and None ranks by keywords alone.
        home: The folder whose cache holds the index. By default, the `home` setting.
        converter: An object with `convert(path)`, in place of the built-in converter.
        storage: Where the cache lies, for a caller that has loaded its settings. It overrides `home`.
        budget: A run's budget. Indexing stops when that is cancelled or out of time, and goes on from there next time.
        wait_for_ocr: If false, files with many pictures are searchable by their typed text at once, and OCR follows in
            the background for as long as the program runs. A collection with no typed text is always waited for.
        on_progress: Called with an `Indexing` event, at most twice a second, until the collection is made.

    Attributes:
        skipped: One line for each file or record that could not be read.

    Raises:
        SetupError: The path is missing or holds nothing readable, or the index cannot be written.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        reranker: Reranker | Literal["auto"] | None = "auto",
        home: Path | None = None,
        converter: Converter | None = None,
        storage: Storage | None = None,
        budget: Budget | None = None,
        wait_for_ocr: bool = True,
        on_progress: OnProgress | None = None,
    ) -> None:
        try:
            if not str(path):
                raise FileNotFoundError
            self.path = Path(path).expanduser().resolve(strict=True)
        except (OSError, RuntimeError, ValueError):
            raise SetupError(f"No such file or folder to search: {str(path)!r}") from None
        self.skipped: list[str] = []
        self.skipped_entries: list[Skipped] = []
        self._reranker = local_reranker() if reranker == "auto" else reranker
        self._converter = converter
        self._zim = Zim(self.path) if is_zim(self.path) else None
        self._folder = _index_folder(storage or Settings(home=home).storage)
        self._name = _index_name(self.path, converter)
        self._index = self._folder / f"{self._name}-{_code_version()}.sqlite"
        self._lock = self._folder / f"{self._name}.lock"
        self._wait_for_ocr = wait_for_ocr
        self._postponed: list[File] = []
        self.refresh(budget, on_progress)

    def search(
        self, query: str, top: int = 10, *, hop: bool = True, documents: Sequence[str] | None = None
    ) -> list[CollectionPassage]:
        """Return up to `top` passages, the best first.

        Args:
            query: Plain text, with no operators.
            top: The most passages to return.
            hop: Whether to search a second time, with names from the best passage.
            documents: The ids of the only documents to search. An id that is not in the collection matches nothing.
        """
        if top <= 0:
            return []
        ids = [documents] if isinstance(documents, str) else documents
        most = max(top, 10) if hop else top
        first = self._ranking(query, most, ids)
        # Names in a long document's passage seldom lead to a document of their own.
        if not hop or first.by_document:
            return first.passages[:top]

        def gather(text: str) -> list[Passage]:
            return list((first if text == query else self._ranking(text, most, ids)).passages)

        return cast(list[CollectionPassage], search_with_hop(query, gather, top))

    def _ranking(self, query: str, top: int, ids: Sequence[str] | None) -> Ranking:
        most = max(top, RERANKED)
        if self._zim:
            found = Ranking([each for each in self._zim.search(query, most) if ids is None or each.document_id in ids])
        else:
            found = self._read(lambda store: store.search(query, most, ids))
        reorder = rerank_within_documents if found.by_document else rerank
        return found._replace(passages=reorder(query, found.passages, self._reranker)[:top])

    def documents(self) -> list[DocumentCard]:
        """Return the card of each document, in order of address. A ZIM file's articles are too many to list."""
        return [] if self._zim else self._read(Store.cards)

    def open(self, url: str) -> Source | None:
        """Return the document at that address from the index, or None if it is not in this collection."""
        address, _, fragment = url.encode(errors="replace").decode().partition("#")
        if not address.startswith("file:///"):
            return None
        if self._zim:
            return self._zim.open(address)
        file = quote(unquote_to_bytes(address.removeprefix("file://")))
        file = "file://" + (file.replace("%3A", ":", 1) if self.path.drive else file)
        return self._read(
            lambda store: store.source(f"{file}#{quote(unquote(fragment), safe='')}") or store.source(file)
        )

    def awaiting_ocr(self) -> list[str]:
        """Return the ids of the files whose scanned pages and pictures cannot be searched yet."""
        awaited = self._read(Store.awaiting_ocr) if self._postponed else {}
        return [file.name for file in self._postponed if file.url in awaited]

    def refresh(self, budget: Budget | None = None, on_progress: OnProgress | None = None) -> None:
        """Index the files that are new or changed, and forget those that are gone."""
        if self._zim:
            return
        try:
            self._write(budget or Budget(), rebuild_if=None, on_progress=on_progress)
        except BudgetExceededError as error:
            progress = "the next run goes on from there, and `odr search` indexes with no limit"
            raise BudgetExceededError(f"{error} while {self.path} was being indexed: {progress}", error.limit) from None

    def _read(self, action: Callable[[Store], T]) -> T:
        try:
            return self._with_store(action)
        except (sqlite3.DatabaseError, json.JSONDecodeError):
            self._write(Budget(), rebuild_if=action)
            return self._with_store(action)

    def _write(
        self, budget: Budget, rebuild_if: Callable[[Store], object] | None, on_progress: OnProgress | None = None
    ) -> None:
        """Update the index. Rebuild it if it is damaged, unless another process has done so meanwhile."""
        update = partial(self._update, budget=budget, on_progress=on_progress)
        try:
            self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            with holding(self._lock, budget):
                if not self._index.exists():
                    self._discard()
                try:
                    self._with_store(update)
                    if rebuild_if:
                        self._with_store(rebuild_if)
                except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
                    if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF not in _SIGNS_OF_DAMAGE:
                        raise
                    self._discard()
                    self._with_store(update)
            self._read_postponed(budget, on_progress)
        except (OSError, sqlite3.DatabaseError) as error:
            remedy = "what was indexed is kept. Make room there, or move it with ODR_HOME"
            raise SetupError(f"Could not write an index in {self._folder} ({error}); {remedy}") from error

    def _with_store(self, action: Callable[[Store], T]) -> T:
        # A connection costs a fraction of a millisecond, and one for each use needs no lock and no closing by callers.
        with closing(sqlite3.connect(self._index, timeout=60)) as db:
            return action(Store(db))

    def _discard(self) -> None:
        """Delete this collection's index, and those that other versions of the code made."""
        for file in self._folder.glob(f"{self._name}-*"):
            with suppress(OSError):
                file.unlink()

    def _read_postponed(self, budget: Budget, on_progress: OnProgress | None) -> None:
        backlog = OcrBacklog(self.path, self._index, self._lock, self._postponed)
        backlog.forget_others()
        if not backlog.files:
            return
        if not self._wait_for_ocr and not self._with_store(Store.is_empty):
            background.add(backlog)
            return
        backlog.read(budget, on_progress=on_progress)
        with holding(self._lock, budget):
            self._with_store(partial(self._update, budget=budget, on_progress=on_progress, retry=False))

    def _update(self, store: Store, budget: Budget, on_progress: OnProgress | None, retry: bool = True) -> None:
        update = Update(store, self.path, self._converter, budget, on_progress)
        self.skipped_entries = [entry for entry in update.run(self._folder, retry=retry) if not entry.awaits_ocr]
        self.skipped = [entry.line for entry in self.skipped_entries]
        self._postponed = update.postponed
        if store.is_empty() and not self._postponed:
            cause = f" ({self.skipped[0]})" if self.skipped else ""
            raise SetupError(f"Nothing to search in {self.path}: it holds no readable document{cause}")


def index_files(path: Path, storage: Storage) -> list[Path]:
    """List the files that hold the index of the collection at a resolved path, in any version."""
    return list(_index_folder(storage).glob(f"{_index_name(path)}-*"))


def discard_index(path: Path, storage: Storage) -> None:
    """Delete a collection's index, once nobody is writing to it."""
    with holding(_index_folder(storage) / f"{_index_name(path)}.lock", Budget()):
        for file in index_files(path, storage):
            file.unlink(missing_ok=True)


def _index_folder(storage: Storage) -> Path:
    return storage.cache.resolve() / "collections"


def _index_name(path: Path, converter: Converter | None = None) -> str:
    return _digest(f"{path.as_uri()} {type(converter).__module__}.{type(converter).__name__}".encode())


def _code_version() -> str:
    """Hash the code that converts, cuts and indexes, so that nobody has to remember a version number."""
    package = Path(__file__).parent.parent
    files = sorted(file for pattern in _CODE_BEHIND_AN_INDEX for file in package.glob(pattern))
    installed = [unicodedata.unidata_version, *filter(find_spec, _OPTIONAL_READERS)]
    return _digest(" ".join(installed).encode() + b"".join(file.read_bytes() for file in files))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
