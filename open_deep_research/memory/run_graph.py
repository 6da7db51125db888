"""The knowledge graph of one run, from its result alone."""

from open_deep_research.citations.segments import Flag, parse
from open_deep_research.citations.statements import statements
from open_deep_research.core.result import Result
from open_deep_research.library.graph import Backing, CitedClaim, Graph, build_graph


def graph_of_result(result: Result) -> Graph:
    """Build a graph from the quotes and the supported or unchecked claims. With no audit, use unmarked sentences."""
    cited = {
        number: Backing("", each.url, each.title, each.quote, each.retrieved_at)
        for number, each in enumerate(result.citations, 1)
    }
    claims = [
        (claim.text, claim.citations)
        for claim in result.claims
        if claim.status in ("supported", "unchecked") and claim.code not in ("caveat", "no verdict")
    ]
    if not result.claims:
        text = result.report.body if result.report else result.explanation
        sentences = (
            each
            for each in statements(text, is_numbered=True)
            if each.kind == "sentence" and not _has_flag(text[each.start : each.end])
        )
        claims = [(each.words, list(map(int, each.labels or each.nearby))) for each in sentences]
    claims += [(passage.quote, [number]) for number, passage in cited.items()]
    return build_graph(CitedClaim(text, [cited[n] for n in numbers if n in cited]) for text, numbers in claims)


def _has_flag(text: str) -> bool:
    return any(isinstance(segment, Flag) for segment in parse(text))
