"""Finds the claims of someone else's text, and what each one cites.

Links, notes, numbers and authors' names are first rewritten as labels, so that the text splits into statements as any
report does.
"""

import calendar
import re
from dataclasses import dataclass, replace

from open_deep_research.citations.segments import addresses_in
from open_deep_research.citations.statements import statements
from open_deep_research.core.pictures import PICTURE_MARKER
from open_deep_research.research.strategies.check.bibliography import (
    FENCE,
    IDENTIFIER,
    TARGET,
    YEAR,
    Bibliography,
    Reference,
    address_of,
    split_bibliography,
)
from open_deep_research.retrieval.terms import keywords

_NUMBERS = r"\d{1,4}(?:[,;–-] ?\d{1,4}){0,30}"
_NAME = r"[^\W\d_a-z][\w'’-]{1,40}"
_AUTHORS = rf"{_NAME}(?: {_NAME}){{0,4}}(?P<others>(?:,? (?:and|&) {_NAME}|, {_NAME}){{0,5}}(?:,? et al\.?)?)"
_CITATION = re.compile(
    "|".join(
        [
            rf"(?P<code>{FENCE}|`[^`\n]++`)",
            rf"(?P<picture>!\[[^\[\]]*+\]\({TARGET}\)|{PICTURE_MARKER.pattern})",
            rf"\[(?P<words>(?:[^\[\]]|\[[^\[\]]*+\])*+)\]\((?P<target>{TARGET})(?: +\"[^\"\n]*+\")?\)",
            rf"\[(?P<numbers>{_NUMBERS})(?:, pp?\. [\d–-]+)?\]|【(?P<wide>{_NUMBERS})(?:[†:][^【】]*+)?】",
            r"\[(?P<note>\^[^\s\[\]]{1,40})\]|\[@(?P<citekey>[^\[\]\n]{1,200})\]",
            r"\[(?P<shown>[^\[\]]{1,300})\]\[(?P<name>[^\[\]]{0,60})\]",
            rf"\^(?P<raised>{_NUMBERS}|\({_NUMBERS}\))|(?P<superscript>[⁰¹²³⁴-⁹]{{1,3}})",
            r"<?(?P<url>(?:https?://|\bwww\.)(?:[^\s<>\[\]\"()|`【]|\([^\s()]*+\))+(?<![.,;:!?*'。]))>?",
            IDENTIFIER,
            rf"[(\[](?P<works>(?=[^()\[\]]{{0,300}}\b{YEAR}\b)(?:(?!://|10\.\d{{4}}|arXiv)[^()\[\]]){{6,300}}+)[)\]](?![(\[])",
            rf"\b{_AUTHORS} \((?P<year>{YEAR})(?:, pp?\. [\d–-]+)?\)",
            r"\[(?P<shortcut>[^\[\]]{1,60})\]",
        ]
    ),
    re.MULTILINE,
)
_WORK = re.compile(rf"\b{_AUTHORS}(?P<comma>,?) (?P<year>{YEAR})\b")
_LABEL = r"\[@r\d+\]"
_LEAD_IN = r"(?:(?i:see(?: also)?|cf\.)|[^\s()\[\]]{1,20}:)"
# A link's words belong to the sentence, unless the link stands apart from it: in brackets, or after its end.
_LINK = rf"(?:\x01[^\x01\x02]*+\x02)?{_LABEL}"
_APART = re.compile(
    rf"\((?:{_LEAD_IN} )?(?:{_LINK}[,; ]*+)++\)|(?<=[.!?。]) ?(?:{_LEAD_IN} )?(?:{_LINK}[,; ]*+)++\.?$", re.MULTILINE
)
_WRAPPED_BEFORE_LABEL = re.compile(rf"(?<=\S)\n(?=(?:{_LABEL})++[.,;])")
_NO_WORDS = re.compile(r"\W*|(?:source|link|ref)\W*\d*", re.IGNORECASE)
_MARKER_AS_LINK = re.compile(r"\[?\^?\d{1,3}\]?")
_SENTENCE_GOES_ON = re.compile(r" ?[a-z=%]")
_UNIT_OR_NUMBER = re.compile(r"(?:(?<![^\W\d])[^\W\d]{1,2}|(?<!\d)\d{1,3})$")
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")
_EMPHASIS = re.compile(r"(`[^`]*`)|(?<![\w*])(\*{1,3})(?=\S)([^*`]{1,300})\2")
_FRONT_MATTER = re.compile(r"\A---\n(?:[\w-]+:.*\n|[ -].*\n)+---\n")
_REFERS_BACK = re.compile(
    r"\W*(?:[^,]{1,40}, )?(?:its?|they|their|s?he|his|her|this|that|these|those)\b", re.IGNORECASE
)
_MOST_SENTENCES_BACK = 3
_LONGEST_RANGE = 30
_FEWEST_KEYWORDS = 2
_KEYWORDS_TO_STAND_ALONE = 5


