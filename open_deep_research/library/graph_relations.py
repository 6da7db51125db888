"""Extracts (subject, relation, object) triples from an English sentence. A doubtful sentence gives none."""

import re
from collections.abc import Iterator

from open_deep_research.library.graph_names import Mention
from open_deep_research.retrieval.names import ARTICLES, JOINERS, PREPOSITIONS, word_set

_MAX_RELATION_WORDS = 10
_VERBS = word_set(
    """is are was were has have had do does did can cannot could will would may might must became began beat bought
    broke brought built chose drew drove fell flew fought found gave grew held kept lay led left lost made met overtook
    paid ran rose sang sank sat sent set sold spent spoke stood struck taught took went withdrew won wrote"""
)
_ADVERBS = word_set("also later then first now still never once often")
# After these, the next name begins a clause of its own.
_OPENS_A_CLAUSE = (JOINERS - {"and"}) | word_set(
    "said says say claims claimed believes believed thinks thought whether how why it he she they"
)
_NOT_ASSERTED = re.compile(r"\?|\b(?:if|unless|falsely|wrongly|untrue|myth|rumou?r(?:s|ed)?)\b", re.IGNORECASE)
_OPENING = re.compile(
    r"(?:(?P<first>\w+)[^,;:]{0,60}(?:, \d{4})?, |(?:In|By|Since) (?:\w+ )?\d{4} |\w+(?:[a-z]{3}ly|wards) )?"
    r"(?:[Tt]he |(?:Mr|Mrs|Ms|Dr|Prof|Professor|Sir|President|Senator)\.? )?"
)
_APPOSITION = re.compile(r"(?: \([^()]*\))?(?:, (?:an?|the|who|which|\w+ed|born)\b[^,;]*,)?")
_LIST_SEPARATOR = re.compile(r"(?:,|(?P<last>,? and)) (?:the )?")
_PLAIN_WORDS = re.compile(r" (?:[\w$€£%'’-]|(?<=\d)[.,](?=\d)|, (?=\d{4})| )+ ")
_NEXT_WORD = re.compile(r"['’$]| ([^\W\d]\w*)")

Triple = tuple[Mention, str, Mention]


def triples_in(sentence: str, mentions: list[Mention]) -> Iterator[Triple]:
    """Yield the triples of the main clause's subject only: in "A's rival bought B", A bought nothing."""
    if _NOT_ASSERTED.search(sentence):
        return
    for index, mention in enumerate(mentions[:4]):
        opening = _OPENING.fullmatch(sentence, 0, mention.start)
        if opening and _is_introductory(opening["first"]):
            subjects = _list_from(sentence, mentions[index:])
            if found := list(_predicates(sentence, subjects, mentions[index + len(subjects) :])):
                yield from found
                return


def _is_introductory(first_word: str | None) -> bool:
    word = (first_word or "in").lower()
    return word in PREPOSITIONS or word in _ADVERBS or word in ("according", "however", "today") or word.endswith("ly")


def _predicates(sentence: str, subjects: list[Mention], rest: list[Mention]) -> Iterator[Triple]:
    aside = _APPOSITION.match(sentence, subjects[-1].end)
    position = aside.end() if aside else subjects[-1].end
    for index, mention in enumerate(rest):
        if mention.start < position or not _ends_phrase(sentence, mention):
            continue
        if not (relation := _relation(sentence[position : mention.start], mention)):
            return
        objects = _list_from(sentence, rest[index:])
        if not _ends_phrase(sentence, objects[-1]):
            # In "Danish firms Kelp and Auk merged", what looked like a verb is a noun.
            if " " not in relation and relation.endswith("s"):
                return
            objects = [mention]
        yield from ((subject, relation, each) for subject in subjects for each in objects)
        # "A was born in B and died in C" has one subject.
        if not (more := re.compile(r"(?: in \d{4})?,? and(?= )").match(sentence, objects[-1].end)):
            return
        position = more.end()


def _list_from(sentence: str, mentions: list[Mention]) -> list[Mention]:
    """Return the leading list of names, as in "A, B and C", or else the first: "Paris, Texas" is no list."""
    for index in range(1, len(mentions)):
        if not (gap := _LIST_SEPARATOR.fullmatch(sentence, mentions[index - 1].end, mentions[index].start)):
            break
        if gap["last"]:
            return mentions[: index + 1]
    return mentions[:1]


def _ends_phrase(sentence: str, mention: Mention) -> bool:
    """Tell whether a name ends its phrase, unlike in "a French firm", "Google's rival" or "and Rome fell"."""
    following = _NEXT_WORD.match(sentence, mention.end)
    return not following or following[1] in PREPOSITIONS or following[1] in JOINERS


def _relation(between: str, target: Mention) -> str:
    if not _PLAIN_WORDS.fullmatch(between):
        return ""
    words = between.split()
    if words and words[-1] == "the":
        words.pop()
    verb = next((word for word in words if word not in _ADVERBS and not word.endswith("ly")), "")
    is_verb = verb in _VERBS or (verb.islower() and verb.endswith(("ed", "s")) and verb not in PREPOSITIONS)
    if not is_verb or len(words) > _MAX_RELATION_WORDS or _OPENS_A_CLAUSE.intersection(words):
        return ""
    # A plural after the name makes the name a mere label: "Google engineers visited Paris".
    after = words[words.index(verb) + 1 :][:1]
    if verb not in _VERBS and verb.endswith("s") and after and (after[0] in _VERBS or after[0].endswith("ed")):
        return ""
    if words[-1] in ARTICLES | {"and", "between", "after", "before", "until"} and words[-2:] != ["named", "after"]:
        return ""
    is_adjective = words[-1] in ("is", "are", "was", "were") and target.name.endswith(("an", "ish", "ese", "ch"))
    return "" if is_adjective else " ".join(words)
