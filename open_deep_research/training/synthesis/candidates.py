"""Which question to aim for from which passage. The order depends only on the corpus, the seed and the difficulties."""

from collections import deque
from collections.abc import Collection, Iterator
from itertools import cycle, islice

from open_deep_research.search.collection import CollectionPassage
from open_deep_research.training.synthesis.links import Links
from open_deep_research.training.synthesis.writing import Plan

MOST_HOPS = 4
_PASSAGES_TRIED = 20


def candidates(
    passages: Iterator[CollectionPassage], links: Links, difficulties: Collection[int]
) -> Iterator[tuple[CollectionPassage, Plan]]:
    """Yield each usable passage once, with a plan. Those that link to no other serve the plans of one hop."""
    plans = [Plan(hops, is_blurred) for hops in range(MOST_HOPS, 0, -1) for is_blurred in (False, True)]
    plans = [plan for plan in plans if plan.difficulty in difficulties]
    has_single_hops = any(plan.hops == 1 for plan in plans)
    unlinked: deque[CollectionPassage] = deque()
    has_more = True
    for plan in cycle(plans):
        if plan.hops == 1:
            if passage := unlinked.popleft() if unlinked else next(passages, None):
                yield passage, plan
            else:
                return
        elif has_more:
            has_more = False
            for passage in islice(passages, _PASSAGES_TRIED):
                has_more = True
                if links.bridges_in(passage):
                    yield passage, plan
                    break
                if has_single_hops:
                    unlinked.append(passage)
        elif not has_single_hops:
            return
