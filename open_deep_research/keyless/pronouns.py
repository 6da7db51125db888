"""Makes a follow-up question stand alone: "When did she die?" becomes "When did Ilse Varrick die?"."""

import re
from collections.abc import Sequence

from open_deep_research.core.result import Turn
from open_deep_research.retrieval.names import names_in
from open_deep_research.retrieval.terms import STOP_WORDS, subject_of

_PRONOUN = re.compile(r"\b(?:[Hh]e|[Ss]he|[Hh]im|[Hh]is|[Hh]er|[Ii]ts?|[Tt]he(?:y|m|ir)|there(?=\W*$))\b")
_PERSONAL = ("he", "she", "him", "his", "her")
_ASKS_PERSON = re.compile(r"\bwho(?:m|se)?\b", re.I)
_NOT_OWNED = re.compile(rf"\W*$| (?:{'|'.join(sorted(STOP_WORDS))})\b")


def standing_alone(question: str, earlier: Sequence[Turn]) -> str:
    """Replace the question's first pronoun with the latest person or thing of the earlier turns, if there is one."""
    person = thing = ""
    for turn in earlier:
        asked = _resolved(turn.question, person, thing)
        named = names_in(asked, skip_first_words=True)
        subject = named[0] if named else subject_of(turn.title)
        answer = turn.answer if _is_a_name(turn.answer) else ""
        if _ASKS_PERSON.search(asked):
            person, thing = answer or subject, subject
        elif asked == turn.question:
            person, thing = subject or answer, answer or subject
        elif answer:
            thing = answer
    return _resolved(question, person, thing)


def _resolved(question: str, person: str, thing: str) -> str:
    pronoun = _PRONOUN.search(question)
    # After a name, a pronoun may well mean that name.
    if not pronoun or names_in(question[: pronoun.start()], skip_first_words=True):
        return question
    word, before, after = pronoun[0].lower(), question[: pronoun.start()], question[pronoun.end() :]
    name = person if word in _PERSONAL else thing
    if not name:
        return question
    owns = word in ("his", "its", "their") or (word == "her" and not _NOT_OWNED.match(after))
    return before + (f"{name}'s" if owns else f"in {name}" if word == "there" else name) + after


def _is_a_name(answer: str) -> bool:
    return 2 * sum(map(len, names_in(answer))) > len(answer)
