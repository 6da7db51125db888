"""`odr search`."""

import argparse
from dataclasses import asdict

from open_deep_research.browser.listing import describe
from open_deep_research.browser.opener import Opener
from open_deep_research.browser.searcher import Searcher
from open_deep_research.cli.indexing import IndexingProgress
from open_deep_research.cli.output import say, say_json, settings_in, tell
from open_deep_research.core.budget import Budget
from open_deep_research.core.errors import SetupError
from open_deep_research.core.evidence import without_links
from open_deep_research.core.settings import load_settings
from open_deep_research.core.text import clip, count
from open_deep_research.runs.span import Span
from open_deep_research.search.base import Hit
from open_deep_research.search.catalogue import Catalogue
from open_deep_research.search.quality import source_quality
from open_deep_research.search.query import split_queries


def search(arguments: argparse.Namespace) -> int:
    opener, names = Opener(load_settings(**settings_in(arguments))), arguments.documents or []
    if (arguments.list or names) and not opener.settings.docs:
        raise SetupError("--list and --in are for your own documents: name their folder with --docs")
    if not arguments.list and not arguments.query:
        raise SetupError("Give a query, or --list to see the documents")
    with IndexingProgress() as progress:
        collections = opener.fetcher.index(Budget(), progress, wait_for_ocr=arguments.wait_for_ocr)
    for line in (line for collection in collections for line in collection.skipped):
        tell(f"Not searched: {line}")
    catalogue = opener.fetcher.catalogue(Budget())
    if unknown := [name for name in names if not catalogue.named(name)]:
        raise SetupError(catalogue.missing(unknown[0]))
    if arguments.list:
        return _list(catalogue, arguments.query, names, as_json=arguments.json)
    limits = "".join(f' doc:"{name.replace(chr(34), "%22")}"' for name in names)
    queries = [query + limits for query in split_queries(arguments.query)]
    if arguments.scholar:
        queries.insert(0, "scholar:")
    found = Searcher(opener).search(Span(), "\n".join(queries), arguments.year, top=10, several=True)
    hits = [Hit(p.source.url, p.title, " ".join(without_links(p.text).split())) for p in found.passages] + found.hits
    places = [passage.locator for passage in found.passages] + [""] * len(found.hits)
    for note in found.notes:
        tell(note)
    if any(collection.awaiting_ocr() for collection in collections):
        tell("Add --wait-for-ocr to read them now.")
    if not hits:
        tell("Nothing was found.")
    if found.denied:
        tell(f"Hidden by --deny or --only: {count(len(found.denied), 'link')}")
    if arguments.json:
        say_json([_as_json(hit) | ({"locator": at} if at else {}) for hit, at in zip(hits, places, strict=True)])
    else:
        for number, (hit, place) in enumerate(zip(hits, places, strict=True), 1):
            title = hit.title or hit.url.rpartition("/")[2]
            date = f" ({hit.date or place})" if hit.date or place else ""
            free = f"\n   Free: {hit.open_url}" if hit.open_url else ""
            say(f"{number}. {title}{date}\n   {hit.url}{free}\n   {clip(hit.snippet, 400)}\n")
    return 0


def _list(catalogue: Catalogue, words: str, names: list[str], *, as_json: bool) -> int:
    cards = catalogue.nearest(words) if words else catalogue.cards()
    if names:
        chosen = {card.url for name in names for card in catalogue.named(name)}
        cards = [card for card in cards if card.url in chosen]
    if as_json:
        say_json([asdict(card) for card in cards])
    elif cards:
        say("\n".join(map(describe, cards)))
    else:
        tell("No document was found.")
    return 0


def _as_json(hit: Hit) -> dict[str, object]:
    quality = source_quality(hit.url)
    return asdict(hit) | {"score": quality.score, "reasons": quality.reasons}
