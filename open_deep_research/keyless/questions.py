"""Recognises the kinds of English question that a small reader can answer only after they are split up."""

import re
from typing import NamedTuple

from open_deep_research.retrieval.terms import keywords

_AUXILIARY = re.compile(r"(?:is|are|was|were|do|does|did|has|have|had|can|could|will|would|should|must|may)\b", re.I)
_INTERROGATIVE = re.compile(r"\b(?:what|which|who|whom|whose|when|where|why|how)\b", re.I)
# "Which came first, A or B?" asks about time; "Which won the first prize, A or B?" does not.
_CLAUSE_END = r"(?=\s*(?:[,?:]|$|(?-i:[A-Z])))"
_EARLIER = re.compile(rf"\b(?:first|earlier|earliest|older|oldest|sooner)\b{_CLAUSE_END}", re.I)
_LATER = re.compile(rf"\b(?:last|later|latest|younger|youngest|newer|recent|recently)\b{_CLAUSE_END}", re.I)
_EVENT = re.compile(r"\b(?:born|founded|formed|released|published|built|opened|established|created|completed)\b", re.I)
_SHARED = re.compile(r"\bthe same ((?:type of |kind of )?\w+)", re.I)
_ASKS_EXPLANATION = re.compile(
    rf"(?:^|, )(?:why\b|how (?:to|come)\b|how {_AUXILIARY.pattern}|(?:explain|describe)\b)", re.I
)
_OPERATION = re.compile(
    r"\b(?:best|worst|most|least|fewest|(?:high|low|larg|small|long|short|great|bigg)(?:er|est)|more|less|fewer"
    r"|difference|ratio|sum|average|combined|compared)\b",
    re.I,
)


class Nested(NamedTuple):
    """A question that holds another: "Who married [the director of Jaws]?"."""

    before: str
    description: str
    after: str

    @property
    def inner(self) -> str:
        return f"What is the name of {self.description}?"

    def outer(self, name: str) -> str:
        return f"{self.before}{name}{self.after}"


def as_question(text: str) -> str:
    text = " ".join(text.split())
    return text if text.endswith(("?", "？")) else f"{text[:1].upper()}{text[1:]}?"


def without_instructions(text: str) -> str:
    """Drop the sentences after the last question mark, such as "Answer in millions.", which the reader cannot obey."""
    question, mark, rest = text.rpartition("?")
    return question + mark if mark and re.match(r"\s*[A-Z]", rest) else text


def asks_for_explanation(question: str) -> bool:
    """Return whether the question asks how or why, which a few words cannot answer."""
    return bool(_ASKS_EXPLANATION.search(question))


def operations(text: str) -> set[str]:
    """Return the words that rank or combine values. Unless the evidence has done that already, it takes arithmetic."""
    return {word.lower() for word in _OPERATION.findall(text)}


def offers_choice(question: str) -> bool:
    return bool(re.search(r"\bor\b|\b(?:between|out of|of) .+ and .+, (?:which|who)\b", question, re.I))


def is_yes_or_no(question: str) -> bool:
    """Return whether the answer is yes or no, also after an opening phrase: "In Paris, is the metro free?"."""
    if offers_choice(question):
        return False
    if _AUXILIARY.match(question):
        return not re.match(r"\w+ you\b", question, re.I)
    return bool(_AUXILIARY.match(question.rpartition(", ")[2])) and not _INTERROGATIVE.search(question)


def about_each(question: str, one: str, other: str) -> list[str]:
    """Split a question about both of two things into one for each. The reader tolerates the broken grammar."""
    name = f"(?:the )?(?:{re.escape(one)}|{re.escape(other)})"
    match = re.search(f"(?:both )?{name} and {name}(?: both)?", question, re.I)
    if not match or not re.search(r"\bboth\b", question, re.I):
        return []
    before, after = question[: match.start()], question[match.end() :]
    return [f"{before}{name}{after}" for name in (one, other)]


def shared_attribute(question: str) -> str:
    """Return the attribute that a question compares: "country" for "Are A and B in the same country?"."""
    match = _SHARED.search(question)
    return match[1] if match else ""


def order_in_time(question: str) -> int:
    """Return -1 if the question asks for the earlier of two things, 1 for the later, else 0."""
    return -1 if _EARLIER.search(question) else 1 if _LATER.search(question) else 0


def year_question(question: str, name: str) -> str:
    if re.search(r"\bdied?\b", question, re.I):
        return f"In what year did {name} die?"
    if event := _EVENT.search(question):
        return f"In what year was {name} {event[0].lower()}?"
    return f"In what year was {name} born?" if question.lower().startswith("who") else f"What year is {name} from?"


def nested(question: str, name: str) -> Nested | None:
    """Split the question at the phrase that describes something through `name`, or return None if there is none."""
    if not name:
        return None
    named = rf"[\"“]?(?-i:{re.escape(name)})[\"”]?"
    verb = r"(?: (?:is|was|are|were) (?:from|born|found|built|held|made|\w+ed)(?: in\b)?| \w+ed\b)"
    head = r"\bthe (?:(?!the |of |name )[\w-]+ ){1,3}"
    shapes = (
        rf"{head}(?:where|in which) (?:the )?{named}{verb}",
        rf"{head}(?:of|(?:that|who|which)(?: [a-z]+){{1,3}}) (?:the )?{named}(?![\w'’])",
        rf"{named}['’]s (?:(?:place|city|country) of \w+|(?-i:[a-z]+))",
    )
    for shape in shapes:
        if match := re.search(shape, question, re.I):
            split = Nested(question[: match.start()], match[0], question[match.end() :])
            # "Corey Taylor's" is not about "Taylor".
            inside_a_name = match[0][0].isupper() and re.search(r" [A-Z]\w* $", split.before)
            return split if keywords(split.outer("")) and not inside_a_name else None
    return None
