"""What the host does to a title and a draft before a reader sees them."""

import re
from collections.abc import Sequence

from open_deep_research.agents.context import Context
from open_deep_research.agents.invented import without_inventions, without_labels
from open_deep_research.citations.segments import addresses_in
from open_deep_research.core.result import Figure
from open_deep_research.verification.literals import missing_literals

_PICTURE = re.compile(r"!\[([^\]\n]{0,1000}+)\]\(([^)\n]{0,2000}+)\)")


def checked_title(context: Context, title: str, known: Sequence[str], fallback: str) -> str:
    """Return the planner's title, unless it has an address or a new figure. `known` starts with the topic."""
    cleaned = without_labels(context.evidence, without_inventions(context, title, known[0]))
    return fallback if addresses_in(title) or missing_literals(cleaned, known) else cleaned


def with_figures(body: str, figures: Sequence[Figure]) -> str:
    """Make the body show every chart that was drawn, and no other picture."""
    names = {figure.name for figure in figures}
    body = _PICTURE.sub(lambda picture: picture[0] if picture[2] in names else picture[1], body)
    return body + "".join(f"\n\n![]({figure.name})" for figure in figures if f"]({figure.name})" not in body)
