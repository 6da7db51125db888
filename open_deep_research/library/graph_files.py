"""Writes a graph as GraphML, JSON or SVG."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict
from html import escape
from itertools import pairwise
from pathlib import Path
from typing import Any

import networkx as nx

from open_deep_research.core.errors import SetupError
from open_deep_research.core.text import clip
from open_deep_research.library.graph import Graph
from open_deep_research.library.graph_layout import EDGE_FONT, LINE_HEIGHT, NODE_FONT, graph_as_json

MAX_DRAWN = 150
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TEXT, _LINE, _MUTED = "#14243b", "#8593a6", "#44536a"
_ENTITY, _REPEAT = 'fill="#e7effb" stroke="#4a72ad"', 'fill="#fff" stroke="#4a72ad" stroke-dasharray="4 3"'


def writer_for(path: Path) -> Callable[[Graph], str]:
    """Choose the writer for this file's suffix. Raise `SetupError` for another suffix or a missing folder."""
    writers = {".graphml": graph_as_graphml, ".json": _json_text, ".svg": graph_as_svg}
    if path.suffix.lower() not in writers:
        raise SetupError(f"Cannot write {path}: a graph's file ends in .graphml, .json or .svg")
    if not path.parent.is_dir():
        raise SetupError(f"Cannot write {path}: there is no folder {path.parent}")
    return writers[path.suffix.lower()]


def _json_text(graph: Graph) -> str:
    return json.dumps(graph_as_json(graph), ensure_ascii=False, indent=1) + "\n"


def graph_as_graphml(graph: Graph) -> str:
    """Write GraphML. It has no lists, so `aliases` and `passages` are JSON text."""
    flat: Any = nx.MultiDiGraph()
    for node, data in graph.nodes(data=True):
        flat.add_node(node, label=data["label"], aliases=json.dumps(data["aliases"], ensure_ascii=False))
    for number, (source, target, relation, data) in enumerate(graph.edges(keys=True, data=True)):
        passages = json.dumps([asdict(passage) for passage in data["passages"]], ensure_ascii=False)
        flat.add_edge(source, target, f"e{number}", label=relation, passages=passages)
    return _NOT_XML.sub("", "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *nx.generate_graphml(flat), ""]))


def graph_as_svg(graph: Graph) -> str:
    """Draw the graph, styled by attributes alone so that a strict content security policy allows it."""
    kept = set(sorted(graph, key=lambda node: (-graph.degree(node), node))[:MAX_DRAWN])
    drawing = graph_as_json(graph.subgraph(kept).copy())
    nodes, edges = drawing["nodes"], drawing["edges"]
    remarks = []
    if not nodes:
        remarks.append("No relations were found")
    if len(kept) < len(graph):
        remarks.append(f"The {len(kept)} best connected of {len(graph):,} entities")
    if drawing["repeats"]:
        remarks.append("A dashed box repeats an entity")
    width, height = max(drawing["width"], 480), drawing["height"]
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        'font-family="Helvetica, Arial, sans-serif" text-anchor="middle">',
        "<title>Knowledge graph</title>",
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        *(_line(edge) for edge in edges),
        *(_label(edge, "relation", _backing(edge), 'fill="#fff"', EDGE_FONT, _MUTED) for edge in edges),
        *(_label(node, "entity", _spellings(node), _ENTITY, NODE_FONT, _TEXT) for node in nodes),
        *(_label(node, "repeat", "Also drawn elsewhere", _REPEAT, NODE_FONT, _MUTED) for node in drawing["repeats"]),
    ]
    if caption := ". ".join(remarks):
        parts.append(f'<text x="20" y="18" text-anchor="start" font-size="12" fill="{_MUTED}">{caption}</text>')
    parts.append("</svg>\n")
    return _NOT_XML.sub("", "\n".join(parts))


def _backing(edge: dict[str, Any]) -> str:
    return "\n".join(f"“{clip(passage['quote'], 300)}” {passage['url']}" for passage in edge["passages"][:3])


def _spellings(node: dict[str, Any]) -> str:
    return " · ".join([node["label"], *node["aliases"]])


def _line(edge: dict[str, Any]) -> str:
    points = edge["points"]
    path = f"M{points[0][0]:g} {points[0][1]:g}"
    for (x0, y0), (x1, y1) in pairwise(points):
        middle = (x0 + x1) / 2
        path += f"L{x1:g} {y1:g}" if x0 == x1 or y0 == y1 else f"C{middle:g} {y0:g} {middle:g} {y1:g} {x1:g} {y1:g}"
    # Lines share their last stretch into an entity, so the arrowhead stands where the line leaves its own label.
    x, y = edge["x"], edge["y"]
    way = 1 if points[-1][0] > points[0][0] else -1
    head = f"M{x + way * (edge['width'] / 2 + 7):g} {y:g}l{-7 * way} 4v-8z"
    return f'<path d="{path}" fill="none" stroke="{_LINE}"/><path d="{head}" fill="{_MUTED}"/>'


def _label(box: dict[str, Any], kind: str, tooltip: str, paint: str, font: int, colour: str) -> str:
    x, y, width, height, lines = (box[name] for name in ("x", "y", "width", "height", "lines"))
    first = y - (len(lines) - 1) * LINE_HEIGHT / 2 + font * 0.35
    texts = "".join(
        f'<text x="{x:g}" y="{first + number * LINE_HEIGHT:g}">{escape(line)}</text>'
        for number, line in enumerate(lines)
    )
    frame = f'<rect x="{x - width / 2:g}" y="{y - height / 2:g}" width="{width}" height="{height}" rx="6" {paint}/>'
    return f'<g class="{kind}" font-size="{font}" fill="{colour}"><title>{escape(tooltip)}</title>{frame}{texts}</g>'
