"""The list of the user's documents, as a model is shown it."""

from collections import Counter

from open_deep_research.browser.opener import Opener
from open_deep_research.browser.views import framed
from open_deep_research.core.text import clip, count
from open_deep_research.runs.span import Span
from open_deep_research.search.collection import DocumentCard

_CHARACTERS = 6000
_OVERVIEW_CHARACTERS = 350


def list_documents(opener: Opener, span: Span, words: str = "", characters: int = _CHARACTERS) -> str:
    """Return a line for each document that fits in `characters`; with `words`, for those whose card has any."""

    def look() -> str:
        catalogue = opener.fetcher.catalogue(span.budget)
        cards = catalogue.cards()
        if not cards:
            return "These documents cannot be listed. Search them."
        matching = (catalogue.nearest(words) or catalogue.named(words)) if words.strip() else cards
        lines, room = list[str](), characters
        for card in matching or cards:
            line = describe(card, with_outline=len(matching or cards) <= 3)
            if (room := room - len(line)) < 0 and lines:
                break
            lines.append(line)
        summary = f"{count(len(cards), 'document')} in all."
        if words.strip():
            summary += f" {len(matching) or 'None'} with any of those words in the name, title, author or date."
        if len(lines) < len(matching or cards):
            summary += f" Only the first {len(lines)} are shown: give words to narrow the list."
        return "\n".join([summary, framed("\n".join(lines))])

    return span.observe("documents", words, lambda: span.budget.wait_for(look))


def overview(opener: Opener, span: Span) -> str:
    """Return whose documents these are, or "" unless they are several people's. A question may not say."""

    def look() -> str:
        cards = opener.fetcher.catalogue(span.budget).cards()
        names = [clip(name.partition(";")[0], 40) for card in cards if (name := card.details.get("author"))]
        spelling = {name.casefold(): name for name in names}
        uses = Counter(name.casefold() for name in names)
        if len(uses) < 2:
            return ""
        authors = "; ".join(spelling[name] + (f" ({n})" if n > 1 else "") for name, n in uses.most_common())
        return f"The user has {count(len(cards), 'document')}, by:\n{framed(clip(authors, _OVERVIEW_CHARACTERS))}"

    return span.observe("overview", None, lambda: span.budget.wait_for(look))


def describe(card: DocumentCard, *, with_outline: bool = False) -> str:
    """Return a document's name, and what its card adds to that."""
    title = clip(card.title, 130)
    details = (clip(card.details.get(name, ""), 50) for name in ("author", "kind", "date"))
    new = [each for each in details if (each[:4] if each[:4].isdigit() else each).casefold() not in title.casefold()]
    parts = [clip(card.id, 300), title, *new, count(card.pages, "page") if card.pages else ""]
    outline = f"\n  Headings: {clip('; '.join(card.outline), 400)}" if with_outline and card.outline else ""
    return " | ".join(filter(None, parts)) + outline
