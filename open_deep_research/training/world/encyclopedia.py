"""Invents entities and their relations, and writes a page for each. A fact stands on its subject's page only."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from open_deep_research.training.questions import Record
from open_deep_research.training.world.dice import Dice
from open_deep_research.training.world.wordings import Writer, listed, wordings


class Kind(NamedTuple):
    share: int
    cores: tuple[tuple[str, ...], ...]
    """A page has one of these. Each gives it several values of one type, so that the relation must be read."""
    others: tuple[str, ...]


KINDS = {
    "person": Kind(42, (("birthplace", "residence"), ("born", "died")), ("mentor", "occupation", "born", "birthplace")),
    "town": Kind(18, (("founder", "mayor"),), ("founded", "population", "export")),
    "company": Kind(9, (("founder", "director"),), ("founded", "seat", "export")),
    "society": Kind(9, (("members",),), ("founder", "founded", "seat")),
    "book": Kind(10, (("author", "illustrator"),), ("published", "setting")),
    "ship": Kind(
        12, (("captain", "designer"), ("launched", "wrecked"), ("ports",)), ("captain", "designer", "launched")
    ),
}
LINKS = {
    **dict.fromkeys(
        ("mentor", "founder", "mayor", "director", "author", "illustrator", "captain", "designer"), "person"
    ),
    **dict.fromkeys(("birthplace", "residence", "seat", "setting"), "town"),
}
LISTS = {"members": "person", "ports": "town"}
BEGINNINGS = ("born", "founded", "published", "launched")
ENDINGS = {"died": "born", "wrecked": "launched"}
_TRADES = """baker banker barber brewer butcher carpenter chemist dentist doctor farmer gardener jeweler judge lawyer
    mason merchant miller miner nurse painter pilot poet potter priest sculptor shepherd singer soldier tailor weaver"""
_GOODS = """barley cocoa butter cheese coal coffee copper cotton glass honey indigo leather linen marble paper pepper
    spices cloth salt silk silver soap sugar steel timber whisky tobacco wheat wine wool"""
WORDS = {"occupation": _TRADES.split(), "export": _GOODS.split()}
_LIST_LENGTH = 3
_SHARE_WITHOUT_PAGE = 0.2


@dataclass
class Page:
    name: str
    kind: str
    facts: dict[str, tuple[str, ...]] = field(default_factory=dict)
    sentences: dict[str, str] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.name.lower()

    def record(self) -> Record:
        return Record(id=self.id, title=self.name, text=" ".join(self.sentences.values()))


class Encyclopedia:
    """A world's pages by name, with indexes of what they say."""

    def __init__(self, size: int, dice: Dice, writer: Writer) -> None:
        self._dice = dice
        self._writer = writer
        self._names = {
            name: [writer.new_name() for _ in range(-(-size * kind.share // 100))] for name, kind in KINDS.items()
        }
        self._used_once: dict[tuple[str, str], str] = {}
        self._last_list: dict[str, tuple[str, ...]] = {}
        self.pages = {name: Page(name, kind) for kind, names in self._names.items() for name in names}
        self.mentions: dict[str, set[str]] = defaultdict(set)
        """The names of the pages on which a name or value stands."""
        self.subjects: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        """The names of the pages with a kind, a relation and a value."""
        for page in self.pages.values():
            self._invent_facts(page)
            self._write(page)
            self.mentions[page.name].add(page.name)
            for relation, values in page.facts.items():
                for value in values:
                    self.mentions[value].add(page.name)
                    self.subjects[page.kind, relation, value].append(page.name)

    def _invent_facts(self, page: Page) -> None:
        kind = KINDS[page.kind]
        core = self._dice.pick(kind.cores)
        count = 3 if core[0] in LISTS else self._dice.pick((3, 4))
        for relation in list(dict.fromkeys([*core, *self._dice.shuffled(kind.others)]))[:count]:
            taken = {page.name}.union(*page.facts.values())
            values = self._values(page, relation)
            while len(set(values) - taken) < len(values):
                values = self._values(page, relation)
            page.facts[relation] = values
            if relation in LISTS:
                self._last_list[relation] = values

    def _values(self, page: Page, relation: str) -> tuple[str, ...]:
        pick = self._dice.pick
        if relation in LISTS:
            # Each list shares a name with the one before it, which gives intersections to ask about.
            names = self._names[LISTS[relation]]
            shared = pick(self._last_list.get(relation, names))
            return tuple(self._dice.shuffled([shared, *(pick(names) for _ in range(_LIST_LENGTH - 1))]))
        if relation in LINKS:
            return (self._link(page, relation),)
        if relation in WORDS:
            return (pick(WORDS[relation]),)
        if relation in ENDINGS:
            return (str(int(page.facts[ENDINGS[relation]][0]) + pick(range(30, 80))),)
        return (str(pick(range(1720, 1900) if relation in BEGINNINGS else range(2100, 9900, 100))),)

    def _link(self, page: Page, relation: str) -> str:
        """Choose a name. Some have no page and stand on two, so that a search for one finds two pages to tell apart."""
        if not (wordings(relation, "describe", False) and self._dice.chance(_SHARE_WITHOUT_PAGE)):
            return self._dice.pick(self._names[LINKS[relation]])
        key = page.kind, relation
        if key in self._used_once:
            return self._used_once.pop(key)
        return self._used_once.setdefault(key, self._writer.new_name())

    def _write(self, page: Page) -> None:
        pronouns = self._dice.pick((("He", "His"), ("She", "Her"))) if page.kind == "person" else ("It", "Its")
        for relation in self._dice.shuffled(page.facts):
            template = self._writer.template(relation, "state")
            # After a sentence about a mentor, "she" could mean either person.
            if page.sentences and [*page.sentences][-1] != "mentor" and self._dice.chance(0.7):
                template = _without_name(template, page.kind, *pronouns)
            page.sentences[relation] = template.format(subject=page.name, value=listed(page.facts[relation]))


def _without_name(template: str, kind: str, pronoun: str, possessive: str) -> str:
    if template.startswith("{subject}"):
        return template.replace("{subject}'s", possessive).replace("{subject}", pronoun)
    # After another person's name, "him" could mean either.
    return template if kind == "person" else template.replace("{subject}", f"the {kind}")
