"""Turns an expression into a question in English, with its gold path."""

from typing import NamedTuple

from open_deep_research.training.questions import Hop
from open_deep_research.training.world.encyclopedia import Encyclopedia
from open_deep_research.training.world.expressions import Chain, Comparison, Described, Shared
from open_deep_research.training.world.wordings import Writer, listed


class Phrased(NamedTuple):
    question: str
    answer: str
    evidence: list[Hop]


class Phraser:
    def __init__(self, world: Encyclopedia, writer: Writer) -> None:
        self._pages = world.pages
        self._say = writer.say

    def phrase(self, expression: Chain | Comparison) -> Phrased:
        return self._chain(expression) if isinstance(expression, Chain) else self._comparison(expression)

    def _hop(self, name: str, relation: str, *, subject: str = "", query: str = "") -> Hop:
        page = self._pages[name]
        return Hop(
            question=self._say(relation, "ask", subject=subject or name),
            answer=listed(page.facts[relation]),
            query=query or name,
            document=page.id,
            quote=page.sentences[relation],
        )

    def _chain(self, chain: Chain) -> Phrased:
        start = chain.start
        hops = [self._hop(name, relation) for name, relation in zip(chain.values, chain.relations, strict=False)]
        subject, relations = start.entity, chain.relations
        if isinstance(start, Described):
            subject = self._description(start)
            hops[0] = self._hop(start.entity, relations[0], subject=subject, query=start.query)
        elif isinstance(start, Shared):
            first, second = start.owners
            subject, relations = f"both {first} and {second}", (start.relation, *relations)
            common = self._hop(second, start.relation, subject=subject).model_copy(update={"answer": start.entity})
            hops = [self._hop(first, start.relation), common, *hops]
        if len(relations) == 1:
            return Phrased(hops[-1].question, chain.values[-1], hops)
        for relation in relations[:-1]:
            subject = self._say(relation, "refer", subject=subject)
        return Phrased(self._say(relations[-1], "ask", subject=subject), chain.values[-1], hops)

    def _description(self, start: Described) -> str:
        clauses = [self._say(relation, "describe", value=value) for relation, value in start.constraints]
        # In brackets, the clauses cannot be taken to describe another part of the question.
        return f"a certain {self._pages[start.entity].kind} ({', '.join(clauses)})"

    def _comparison(self, comparison: Comparison) -> Phrased:
        relation, (a, b) = comparison.relation, comparison.names
        use, orders = ("size", ("smaller", "larger")) if relation == "population" else ("time", ("earlier", "later"))
        who = "who" if self._pages[a].kind == "person" else "which"
        order = orders[comparison.wants_greater]
        question = self._say("comparison", use, a=a, b=b, event=relation, order=order, who=who, Who=who.capitalize())
        return Phrased(question, comparison.answer, [self._hop(a, relation), self._hop(b, relation)])
