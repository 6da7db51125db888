"""Removes the labels, markers and addresses that a model made up."""

from collections.abc import Callable
from functools import cache

from open_deep_research.agents.context import Context
from open_deep_research.citations.numbering import with_plain_labels
from open_deep_research.citations.own_marks import KnownCode, without_own_marks
from open_deep_research.citations.segments import Address, Labels, Segment, addresses_in, labels_in, rewrite
from open_deep_research.core.text import clip
from open_deep_research.runs.evidence import Evidence


def without_inventions(context: Context, text: str, question: str, answer: str = "") -> str:
    """Return a model's text fit for a reader: with real labels and addresses only, and no marker or flag of its own."""
    text = without_invented_addresses(context, without_invented_labels(context, text), question)
    cited = context.evidence.cited_in(text)
    outputs = [passage.text for passage in cited if passage.source.is_computed]
    known = KnownCode([question, answer, *outputs], [text, *(passage.text for passage in cited)])
    text, removed = without_own_marks(text, known)
    if removed:
        context.span.repairs += 1
        listed = clip(" ".join(dict.fromkeys(removed)), 80)
        context.span.warn(f"Markers that the model wrote itself were removed, because they cite no passage: {listed}")
    return text


def without_invented_labels(context: Context, text: str) -> str:
    """Return the text with only labels that the run has shown, each in its plain form."""
    for label in (label for labels in labels_in(text) for label in labels.certain):
        if not context.evidence.passage(label):
            context.span.repairs += 1
            context.span.warn(f"A citation was dropped, because the run never showed a passage [@{label[:40]}].")
    return with_plain_labels(context.evidence, text)


def without_labels(evidence: Evidence, text: str) -> str:
    def is_citation(segment: Segment) -> bool:
        return isinstance(segment, Labels) and bool(segment.certain or evidence.passages_of(segment))

    return rewrite(text, lambda segment: "" if is_citation(segment) else segment.text).strip()


def without_invented_addresses(context: Context, text: str, question: str) -> str:
    was_seen = _was_seen(context, question)

    def if_seen(segment: Segment) -> str:
        if not isinstance(segment, Address):
            return segment.text
        # A link's own words can mislead too: as a marker, or as an address that it does not lead to.
        is_marker = segment.words.strip("[^]").isdecimal() and len(segment.words.strip("[^]")) <= 3
        words = "" if is_marker or not all(map(was_seen, addresses_in(segment.words))) else segment.words
        if not was_seen(segment.url):
            return words or "(address removed)"
        return segment.text if words == segment.words else f"<{segment.url}>"

    cleaned = rewrite(text, if_seen)
    if cleaned != text and not all(map(was_seen, addresses_in(text))):
        context.span.repairs += 1
        context.span.warn("An address was dropped, because the run never saw it.")
    return cleaned


def warn_of_invented_addresses(context: Context, answer: str, question: str) -> None:
    """Leave them in, since an address may be what was asked for."""
    if not all(map(_was_seen(context, question), addresses_in(answer))):
        context.span.warn("The answer holds an address that the run never saw.")


def _was_seen(context: Context, question: str) -> Callable[[str], bool]:
    given = set(addresses_in(question))
    return cache(lambda url: url in given or context.evidence.has_seen(url))
