"""`odr timeline`."""

import argparse
from typing import Any

from open_deep_research.browser.opener import Opener
from open_deep_research.browser.timeline import MOST_FETCHES, PageChange, timeline_of
from open_deep_research.cli.output import say, say_json, settings_in, tell
from open_deep_research.cli.read import checked_date, span_with_notices
from open_deep_research.core.errors import SetupError
from open_deep_research.core.evidence import Passage, Source, without_links
from open_deep_research.core.settings import load_settings

_MOST_LINES = 8


def timeline(arguments: argparse.Namespace) -> int:
    start, end = checked_date(arguments.start), checked_date(arguments.end)
    if start and end and start.first > end.last:
        raise SetupError(f"--from {arguments.start} is after --to {arguments.end}")
    if arguments.max_fetches == 1:
        raise SetupError("--max-fetches must be 2 or more: a change lies between two copies")
    opener = Opener(load_settings(**settings_in(arguments), web=True))
    url = arguments.url if "://" in arguments.url else f"https://{arguments.url}"
    most = arguments.max_fetches or MOST_FETCHES
    found = timeline_of(opener, span_with_notices(), url, arguments.start, arguments.end, most)
    if arguments.json:
        say_json([_as_json(change) for change in found.changes])
        tell(f"Note: {found.summary}")
    else:
        say("\n\n".join([found.summary, *map(_as_text, found.changes)]))
    for note in found.notes:
        tell(f"Note: {note}")
    return 0


def _as_text(change: PageChange) -> str:
    lines = [change.when, f"  old: {change.old.url}", f"  new: {change.new.url}"]
    for sign, passages in (("-", change.removed), ("+", change.added)):
        lines += [f"  {sign} {' '.join(without_links(passage.text).split())}" for passage in passages[:_MOST_LINES]]
        if len(passages) > _MOST_LINES:
            lines.append(f"  {sign} and {len(passages) - _MOST_LINES} more, which --json lists")
    return "\n".join(lines)


def _as_json(change: PageChange) -> dict[str, Any]:
    def copy(source: Source) -> dict[str, str]:
        return {"url": source.url, "archived_at": source.archived_at}

    def quotes(passages: list[Passage]) -> list[dict[str, str]]:
        return [{"quote": passage.text.strip(), "locator": passage.locator} for passage in passages]

    return {
        "after": change.after,
        "by": change.by,
        "unread": change.unread,
        "old": copy(change.old),
        "new": copy(change.new),
        "removed": quotes(change.removed),
        "added": quotes(change.added),
    }
