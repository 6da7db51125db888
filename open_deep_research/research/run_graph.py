"""The knowledge graph of one run, from its result alone."""

import re

from open_deep_research.core.result import Result
from open_deep_research.library.graph import Backing, Finding, Graph, build_graph
from open_deep_research.research.statements import statements

_MARKER = re.compile(r"\[(\d+)\](?!\()")


def graph_of_result(result: Result) -> Graph:
    """From the claims that held up, or the cited sentences if none was checked, and from the quotes themselves."""
    cited = {
        number: Backing("", each.url, each.title, each.quote, each.retrieved_at)
        for number, each in enumerate(result.citations, 1)
    }
    claims = [(claim.text, claim.citations) for claim in result.claims if claim.status in ("supported", "unchecked")]
    if not result.claims:
        text = _MARKER.sub(r"[@\1]", result.report.body if result.report else result.explanation)
        labelled = ((each.words, each.labels or each.nearby) for each in statements(text) if each.kind == "sentence")
        claims = [(words, [int(label) for label in labels if label.isdecimal()]) for words, labels in labelled]
    claims += [(passage.quote, [number]) for number, passage in cited.items()]
    return build_graph(Finding(text, [cited[n] for n in numbers if n in cited]) for text, numbers in claims)
