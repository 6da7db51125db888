"""Shortens long evidence to the parts that are relevant to a claim."""

import math
from collections import Counter
from collections.abc import Sequence

from open_deep_research.core.evidence import Document, Passage, Source, without_links
from open_deep_research.retrieval.passages import cut, sentences
from open_deep_research.retrieval.terms import keywords

GAP = " […] "


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def best_parts(text: str, about: str, most: int) -> str:
    """Shorten the text to `most` bytes: the sentences that best cover `about`, and their neighbours, in order."""
    text = without_links(text).strip()
    if size(text) <= most:
        return text
    parts = [part for passage in cut(Source("", Document(text))) for part in sentences(passage)]
    chosen: list[int] = []
    left = most
    for index in _by_relevance([part.text for part in parts], about):
        if (cost := size(parts[index].text) + size(GAP)) <= left:
            chosen.append(index)
            left -= cost
        elif not chosen:
            return parts[index].text.encode(errors="replace")[: max(most, 0)].decode(errors="ignore")
    return _joined(parts, sorted(chosen))


def _by_relevance(texts: Sequence[str], about: str) -> list[int]:
    wanted = keywords(about)
    shared = [keywords(text) & wanted for text in texts]
    spread = Counter(word for words in shared for word in words)
    weight = {word: math.log(1 + len(texts) / count) for word, count in spread.items()}

    def worth(index: int) -> float:
        return math.fsum(weight[word] for word in shared[index])

    own = [worth(index) for index in range(len(texts))]
    order = sorted(range(len(texts)), key=lambda at: -own[at] - max(own[max(at - 1, 0) : at + 2]) / 2)
    # Each of the claim's words gets a sentence before any gets a second.
    first = []
    while order and worth(best := max(order, key=worth)):
        first.append(best)
        order.remove(best)
        weight |= dict.fromkeys(shared[best], 0.0)
    return first + order


def _joined(parts: Sequence[Passage], chosen: Sequence[int]) -> str:
    text = ""
    for previous, index in zip([None, *chosen], chosen, strict=False):
        if previous is not None:
            between = parts[index].source.text[parts[previous].end : parts[index].start]
            text += GAP if index > previous + 1 else "\n" if "\n" in between else " "
        text += parts[index].text
    return text
