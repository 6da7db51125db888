"""Finds citations for a model that gave none, among the passages that it was shown, and checks them."""

from open_deep_research.agents.context import Context
from open_deep_research.core.evidence import Passage
from open_deep_research.retrieval.hops import coverage
from open_deep_research.verification.check import check_claims
from open_deep_research.verification.literals import missing_literals

_MOST_OF_THE_ANSWER = 0.75
_HALF = 0.5


def attribute(context: Context, question: str, answer: str, explanation: str) -> list[Passage]:
    """Return up to two passages that support the answer, or none."""
    evidence = context.evidence

    def choose() -> list[str]:
        shown = sorted((each for each in evidence.shown if not each.source.is_computed), key=lambda each: each.label)
        return [passage.label for passage in _candidates(shown, question, answer, explanation)]

    # The choice is recorded, because a resumed run already knows the passages that later steps showed.
    passages = list(filter(None, map(evidence.passage, context.span.observe("attribution", None, choose))))
    if not passages:
        return []
    claim = f"The answer to the question ‘{' '.join(question.split())}’ is: {answer}"
    # The question counts as evidence only so that its own figures are not reported as missing.
    texts = [*(passage.in_context for passage in passages), f"The question: {question}"]
    [verdict] = check_claims(context.model("verifier"), [(claim, texts)], context.span.budget)
    if verdict.supported:
        return passages
    is_literal_match = _contains_answer(passages[0], answer) and coverage(question, passages) >= _HALF
    if not is_literal_match or verdict.status == "disputed":
        return []
    context.span.warn(f"The attributed passage holds the answer's words, but the verifier found it {verdict.status}.")
    return passages


def _candidates(shown: list[Passage], question: str, answer: str, explanation: str) -> list[Passage]:
    """Return the likeliest passage, and a second one if it covers more of the question, as in a multi-hop question."""
    about = f"{question} {explanation}"
    holders = [passage for passage in shown if _contains_answer(passage, answer)]
    first = max(holders or shown, key=lambda passage: coverage(about, [passage]), default=None)
    if first is None:
        return []
    second = max(shown, key=lambda passage: coverage(question, [first, passage]))
    pair = [first, second] if coverage(question, [first, second]) > coverage(question, [first]) + 0.2 else [first]
    # An answer that no passage contains, such as "yes", may still follow from those that the explanation paraphrases.
    return pair if holders or coverage(explanation, pair) >= _HALF else []


def _contains_answer(passage: Passage, answer: str) -> bool:
    return coverage(answer, [passage]) >= _MOST_OF_THE_ANSWER and not missing_literals(answer, [passage.in_context])
