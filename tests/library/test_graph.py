import json
import random
from itertools import combinations
from xml.etree import ElementTree

import networkx as nx
import pytest

from open_deep_research import ResearchError
from open_deep_research.library.graph import Backing, CitedClaim, build_graph, neighbours, paths
from open_deep_research.library.graph_files import graph_as_graphml, graph_as_svg
from open_deep_research.library.graph_layout import graph_as_json


def graph_of(*texts, url="https://example.org/a"):
    return build_graph(CitedClaim(text, [Backing(f"n{n}", url, "", text)]) for n, text in enumerate(texts))


def triples(graph):
    return {f"{graph.nodes[a]['label']} | {key} | {graph.nodes[b]['label']}" for a, b, key in graph.edges(keys=True)}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Ada Voss founded **Tern Labs** in 1998 [1].", {"Ada Voss | founded | Tern Labs"}),
        ("In March 1998, Tern Labs did not acquire Kelp.", {"Tern Labs | did not acquire | Kelp"}),
        ("Dr. Ada Voss, a Danish chemist, joined the Bank of Ansel.", {"Ada Voss | joined | Bank of Ansel"}),
        ("Ada Voss and Ivo Renn built Skua 2.", {"Ada Voss | built | Skua 2", "Ivo Renn | built | Skua 2"}),
        ("Tern Labs owns Kelp and Skua.", {"Tern Labs | owns | Kelp", "Tern Labs | owns | Skua"}),
        ("Ada Voss was born in Oslo and died in Rome.", {"Ada Voss | was born in | Oslo", "Ada Voss | died in | Rome"}),
        ("Tern Labs is a Danish firm based in Aarhus, Denmark.", {"Tern Labs | is a Danish firm based in | Aarhus"}),
        ("Tern Labs bought Kelp and Skua Marine bought Auk.", {"Tern Labs | bought | Kelp"}),
        ("Who owns what? — Tern Labs owns Kelp.", {"Tern Labs | owns | Kelp"}),
        ("The founder of Tern Labs lives in Oslo.", set()),
        ("Tern Labs's rival bought Kelp.", set()),
        ("Tern Labs bought Kelp's rival.", set()),
        ("Tern Labs engineers visited Oslo.", set()),
        ("Ada Voss said Kelp was sold.", set()),
        ("If it is approved, Tern Labs will own Kelp.", set()),
        ("Exports rose in Norway.", set()),
        ("It was built by Tern Labs.", set()),
        ("Tern Labs opened in March.", set()),
        ("Ada Voss is Danish.", set()),
        ("Tern Labs lost more than US$3 billion.", set()),
        ("U.S. firms Kelp and Auk merged.", set()),
        ("Eventually Tern Labs released Skua 2012.", {"Tern Labs | released | Skua 2012"}),
    ],
)
def test_what_a_sentence_gives(text, wanted):
    assert triples(graph_of(text)) == wanted


def test_aliases_are_merged():
    graph = graph_of(
        "The Fish and Kelp Agency (FKA) hired Ada Voss.",
        "FKA is based in Port Ansel.",
        "Voss founded Tern Labs Inc.",
        "TERN LABS moved to Port Ansel.",
    )
    assert {data["label"]: data["aliases"] for _, data in graph.nodes(data=True)} == {
        "Fish and Kelp Agency": ["FKA"],
        "Ada Voss": ["Voss"],
        "Tern Labs Inc.": ["TERN LABS"],
        "Port Ansel": [],
    }


@pytest.mark.parametrize(
    ("texts", "short"),
    [
        (["Ada Voss met Ivo Voss.", "Voss left Oslo."], "voss"),
        (["Renn was founded by Ivo Renn."], "renn"),
        (["Ivo Renn met Ada Voss.", "Ada Voss lives in Renn."], "renn"),
        (["Ada Voss left New Ansel.", "Ansel hired Ivo Renn."], "ansel"),
        (["Tern Labs (TL) sued Tide League (TL).", "TL left Oslo."], "tl"),
    ],
)
def test_a_doubtful_alias_is_not(texts, short):
    assert short in graph_of(*texts)


def test_an_edge_keeps_only_the_passages_that_name_both_ends():
    titled, other = Backing("n1", "u1", "Tern Labs", "It bought Kelp."), Backing("n1", "u2", "", "Kelp is small.")
    graph = build_graph(
        [CitedClaim("Tern Labs owns Kelp.", [titled, other]), CitedClaim("Tern Labs owns Auk.", [other])]
    )
    assert [(edge.object, edge.passages) for edge in neighbours(graph, "tern labs")] == [("Kelp", [titled])]


def test_paths_go_both_ways_and_an_unknown_entity_gets_suggestions():
    graph = graph_of("Ada Voss founded Tern Labs.", "Ivo Renn joined Tern Labs.", "Kelp left Oslo.")
    [route] = paths(graph, "Voss", "Ivo Renn")
    assert [(edge.subject, edge.passages[0].note) for edge in route] == [("Ada Voss", "n0"), ("Ivo Renn", "n1")]
    assert paths(graph, "Voss", "Oslo") == []
    with pytest.raises(ResearchError, match=r"no entity 'Rome'\. Try: Tern Labs"):
        neighbours(graph, "Rome")


@pytest.mark.parametrize("seed", range(8))
def test_no_two_labels_overlap(seed):
    rng = random.Random(seed)
    names = [f"{'Wide Mmm ' * rng.randrange(4)}Firm{n}" for n in range(40)]
    verbs = ["owns", "was the largest supplier of marine engines to"]
    graph = graph_of(*(f"{name} {rng.choice(verbs)} {rng.choice(names)}." for name in names * (1 + seed % 3)))
    drawing = graph_as_json(graph)
    assert len(drawing["edges"]) == graph.number_of_edges() > 30
    boxes = drawing["nodes"] + drawing["edges"] + drawing["repeats"]
    for a, b in combinations(boxes, 2):
        assert any(2 * abs(a[at] - b[at]) >= a[size] + b[size] for at, size in (("x", "width"), ("y", "height")))
    assert all(0 < box["x"] < drawing["width"] and 0 < box["y"] < drawing["height"] for box in boxes)
    assert len(ElementTree.fromstring(graph_as_svg(graph)).findall("{*}g")) == len(boxes)


def test_text_stays_text_in_every_format():
    quote = 'AT&T owns Kelp. </title><script>x</script> "\x01'
    graph = build_graph([CitedClaim("AT&T owns Kelp.", [Backing("n1", "https://example.org/?a&b", "", quote)])])
    svg = list(ElementTree.fromstring(graph_as_svg(graph)).iter())
    assert {element.tag.partition("}")[2] for element in svg} == {"svg", "title", "rect", "path", "g", "text"}
    assert not any("style" in element.attrib for element in svg)
    assert {"AT&T", "owns", "Kelp"} <= {element.text for element in svg}
    [(_, _, edge)] = nx.parse_graphml(graph_as_graphml(graph)).edges(data=True)
    assert (edge["label"], json.loads(edge["passages"])[0]["quote"]) == ("owns", quote)
    assert "No relations" in graph_as_svg(build_graph([]))
