"""Removes the labels and addresses that a model made up."""

from open_deep_research.agents.context import Context
from open_deep_research.citations.numbering import with_plain_labels
from open_deep_research.citations.segments import Address, Labels, Segment, addresses_in, labels_in, rewrite
from open_deep_research.runs.evidence import Evidence


def without_invented_labels(context: Context, text: str) -> str:
    """Return the text with only labels that the run has shown, each in its plain form."""
    for label in (label for labels in labels_in(text) for label in labels.certain):
        if not context.evidence.passage(label):
            context.span.warn(f"A citation was dropped, because the run never showed a passage [@{label[:40]}].")
    return with_plain_labels(context.evidence, text)


def without_labels(evidence: Evidence, text: str) -> str:
    def is_citation(segment: Segment) -> bool:
        return isinstance(segment, Labels) and bool(segment.certain or evidence.passages_of(segment))

    return rewrite(text, lambda segment: "" if is_citation(segment) else segment.text).strip()


def without_invented_addresses(context: Context, text: str, question: str) -> str:
    def if_seen(segment: Segment) -> str:
        if not isinstance(segment, Address) or _was_seen(context, segment.url, question):
            return segment.text
        context.span.warn("An address was dropped, because the run never saw it.")
        return segment.words or "(address removed)"

    return rewrite(text, if_seen)


def warn_of_invented_addresses(context: Context, answer: str, question: str) -> None:
    """Leave them in, since an address may be what was asked for."""
    if not all(_was_seen(context, url, question) for url in addresses_in(answer)):
        context.span.warn("The answer holds an address that the run never saw.")


def _was_seen(context: Context, url: str, question: str) -> bool:
    return url in addresses_in(question) or context.evidence.has_seen(url)