@dataclass(frozen=True)
class FoundClaim:
    text: str
    references: tuple[Reference, ...]
    nearby: tuple[Reference, ...]
    """For one that cites nothing: what the rest of its paragraph cites."""
    query: str
    """Its words. One too short to name its subject also has those of its heading and of the claim before it."""
    before: str = ""
    """For one that opens with a word such as "it": the sentences before it, from the one that names the subject."""


@dataclass(frozen=True)
class Reading:
    claims: list[FoundClaim]
    references: list[Reference]
    """All that the text cites or lists."""
    has_bare_markers: bool
    """Whether it has markers such as [1] and no list at all, as when a chatbot's answer is copied without it."""


def read_claims(text: str) -> Reading:
    """Find a Markdown text's claims and references."""
    bibliography = split_bibliography(_FRONT_MATTER.sub("", re.sub("\r\n?", "\n", re.sub("[\x01\x02]", "", text))))
    labeller = _Labeller(bibliography)
    claims: list[FoundClaim] = []
    heading, section_start = "", 0
    for statement in statements(labeller.labelled()):
        words = without_emphasis(statement.words)
        cited, topics = labeller.references_of(statement.labels), len(keywords(words))
        if statement.kind == "heading" and not cited:
            heading, section_start = words, len(claims)
        elif cited and topics < _FEWEST_KEYWORDS and len(words.split()) < 3:
            # A line such as "Source: …" speaks of what stands before it.
            if len(claims) > section_start:
                claims[-1] = replace(claims[-1], references=claims[-1].references + cited)
        elif cited or (topics >= _FEWEST_KEYWORDS and not words.endswith((":", "：", "?", "？"))):
            before = _antecedent(heading, claims[section_start:]) if _REFERS_BACK.match(words) else ""
            query = f"{words} {before}"
            if topics < _KEYWORDS_TO_STAND_ALONE:
                query = f"{words} {heading} {before or (claims[-1].text if claims else '')}"
            claims.append(FoundClaim(words, cited, labeller.references_of(statement.nearby), query.strip(), before))
    references = list(dict.fromkeys([*labeller.labels, *bibliography.entries]))
    return Reading(claims, references, labeller.has_bare_markers)


def _antecedent(heading: str, section: list[FoundClaim]) -> str:
    sentences: list[str] = []
    for claim in reversed(section[-_MOST_SENTENCES_BACK:]):
        sentences.insert(0, claim.text)
        if not _REFERS_BACK.match(claim.text):
            return " ".join(sentences)
    return " ".join([f"{heading}:", *sentences]).strip(": ")


def without_emphasis(markdown: str) -> str:
    return _EMPHASIS.sub(lambda found: found[1] or found[3], markdown)


