"""`odr library`: notes at the terminal."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from open_deep_research.cli.output import say, say_json, tell
from open_deep_research.core import clock
from open_deep_research.core.errors import SetupError
from open_deep_research.core.text import count
from open_deep_research.library.markdown import MAX_BYTES, NoteFile
from open_deep_research.library.notes import Card, NoteError, Problem, tokens_in
from open_deep_research.library.store import NoteStore
from open_deep_research.library.upkeep import references


def add(arguments: Namespace) -> int:
    saved = _library(arguments).add(**_fields(arguments))
    tell(f"Saved as {saved.path}" if saved.is_new else f"The library has this already, as {saved.path}")
    for card in saved.duplicates:
        tell(f"Likely a duplicate of {card.id}: {card.title}")
    return _show(arguments, saved, saved.id)


def update(arguments: Namespace) -> int:
    changes = _fields(arguments) | ({"checked_at": clock.now()} if arguments.checked else {})
    if not changes:
        raise SetupError("Nothing to change was given (see `odr library update --help`)")
    library = _library(arguments)
    before, note = library.show(arguments.id), library.update(arguments.id, **changes)
    if note.confidence != before.confidence and "confidence" not in changes:
        tell(f"Its text has changed, so it is no longer {before.confidence}")
    return _show(arguments, note, _card(note.card()))


def search(arguments: Namespace) -> int:
    found = _library(arguments).search(arguments.query, arguments.limit, budget=arguments.budget, **_filters(arguments))
    for warning in found.warnings:
        tell(warning)
    return _show_cards(arguments, found, "No note matches.")


def show(arguments: Namespace) -> int:
    library = _library(arguments)
    note = library.show(arguments.id)
    if arguments.card:
        return _show(arguments, note.card(), _card(note.card()))
    if arguments.section:
        text = note.section(arguments.section)
        return _show(arguments, {"id": note.id, "text": text}, text)
    if arguments.outline:
        rows: list[dict[str, Any]] = [
            {"number": number, "level": level, "title": title, "tokens": tokens_in(note.body[start:end])}
            for number, (level, title, start, end) in enumerate(note.outline(), 1)
        ]
        lines = (f"{row['number']:>3} {'  ' * row['level']}{row['title']} ({row['tokens']} tokens)" for row in rows)
        return _show(arguments, rows, "\n".join(lines), "The note has no headings.")
    links = f"Links: {', '.join(note.links)}" if note.links else ""
    parts = [f"{note.title}\n{_facts(note.card())}", note.summary, note.body, _numbered(references([note])), links]
    return _show(arguments, note, "\n\n".join(filter(None, parts)))


def related(arguments: Namespace) -> int:
    return _show_cards(
        arguments, _whole_library(arguments).related(arguments.id, arguments.limit), "No note is related."
    )


def topics(arguments: Namespace) -> int:
    counts = _whole_library(arguments).topics().items()
    text = "\n".join(f"{notes:>6}  {topic}" for topic, notes in counts)
    return _show(arguments, [{"topic": topic, "notes": notes} for topic, notes in counts], text, "No note has a topic.")


def cite(arguments: Namespace) -> int:
    lines = _library(arguments).cite(arguments.ids)
    return _show(arguments, lines, _numbered(lines), "There is no source to cite.")


def stale(arguments: Namespace) -> int:
    return _show_cards(arguments, _whole_library(arguments).stale(**_filters(arguments)), "No note is stale.")


def audit(arguments: Namespace) -> int:
    problems = _library(arguments).audit()
    return _show(arguments, problems, "\n".join(f"{p.path}: {p.problem}" for p in problems), "Nothing is wrong.")


def forget(arguments: Namespace) -> int:
    note = _library(arguments).forget(arguments.id)
    return _show(arguments, note.card(), f"Moved to the trash. `odr library restore {note.id}` brings it back.")


def restore(arguments: Namespace) -> int:
    note = _library(arguments).restore(arguments.id)
    return _show(arguments, note.card(), f"Restored {note.path}")


def reindex(arguments: Namespace) -> int:
    done = _library(arguments).reindex(full=arguments.full)
    tell_skipped(done.skipped)
    for warning in done.warnings:
        tell(warning)
    _show(arguments, done, f"{count(done.notes, 'note')}: {done.read:,} read, {done.embedded:,} embedded")
    return 1 if done.warnings else 0


def stats(arguments: Namespace) -> int:
    held = _library(arguments).stats()
    tell_skipped(held.skipped)
    rows = held.model_dump(exclude={"skipped"})
    for name in ("kinds", "confidence"):
        rows[name] = ", ".join(f"{number:,} {value}" for value, number in rows[name].items())
    lines = (f"{name.replace('_', ' ').capitalize():<16} {value or 'none'}" for name, value in rows.items())
    return _show(arguments, held, "\n".join(lines))


def _library(arguments: Namespace) -> NoteStore:
    return NoteStore(embedding_model=getattr(arguments, "embedding_model", None), on_progress=tell)


def _whole_library(arguments: Namespace) -> NoteStore:
    """Open the library for a command that covers all notes, and name the files that it will miss."""
    library = _library(arguments)
    tell_skipped(library.skipped())
    return library


def _filters(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("topic", "kind", "confidence", "run", "since", "until")}


def _fields(arguments: Namespace) -> dict[str, Any]:
    if arguments.file and arguments.text:
        raise SetupError("Give the text or --file, not both")
    names = ("title", "summary", "kind", "links", "confidence", "volatility")
    fields = {name: getattr(arguments, name) for name in names}
    fields["topics"] = arguments.topics and ",".join(arguments.topics)
    urls, quotes = arguments.sources or [], arguments.quotes or []
    if quotes and len(quotes) != len(urls):
        raise SetupError('Give one --quote for each --source, in the same order ("" for none)')
    pairs = zip(urls, quotes or [""] * len(urls), strict=True)
    fields["sources"] = [{"url": url, "quote": quote, "retrieved_at": clock.now()} for url, quote in pairs] or None
    given = {name: value for name, value in fields.items() if value is not None}
    if arguments.file or arguments.text == "-":
        return _fields_in_file(arguments.file) | given
    return given if arguments.text is None else given | {"body": arguments.text}


def _fields_in_file(path: str | None) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") if path else sys.stdin.buffer as stream:
            file = NoteFile.decode(stream.read(MAX_BYTES + 1))
        note = file.note("note.md", clock.now())
    except NoteError as error:
        raise NoteError(f"{path or 'The text'} cannot be a note: {error}") from None
    return {name: value for name, value in note if name in ("body", "extra") or (name != "id" and file.has(name))}


def _show(arguments: Namespace, value: Any, text: str, otherwise: str = "") -> int:

    if arguments.json:
        say_json(value)
    elif text:
        say(text)
    else:
        tell(otherwise)
    return 0


def _show_cards(arguments: Namespace, cards: list[Card], otherwise: str) -> int:
    return _show(arguments, cards, "\n\n".join(map(_card, cards)), otherwise)


def _card(card: Card) -> str:
    summary = "" if card.summary == card.title else f"\n    {card.summary}"
    return f"{card.title}{summary}\n    {_facts(card)}"


def _facts(card: Card) -> str:
    facts = [card.id, card.kind, card.confidence, (card.checked_at or card.created_at)[:10]]
    facts.append("STALE" if card.stale else "")
    facts += [count(card.sources, "source") if card.sources else "", ", ".join(card.topics)]
    return " · ".join(filter(None, facts))


def _numbered(lines: Sequence[str]) -> str:
    return "\n".join(f"[{number}] {line}" for number, line in enumerate(lines, 1))


def tell_skipped(skipped: list[Problem]) -> None:
    for file in skipped:
        tell(f"Skipped {file.path}: {file.problem}")
