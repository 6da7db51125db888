"""Decides which capitalised names in a sentence are entities, and which spellings mean the same one."""

import re
import unicodedata
from dataclasses import dataclass

from open_deep_research.retrieval.names import JOINERS, PREPOSITIONS, is_date, name_spans, word_set

_NOT_OF_A_PERSON = word_set(
    """new north south east west northern southern eastern western central united great greater saint st san santa los
    las fort port mount lake cape river sea ocean island islands bay point valley street bridge park city county state
    states university college institute school academy museum company group bank society agency council party prize
    award act war national international royal"""
)
_COMPANY_FORMS = word_set("inc ltd llc plc corp gmbh ag")
_ADVERB = re.compile(r"(\w+(?:[a-z]{3}ly|wards)) (?=[A-Z])")
_BRACKET = re.compile(r" \(([^()]{2,80})\)")
_COMMON_ENDING = re.compile(r"(?:[^aeious]s|es|ly|ing|ed|tion|sion|ment|ness|ity|ance|ence|ism|ogy|th)$")


@dataclass(frozen=True)
class Mention:
    """An entity's name in a sentence, with its character offsets."""

    name: str
    start: int
    end: int
    """After the bracket, if an acronym follows."""
    acronym: str = ""


def key_of(name: str) -> str:
    """Normalise a name, ignoring case, full stops, a leading article and a company's legal form."""
    words = unicodedata.normalize("NFKC", name).casefold().replace("’", "'").replace(",", " ").split()
    words = [word if any(map(str.isdigit, word)) else word.replace(".", "") for word in words]
    words = words[len(words) > 1 and words[0] == "the" :]
    return " ".join(words[:-1] if len(words) > 1 and words[-1] in _COMPANY_FORMS else words)


def surname_of(key: str) -> str:
    """Return the last word if the key could be a person's full name, else an empty string."""
    words = key.split()
    is_personal = 2 <= len(words) <= 3 and not {*words} & (_NOT_OF_A_PERSON | PREPOSITIONS | JOINERS)
    return words[-1] if is_personal and words[-1].isalpha() else ""


class Vocabulary:
    """How the texts capitalise each word. It tells a name from a common word that opens a sentence."""

    def __init__(self) -> None:
        self._lowercase: set[str] = set()
        self._capitalised: set[str] = set()

    def learn(self, text: str) -> None:
        """Record the words that this text writes in lower case, and those it capitalises within a sentence."""
        self._lowercase.update(word for word in set(re.findall(r"(?<![/.@\w])\w+", text)) if word.islower())
        self._capitalised.update(word for word in re.findall(r"(?<=[a-z,] )\w+", text) if word[0].isupper())

    def is_name(self, word: str) -> bool:
        """Tell whether a sentence's first word is likely to be a name."""
        if word in self._capitalised or not word.istitle() or not word.isalpha():
            return True
        return word.lower() not in self._lowercase and not _COMMON_ENDING.search(word)


def mentions_in(sentence: str, vocabulary: Vocabulary) -> list[Mention]:
    """List the entities that a sentence names, each with its acronym if a bracket gives one."""
    found: list[Mention] = []
    for start, end in name_spans(sentence):
        if found and start < found[-1].end:
            continue
        if start == 0 and (adverb := _ADVERB.match(sentence, 0, end)) and not vocabulary.is_name(adverb[1]):
            start = adverb.end()
        name = sentence[start:end]
        if len(name) < 2 or is_date(name) or len(name) > 100:
            continue
        if start == 0 and " " not in name and not vocabulary.is_name(name):
            continue
        mention = Mention(name, start, end)
        if bracket := _BRACKET.match(sentence, end):
            # "Food and Drug Administration (FDA)" shows that two runs of capitals are one name.
            joined = found and re.fullmatch(r" (?:and|for|on)(?: the)? ", sentence[found[-1].end : start])
            if _abbreviates(bracket[1], name):
                mention = Mention(name, start, bracket.end(), bracket[1])
            elif _abbreviates(name, bracket[1]):
                mention = Mention(re.sub(r"^[Tt]he ", "", bracket[1]), start, bracket.end(), name)
            elif joined and _abbreviates(bracket[1], whole := sentence[found[-1].start : end]):
                mention = Mention(whole, found.pop().start, bracket.end(), bracket[1])
        found.append(mention)
    return found


def _abbreviates(short: str, long: str) -> bool:
    letters, words = short.replace(".", ""), re.findall(r"\w+", long)
    if not (letters.isalpha() and sum(map(str.isupper, letters)) > 1):
        return False
    initials = ("".join(word[0] for word in words if word[0].isupper()), "".join(word[0] for word in words))
    return letters.upper() in (each.upper() for each in initials)