class _Labeller:
    def __init__(self, bibliography: Bibliography) -> None:
        self._bibliography = bibliography
        self.labels: dict[Reference, str] = {}
        self._references: dict[str, Reference] = {}
        self.has_bare_markers = False

    def labelled(self) -> str:
        text = _CITATION.sub(self._replacement, self._bibliography.body)
        text = _APART.sub(lambda apart: "".join(re.findall(_LABEL, apart[0])), text)
        return re.sub("[\x01\x02]", "", _WRAPPED_BEFORE_LABEL.sub(" ", text))

    def references_of(self, labels: tuple[str, ...]) -> tuple[Reference, ...]:
        return tuple(self._references[label] for label in labels if label in self._references)

    def _label(self, reference: Reference | None) -> str:
        if reference is None:
            return ""
        label = self.labels.setdefault(reference, f"r{len(self.labels)}")
        self._references[label] = reference
        return f"[@{label}]"

    def _replacement(self, found: re.Match[str]) -> str:
        keyed = self._bibliography.keyed
        if found["code"]:
            return found[0]
        if found["picture"]:
            return ""
        if target := found["target"]:
            return self._link(found, target.strip("<>"))
        if found["url"] or found["doi"] or found["arxiv"]:
            address = found["url"] or address_of(found)
            return self._label(Reference(address, (address,)))
        if numbers := found["numbers"] or found["wide"]:
            return self._marker(found, _expanded(numbers))
        if key := found["note"] or found["citekey"]:
            return self._keys([key.casefold()])
        if raised := found["raised"] or found["superscript"]:
            return self._raised(found, _expanded(raised.strip("()").translate(_SUPERSCRIPTS)))
        if words := found["shown"] or found["shortcut"]:
            reference = keyed.get((found["name"] or words).casefold())
            return f"\x01{words}\x02{self._label(reference)}" if reference else found[0]
        if found["works"]:
            return "".join(map(self._work, _WORK.finditer(found["works"]))) or found[0]
        label = self._work(found)
        # The year is the citation's, and its source need not state it.
        return found[0].rpartition(" (")[0] + label if label else found[0]

    def _link(self, found: re.Match[str], target: str) -> str:
        words = found["words"]
        is_marker = _MARKER_AS_LINK.fullmatch(words) and not _SENTENCE_GOES_ON.match(found.string, found.end())
        if target.startswith(("#", "mailto:")):
            return self._keys([words.strip("[]")]) if is_marker else words
        label = self._label(Reference(target, (target,)))
        says_nothing = is_marker or addresses_in(words) or _NO_WORDS.fullmatch(words)
        return label if says_nothing else f"\x01{words}\x02{label}"

    def _marker(self, found: re.Match[str], keys: list[str]) -> str:
        """Read numbers in brackets as a citation, unless they are an index, an interval or a year."""
        text, keyed = found.string, self._bibliography.keyed
        if keys and all(key in keyed for key in keys):
            return self._keys(keys)
        goes_on = _SENTENCE_GOES_ON.match(text, found.end())
        if (
            not keys
            or "0" in keys
            or re.fullmatch(YEAR, keys[0])
            or (goes_on and (len(keys) > 1 or text[found.start() - 1] != " "))
        ):
            return found[0]
        return self._keys(keys)

    def _raised(self, found: re.Match[str], keys: list[str]) -> str:
        """Read raised numbers as a citation, unless they are a power, as in m² or 10^3."""
        keyed, before = self._bibliography.keyed, found.string[max(found.start() - 5, 0) : found.start()]
        is_note = keys and all(key in keyed or f"^{key}" in keyed for key in keys)
        return self._keys([f"^{key}" for key in keys]) if is_note and not _UNIT_OR_NUMBER.search(before) else found[0]

    def _keys(self, keys: list[str]) -> str:
        keyed = self._bibliography.keyed
        if not keyed:
            self.has_bare_markers = True
            return "[@none]"  # It names no reference, and leaves the claim's words as any label does.
        spellings = ((key, key.removeprefix("^") if key.startswith("^") else f"^{key}") for key in keys)
        cited = (keyed.get(key, keyed.get(other, Reference(f"[{key}]"))) for key, other in spellings)
        return "".join(map(self._label, cited))

    def _work(self, work: re.Match[str]) -> str:
        """Return the label of a work that is cited by author and year, or "" if these words are no citation."""
        # The first word with a capital may still belong to the sentence.
        entries = (self._bibliography.by_author(name, work["year"]) for name in re.findall(rf"\b{_NAME}", work[0]))
        reference = next(filter(None, entries), None)
        has_comma = work.groupdict().get("comma") and work[0].partition(",")[0] not in calendar.month_name
        looks_cited = "et al" in work["others"] or (has_comma and self._bibliography.entries)
        return self._label(reference or (Reference(work[0]) if looks_cited else None))


def _expanded(numbers: str) -> list[str]:
    """List the numbers of "1, 3-5". A range too wide for a citation gives none."""
    keys: list[str] = []
    for part in re.split(r"[,;]", numbers):
        ends = [int(number) for number in re.findall(r"\d+", part)]
        if not 0 <= ends[-1] - ends[0] <= _LONGEST_RANGE:
            return []
        keys += map(str, range(ends[0], ends[-1] + 1))
    return keys
