"""Shows as much of a source as there is room for, and says what was left out."""

import re

from open_deep_research.browser.views import Views, within
from open_deep_research.core.evidence import Mark, Passage, Source
from open_deep_research.retrieval.index import DocumentIndex
from open_deep_research.retrieval.passages import cut
from open_deep_research.retrieval.ranking import in_turn
from open_deep_research.retrieval.terms import keywords

_OUTLINE_SIZE = 500
_MOST_PARTS = 8


def best_passages(source: Source, question: str, top: int, *, is_legacy: bool = False) -> list[Passage]:
    """Rank passages for a goal. The parts of a question that has several take turns."""
    index = DocumentIndex(source, is_legacy=is_legacy)
    rankings = [index.search(part, top) for part in re.split(r"[;\n]|(?<=\?) ", question)[:_MOST_PARTS]]
    return in_turn(rankings)[:top]


def outline_of(source: Source, goal: str) -> str:
    """List the headings in order. If they are too many, keep the top levels and those that bear on the goal."""
    wanted = keywords(goal)

    def worth(heading: Mark) -> tuple[int, int]:
        depth = source.text[heading.offset : heading.offset + 7].count("#")
        return -len(keywords(heading.locator) & wanted), depth

    chosen, room = [], _OUTLINE_SIZE
    for heading in sorted(source.headings[1:], key=worth):
        if (room := room - len(heading.locator) - 3) < 0:
            break
        chosen.append(heading)
    partly = " (in part)" if room < 0 else ""
    return f"Outline{partly}: {' · '.join(heading.locator for heading in sorted(chosen))}" if chosen else ""


def read_within(views: Views, source: Source, characters: int, question: str | None = None) -> tuple[str, str]:
    """Return a caveat, empty if all is shown, and the text."""
    passages = cut(source)
    if len(source.text) <= characters:
        return "", views.page(passages)
    size = f"The file has {len(source.text):,} characters."
    if not question:
        caveat = f"{size} This is only its start: ask a question to see other parts."
        return caveat, views.page(within(passages, characters))
    # Questions on "the last line" or "the title" share no words with their answer.
    ranked = best_passages(source, question, 40, is_legacy=views.is_legacy)
    wanted = dict.fromkeys([*ranked[:1], passages[-1], passages[0], *ranked[1:]])
    chosen = within(wanted, characters, links=not views.is_legacy)
    caveat = f"{size} These are only its start, its end and the parts that best match the question."
    return caveat, views.excerpts(sorted(chosen, key=lambda passage: passage.start), links=not views.is_legacy)
