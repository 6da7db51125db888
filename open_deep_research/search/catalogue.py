"""The documents of the user's collections, by the names that a person or a model calls them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath
from urllib.parse import unquote

from open_deep_research.core.addresses import refusal
from open_deep_research.core.errors import FetchError
from open_deep_research.core.evidence import Source
from open_deep_research.core.text import clip
from open_deep_research.retrieval.terms import fold
from open_deep_research.search.collection import Collection, DocumentCard

_SHARED_BY = 3
"""A title that this many files have is a letterhead, or the name of a series."""
_SUGGESTIONS = 5
_SUFFIX = re.compile(r"\.[a-z]\w{1,4}$")
"""A whole file name means that file alone, and never one with a similar name."""
_WORD = re.compile(r"\d+|[^\W\d_]+")


class Catalogue:
    """The cards of several collections, without the documents that the `deny` list hides."""

    def __init__(self, collections: Sequence[Collection], deny: Sequence[str] = ()) -> None:
        self._collections, self._deny = collections, deny

    def cards(self) -> list[DocumentCard]:
        """Return every card, under an id that no other has."""
        cards = [card for each in self._collections for card in each.documents() if not self._is_denied(card)]
        uses = Counter(card.id for card in cards)
        return [
            replace(card, id=card.id if uses[card.id] == 1 else card.url, title=self._title(card)) for card in cards
        ]

    def named(self, name: str) -> list[DocumentCard]:
        """Return the documents that a name means, in the strictest of the senses that has any.

        It may be an id or an address, a file name with or without its suffix, a folder, a pattern with `*`, or words
        that are all on the card.
        """
        cards = self.cards()
        return next(filter(None, (list(filter(fits, cards)) for fits in _senses(name.strip()))), [])

    def ids_in(self, collection: Collection, chosen: Sequence[DocumentCard]) -> list[str]:
        """Return the ids that one collection knows these documents by."""
        urls = {card.url for card in chosen}
        return [card.id for card in collection.documents() if card.url in urls]

    def nearest(self, words: str) -> list[DocumentCard]:
        """Return the documents whose cards have any of the words, those with the rarest first."""
        wanted = _words(words)
        held = [(card, wanted & _card_words(card)) for card in self.cards()]
        uses = Counter(word for _, found in held for word in found)
        ranked = sorted(held, key=lambda pair: -sum(1 / uses[word] for word in pair[1]))
        return [card for card, found in ranked if found]

    def missing(self, name: str) -> str:
        """Say that no document has this name, and which come closest."""
        near = ", ".join(card.id for card in self.nearest(name)[:_SUGGESTIONS])
        return f"No document is named {clip(name, 100)!r}." + (f" The nearest: {near}" if near else "")

    def address_of(self, name: str) -> str:
        """Return the address of the one document with this name, or raise FetchError."""
        found = self.named(name)
        if not found:
            raise FetchError(self.missing(name))
        if len(found) > 1:
            some = ", ".join(card.id for card in found[:_SUGGESTIONS])
            raise FetchError(f"{len(found)} documents match {name!r}. Name one, such as: {some}")
        return found[0].url

    def titled(self, source: Source) -> Source:
        """Return a file's source under a title that tells it from the others."""
        if not source.file_name or source.title not in self._shared_titles:
            return source
        title = self._title(DocumentCard(source.file_name, source.url, source.title, 0, (), source.document.details))
        return replace(source, document=replace(source.document, title=title))

    def _title(self, card: DocumentCard) -> str:
        if "#" in card.url or (group := self._shared_titles.get(card.title)) is None:
            return card.title
        own = [value for name in ("author", "date") if (value := card.details.get(name)) and group[value] < _SHARED_BY]
        return f"{card.title}: {', '.join(own) or _file_of(card).stem}"

    @cached_property
    def _shared_titles(self) -> dict[str, Counter[str]]:
        """For each title that many files share, how many of them have each author and each date."""
        files = [card for each in self._collections for card in each.documents() if card.title and "#" not in card.url]
        uses = Counter(card.title for card in files)
        shared = {title: Counter[str]() for title, number in uses.items() if number >= _SHARED_BY}
        for card in files:
            if card.title in shared:
                shared[card.title].update(card.details.values())
        return shared

    def _is_denied(self, card: DocumentCard) -> bool:
        return bool(self._deny and refusal(card.url, self._deny, ()))


def _senses(name: str) -> Iterator[Callable[[DocumentCard], bool]]:
    yield lambda card: name in (card.id, card.url)
    path = unquote(name).casefold().replace("\\", "/").removeprefix("file://").removeprefix("./").strip("/")
    if not path:
        return
    yield lambda card: f"/{card.id}".casefold().endswith(f"/{path}") or _path_of(card).endswith(f"/{path}")
    yield lambda card: path in (_file_of(card).stem.casefold(), card.title.casefold())
    yield lambda card: f"/{path}/" in f"/{card.id}".casefold()
    if "*" in path:
        yield lambda card: fnmatchcase(card.id.casefold(), path) or fnmatchcase(_file_of(card).name.casefold(), path)
    elif (words := _words(path)) and not _SUFFIX.search(path):
        yield lambda card: words <= _words(card.id)
        yield lambda card: words <= _card_words(card)


def _path_of(card: DocumentCard) -> str:
    return unquote(card.url).casefold()


def _file_of(card: DocumentCard) -> PurePosixPath:
    return PurePosixPath(unquote(card.url.partition("#")[0]))


def _words(text: str) -> set[str]:
    """Split letters from digits too, as in "minutes2021"."""
    return set(_WORD.findall(fold(text)))


def _card_words(card: DocumentCard) -> set[str]:
    return _words(" ".join([card.id.rpartition("file://")[2], card.title, *card.details.values()]))
