"""Builds a knowledge graph from findings by rule, with no model. Every edge carries its supporting passages."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import TypeAlias

import networkx as nx

from open_deep_research.core.errors import ResearchError
from open_deep_research.core.evidence import without_links
from open_deep_research.core.text import clip
from open_deep_research.library.claims import without_setting
from open_deep_research.library.graph_names import Mention, Vocabulary, key_of, mentions_in, surname_of
from open_deep_research.library.graph_relations import triples_in
from open_deep_research.library.notes import Note
from open_deep_research.retrieval.passages import SENTENCE_END

Graph: TypeAlias = "nx.MultiDiGraph[str]"
"""A node has a `label` and `aliases`. An edge's key is its relation, and its `passages` are `Backing`s."""

_MARKUP = re.compile(r" ?\[(?:\d+(?:, ?\d+)*|@\w+)\]|[*`]|\[\[|\]\]|^[ \t]*(?:[-+>]|\d+\.) ", re.MULTILINE)
_BLOCK_END = re.compile(r"\n(?=[^\S\n]*+(?:\n|[-*+>|#]|\d+\. ))")
_MAX_SENTENCE_CHARACTERS = 600
_MAX_PATH_EDGES = 6
_BEFORE_NON_PERSON = (" in ", " at ", " near ", " the ", "The ")


@dataclass(frozen=True)
class Backing:
    """A quote that supports a finding, and its source."""

    note: str
    """Its id; empty in the graph of a run."""
    url: str
    title: str
    quote: str
    accessed: str = ""


@dataclass(frozen=True)
class CitedClaim:
    """A statement to read relations from, and the quotes that support it."""

    text: str
    passages: Sequence[Backing]


@dataclass(frozen=True)
class Edge:
    """A relation between two entities, by their labels."""

    subject: str
    relation: str
    object: str
    passages: list[Backing]


def graph_of_notes(notes: Iterable[Note]) -> Graph:
    """Build the graph of the findings and plain notes that quote a source and are not disputed."""
    return build_graph(
        CitedClaim(
            without_setting(note)[1],
            [Backing(note.id, s.url, s.title, s.quote, s.retrieved_at) for s in note.sources if s.quote.strip()],
        )
        for note in notes
        if note.kind in ("finding", "note") and note.confidence != "disputed"
    )


def build_graph(findings: Iterable[CitedClaim]) -> Graph:
    """Build a graph. A relation is kept only if a passage of its finding names both ends, in quote or title."""
    backed = [finding for finding in findings if finding.passages]
    vocabulary, aliases = Vocabulary(), _Aliases()
    for text in {text for finding in backed for text in (finding.text, *(each.quote for each in finding.passages))}:
        vocabulary.learn(text)
    read = [
        (finding, sentence, mentions_in(sentence, vocabulary))
        for finding in backed
        for sentence in sentences(finding.text)
    ]
    for finding, _, mentions in read:
        aliases.learn(finding, mentions)
    graph: Graph = nx.MultiDiGraph()
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    links = [
        (finding, relation, [(aliases.resolve(finding, sentence, end), end) for end in (subject, target)])
        for finding, sentence, mentions in read
        for subject, relation, target in triples_in(sentence, mentions)
    ]
    for _, _, ends in links:
        for key, mention in ends:
            spellings[key].update(filter(None, [mention.name, mention.acronym]))
    for finding, relation, ends in links:
        (source, _), (target, _) = ends
        forms = [{key, *aliases.short_forms(key), key_of(mention.name)} for key, mention in ends]
        passages = [each for each in finding.passages if all(_mentions_any(each, names) for names in forms)]
        if passages and source != target:
            graph.add_edge(source, target, relation)
            graph[source][target][relation].setdefault("passages", {}).update(dict.fromkeys(passages))
    for _, _, data in graph.edges(data=True):
        data["passages"] = list(data["passages"])
    for key, node in graph.nodes(data=True):
        node["label"] = aliases.label(key)
        node["aliases"] = sorted(set(spellings[key]) - {node["label"]})
    return graph


def sentences(text: str) -> Iterator[str]:
    """Yield the plain sentences of a Markdown text, without headings, tables or citation marks. A dash ends one."""
    for block in _BLOCK_END.split(text):
        plain = " ".join(_MARKUP.sub("", without_links(re.sub(r"(?m)^[^\S\n]*+[#|].*", "", block))).split())
        cuts = [0, *(stop.end() for stop in SENTENCE_END.finditer(plain)), len(plain)]
        for start, end in pairwise(cuts):
            parts = (part.strip() for part in plain[start:end].split(" — "))
            yield from (part for part in parts if 0 < len(part) <= _MAX_SENTENCE_CHARACTERS)


