"""Questions as set expressions over an encyclopedia. Only those that are proved sound are listed."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

from open_deep_research.training.world.dice import Dice
from open_deep_research.training.world.encyclopedia import BEGINNINGS, KINDS, LINKS, LISTS, WORDS, Encyclopedia, Page


@dataclass(frozen=True)
class Named:
    entity: str


@dataclass(frozen=True)
class Described:
    """The one entity that fits two constraints, of which neither is enough."""

    entity: str
    constraints: tuple[tuple[str, str], ...]
    """Each is a relation and its value, as the question gives it."""
    query: str
    rivals: tuple[str, str]
    """For each constraint, another entity that fits it."""


@dataclass(frozen=True)
class Shared:
    """The one entity that is in the lists of two pages."""

    entity: str
    relation: str
    owners: tuple[str, str]


Start = Named | Described | Shared


@dataclass(frozen=True)
class Chain:
    """What is reached from a start by following relations. Each has one value, so the answer is unique."""

    start: Start
    relations: tuple[str, ...]
    values: tuple[str, ...]
    """The start's entity, then the value of each relation."""


@dataclass(frozen=True)
class Comparison:
    relation: str
    names: tuple[str, str]
    wants_greater: bool
    answer: str


def named(world: Encyclopedia) -> list[Start]:
    return [Named(name) for name in world.pages]


def described(world: Encyclopedia) -> list[Start]:
    return [start for page in world.pages.values() for start in _descriptions(world, page)]


def _descriptions(world: Encyclopedia, page: Page) -> Iterator[Described]:
    def other(relation: str, *values: str) -> str:
        names = (name for value in values for name in world.subjects[page.kind, relation, value])
        return next((name for name in names if name != page.name), "")

    for dated, relation in product(BEGINNINGS, page.facts):
        value = page.facts[relation][0]
        if dated not in page.facts or not (rival := other(relation, value)):
            continue
        year = page.facts[dated][0]
        if relation in WORDS:
            # No other page may hold both words in any role, or a search could rank it first.
            is_alone = not any(name != page.name and name in world.mentions[value] for name in world.mentions[year])
            if is_alone and (peer := other(dated, year)):
                yield Described(page.name, ((relation, value), (dated, year)), f"{value} {year}", (rival, peer))
        elif relation in LINKS and value not in world.pages:
            decade = [f"{year[:3]}{digit}" for digit in range(10)]
            # A rival with no date might fit as well.
            is_alone = world.pages[rival].facts.get(dated, (year,))[0] not in decade
            if is_alone and (peer := other(dated, *decade)):
                yield Described(page.name, ((relation, value), (dated, f"the {decade[0]}s")), value, (rival, peer))


def shared(world: Encyclopedia, dice: Dice) -> list[Start]:
    starts: list[Start] = []
    for relation in LISTS:
        for pair in pairwise(page for page in world.pages.values() if relation in page.facts):
            first, second = dice.shuffled(pair)
            common = set(first.facts[relation]) & set(second.facts[relation])
            if len(common) == 1:
                starts.append(Shared(common.pop(), relation, (first.name, second.name)))
    return starts


def chains(world: Encyclopedia, starts: list[Start], length: int) -> list[Chain]:
    """List the chains of that many relations that have no shortcut."""
    found = [Chain(start, (), (start.entity,)) for start in starts]
    for _ in range(length):
        found = [longer for chain in found for longer in _extensions(world, chain)]
    return [chain for chain in found if not _has_idle_part(world, chain)]


def _extensions(world: Encyclopedia, chain: Chain) -> Iterator[Chain]:
    page = world.pages.get(chain.values[-1])
    if page is None:
        return
    start = chain.start
    given = dict(start.constraints) if isinstance(start, Described) and not chain.relations else {}
    earlier = [*(start.owners if isinstance(start, Shared) else ()), *chain.values[:-1]]
    for relation, (value, *_) in page.facts.items():
        if relation in LISTS or relation == "population" or relation in given:
            continue
        if isinstance(start, Described) and any(value in known for _, known in start.constraints):
            continue
        # A page that held this value beside an earlier entity would let a reader skip the steps between them.
        if all(world.mentions[name].isdisjoint(world.mentions[value]) for name in earlier):
            yield Chain(start, (*chain.relations, relation), (*chain.values, value))


def _has_idle_part(world: Encyclopedia, chain: Chain) -> bool:
    """Tell whether the chain leads to the same answer with one of its relations or constraints left out."""
    start, relations = chain.start, chain.relations
    shorter = [(chain.values[skipped], relations[skipped + 1 :]) for skipped in range(len(relations))]
    if isinstance(start, Described):
        shorter += [(rival, relations) for rival in start.rivals]
    elif isinstance(start, Shared):
        lists = (world.pages[owner].facts[start.relation] for owner in start.owners)
        shorter += [(name, relations) for names in lists for name in names if name != start.entity]
    return any(_follow(world, name, rest) == chain.values[-1] for name, rest in shorter)


def _follow(world: Encyclopedia, name: str, relations: tuple[str, ...]) -> str | None:
    for relation in relations:
        if name not in world.pages or relation not in world.pages[name].facts:
            return None
        name = world.pages[name].facts[relation][0]
    return name


def comparisons(world: Encyclopedia, dice: Dice) -> list[Comparison]:
    found = []
    for kind, relation in product(KINDS, (*BEGINNINGS, "population")):
        pages = dice.shuffled(page for page in world.pages.values() if page.kind == kind and relation in page.facts)
        for first, second in zip(pages[::2], pages[1::2], strict=False):
            lead = int(first.facts[relation][0]) - int(second.facts[relation][0])
            if lead and world.mentions[first.name].isdisjoint(world.mentions[second.name]):
                wants_greater = dice.chance(0.5)
                winner = first if (lead > 0) == wants_greater else second
                found.append(Comparison(relation, (first.name, second.name), wants_greater, winner.name))
    return found
