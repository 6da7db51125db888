"""A Kiwix ZIM file, searched through the index that it carries. Its articles lie at `file:///name.zim/Path`."""

import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote, unquote

from open_deep_research.core.clock import now
from open_deep_research.core.errors import DocumentError, FetchError, MissingExtraError, SetupError
from open_deep_research.core.evidence import Source
from open_deep_research.retrieval.index import PassageIndex
from open_deep_research.retrieval.terms import STOP_WORDS
from open_deep_research.search.collection_store import CollectionPassage

_MAGIC = b"ZIM\x04"
_ARTICLES_READ = 8
_MOST_WORDS = 12
_LARGEST_ENTRY = 100_000_000


def is_zim(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4) == _MAGIC or path.suffix.lower() == ".zim"
    return False


class Zim:
    def __init__(self, path: Path) -> None:
        try:
            from libzim.reader import Archive
        except ImportError:
            raise MissingExtraError("Searching a ZIM file", "zim") from None
        from open_deep_research.documents.isolated import IsolatedConverter

        try:
            self._archive = Archive(path)
        except RuntimeError as error:
            raise SetupError(f"Cannot read {path} as a ZIM file; was it downloaded whole? ({error})") from None
        self._path, self._converter = path, IsolatedConverter()
        # libzim's searches may not share an archive's index across threads.
        self._lock = threading.Lock()
        self._article = lru_cache(maxsize=64)(self._convert)

    def search(self, query: str, top: int) -> list[CollectionPassage]:
        """Pick articles with the ZIM file's own index, and rank their passages."""
        index, names = PassageIndex(), {}
        try:
            with self._lock:
                candidates = self._candidates(query)
        except RuntimeError as error:
            raise SetupError(f"The index of {self._path} is damaged ({error})") from None
        for name in candidates:
            with suppress(DocumentError, FetchError):
                source = self._source(name)
                names[source.url] = unquote(source.url.removeprefix(f"{self._path.as_uri()}/"))
                index.add(source)
        return [CollectionPassage(p.source, p.start, p.end, names[p.source.url]) for p in index.search(query, top)]

    def open(self, url: str) -> Source | None:
        """Return an article, or None for an address outside this file. The file's own address gives its main page."""
        address, root = unquote(url, errors="replace"), unquote(self._path.as_uri(), errors="replace")
        if not f"{address}/".startswith(f"{root}/"):
            return None
        return self._source(address[len(root) + 1 :])

    @property
    def article_count(self) -> int:
        return int(self._archive.article_count)

    def articles(self) -> Iterator[tuple[str, Source]]:
        """Yield each article that can be read, after its path in the file."""
        for number in range(self._archive.entry_count):
            # libzim lists entries in no other way.
            entry = self._archive._get_entry_by_id(number)
            if not entry.is_redirect and "html" in entry.get_item().mimetype:
                with suppress(DocumentError):
                    yield entry.path, self._source(entry.path)

    def _source(self, name: str) -> Source:
        try:
            entry = self._archive.get_entry_by_path(name) if name else self._archive.main_entry
            return self._article(entry.get_item().path)  # Follows redirects.
        except KeyError:
            raise FetchError(f"{self._path.name} has no article {name!r}") from None
        except RuntimeError as error:
            raise DocumentError(f"Cannot read {name or 'the main page'} in {self._path.name}: {error}") from None

    def _convert(self, name: str) -> Source:
        item = self._archive.get_entry_by_path(name).get_item()
        if item.size > _LARGEST_ENTRY:
            raise DocumentError(f"Cannot read {name}: it is larger than {_LARGEST_ENTRY // 10**6} MB")
        url = f"{self._path.as_uri()}/{quote(name, safe='/(),')}"
        # A name such as "Node.js" says nothing of an article's format.
        hint = "article.html" if "html" in item.mimetype else name.rpartition("/")[2]
        document = self._converter.convert_bytes(bytes(item.content), name=hint, content_type=item.mimetype, url=url)
        return Source(url, document if document.title else replace(document, title=item.title), now())

    def _candidates(self, query: str) -> list[str]:
        """Find articles. The index wants every word, so the commonest are dropped until enough match."""
        words = list(dict.fromkeys(re.findall(r"[^\W_]+", query.lower())))
        words = ([word for word in words if word not in STOP_WORDS] or words)[:_MOST_WORDS]
        counts = {word: self._matches(word, 0)[0] for word in words}
        words = sorted((word for word in words if counts[word]), key=counts.__getitem__)
        # Last come the words one by one, for a question about two things that no article has together.
        attempts = [" ".join(words[:size]) for size in range(len(words), 1, -1)] + words
        found: dict[str, None] = {}
        for attempt in attempts:
            found |= dict.fromkeys(self._matches(attempt, _ARTICLES_READ // 2 if found else _ARTICLES_READ)[1])
            if len(found) >= _ARTICLES_READ:
                break
        return list(found)[:_ARTICLES_READ]

    def _matches(self, words: str, most: int) -> tuple[int, list[str]]:
        """Count the articles with all the words, and list the best. With no full-text index, search only titles."""
        from libzim.search import Query, Searcher
        from libzim.suggestion import SuggestionSearcher

        search = (
            Searcher(self._archive).search(Query().set_query(words))
            if self._archive.has_fulltext_index
            else SuggestionSearcher(self._archive).suggest(words)
        )
        return search.getEstimatedMatches(), list(search.getResults(0, most)) if most else []