def neighbours(graph: Graph, entity: str) -> list[Edge]:
    """List an entity's edges, the best supported first. Raise `ResearchError` if it is unknown or ambiguous."""
    node = _find(graph, entity)
    edges = [*graph.out_edges(node, keys=True), *graph.in_edges(node, keys=True)]
    return sorted((_edge(graph, *edge) for edge in edges), key=lambda edge: -len(edge.passages))


def notes_on(graph: Graph, node: str) -> list[str]:
    """List the ids of the notes that back a node's relations."""
    edges = [*graph.out_edges(node, data=True), *graph.in_edges(node, data=True)]
    return list(dict.fromkeys(passage.note for _, _, data in edges for passage in data["passages"]))


def paths(graph: Graph, start: str, end: str, most: int = 3) -> list[list[Edge]]:
    """List the shortest chains between two entities. A chain may follow an edge against its direction.

    Raises:
        ResearchError: An entity is unknown or ambiguous.
    """
    first, last = _find(graph, start), _find(graph, end)
    both_ways = nx.Graph(list(graph.edges()))
    if first == last or last not in nx.single_source_shortest_path_length(both_ways, first, _MAX_PATH_EDGES):
        return []

    def step(one: str, other: str) -> Edge:
        edges = (_edge(graph, a, b, key) for a, b in ((one, other), (other, one)) for key in graph[a].get(b, ()))
        return max(edges, key=lambda edge: len(edge.passages))

    routes = islice(nx.all_shortest_paths(both_ways, first, last), most)
    return [[step(*pair) for pair in pairwise(route)] for route in routes]


def _edge(graph: Graph, source: str, target: str, relation: str) -> Edge:
    passages = graph[source][target][relation]["passages"]
    return Edge(graph.nodes[source]["label"], relation, graph.nodes[target]["label"], passages)


def _find(graph: Graph, entity: str) -> str:
    if (key := key_of(entity)) in graph:
        return key
    aliased = [node for node in graph if key in map(key_of, graph.nodes[node]["aliases"])]
    matches = aliased or [node for node in graph if key and f" {key} " in f" {node} "]
    if len(matches) == 1:
        return matches[0]
    near = sorted(matches or graph, key=lambda node: -graph.degree(node))[:12]
    hint = f" Try: {'; '.join(graph.nodes[node]['label'] for node in near)}" if near else " The graph is empty."
    raise ResearchError(f"{'Several entities match' if matches else 'There is no entity'} {clip(entity, 80)!r}.{hint}")


def _mentions_any(passage: Backing, keys: set[str]) -> bool:
    def bare(text: str) -> str:
        return " " + " ".join(re.findall(r"\w+", text.casefold().replace(".", ""))) + " "

    text = bare(f"{passage.title} {without_links(passage.quote)}")
    return any(bare(key) in text for key in keys)


class _Aliases:
    """The short forms of names. A wrong merge invents paths, so only an unambiguous short form is resolved."""

    def __init__(self) -> None:
        self._spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._expansions: defaultdict[str, set[str]] = defaultdict(set)
        self._acronyms: defaultdict[str, set[str]] = defaultdict(set)
        self._in_source: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        """For an address and a short form, the long forms in the findings that cite it."""
        self._distinct: set[str] = set()

    def learn(self, finding: CitedClaim, mentions: list[Mention]) -> None:
        keys = [key_of(mention.name) for mention in mentions]
        for index, (key, mention) in enumerate(zip(keys, mentions, strict=True)):
            self._spellings[key][mention.name] += 1
            if acronym := key_of(mention.acronym):
                self._expansions[acronym].add(key)
                self._acronyms[key].add(acronym)
            # In "Ford was founded by Henry Ford", the short name comes first, and is another thing.
            if (surname := surname_of(key)) in keys[:index]:
                self._distinct.add(surname)
            for short in filter(None, (acronym, surname)):
                for passage in finding.passages:
                    self._in_source[passage.url, short].add(key)

    def resolve(self, finding: CitedClaim, sentence: str, mention: Mention) -> str:
        key = key_of(mention.name)
        meant = {long for passage in finding.passages for long in self._in_source.get((passage.url, key), ())}
        if key in self._expansions and not mention.name.istitle():
            meant = meant or self._expansions[key]
        elif (
            key in self._expansions or key in self._distinct or sentence.endswith(_BEFORE_NON_PERSON, 0, mention.start)
        ):
            return key
        return next(iter(meant)) if len(meant) == 1 else key

    def short_forms(self, key: str) -> list[str]:
        return [*self._acronyms.get(key, ()), *filter(None, [surname_of(key)])]

    def label(self, key: str) -> str:
        counts = self._spellings[key]
        return min(counts, key=lambda name: (-counts[name], name.isupper(), len(name), name))
