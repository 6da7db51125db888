"""Places a graph on a plane, as JSON data.

Each connected part is a tree that grows to the right from its centre. A relation that closes a cycle leads to a
repeat of the entity, so no labels overlap and no lines cross, however dense the graph is.
"""

import textwrap
import unicodedata
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any

from open_deep_research.library.graph import Graph

FORMAT_VERSION = 1
NODE_FONT, EDGE_FONT, LINE_HEIGHT = 13, 11, 14
_MARGIN, _ROW, _FAN, _STUB = 20, 44, 28, 10


@dataclass
class _Slot:
    """An entity, and the relation that leads to it from its parent."""

    node: str
    depth: int = 0
    edge: tuple[str, str, str] | None = None
    parent: "_Slot | None" = None
    is_repeat: bool = False
    children: list["_Slot"] = field(default_factory=list)
    y: float = 0


def graph_as_json(graph: Graph) -> dict[str, Any]:
    """Lay the graph out. `x` and `y` are a label's centre, and an edge's `points` go from source to target."""
    drawing: dict[str, Any] = {"nodes": [], "edges": [], "repeats": []}
    top, width, placed = float(_MARGIN), 0.0, set[str]()
    for hub in sorted(graph, key=lambda node: (-graph.degree(node), -graph.out_degree(node), node)):
        if hub not in placed:
            slots = _narrow_tree(graph, hub)
            placed.update(slot.node for slot in slots)
            top = _set_rows(slots, top) + _ROW / 3
            width = max(width, _place(graph, slots, drawing))
    return {"format_version": FORMAT_VERSION, "width": round(width), "height": round(top + _MARGIN), **drawing}


def _narrow_tree(graph: Graph, hub: str) -> list[_Slot]:
    """Root the tree at the best connected entity, or at the middle of a longest chain if that is narrower."""
    from_hub = _tree(graph, hub)
    middle = _tree(graph, from_hub[-1].node)[-1]
    for _ in range(middle.depth // 2):
        middle = middle.parent or middle
    return min(from_hub, _tree(graph, middle.node), key=lambda slots: max(slots[-1].depth, 3))


def _tree(graph: Graph, root: str) -> list[_Slot]:
    """List a tree's slots breadth first, so that parents come before their children."""
    slots, placed, drawn = [_Slot(root)], {root}, set()
    for slot in slots:
        if slot.is_repeat:
            continue
        for edge in [*sorted(graph.out_edges(slot.node, keys=True)), *sorted(graph.in_edges(slot.node, keys=True))]:
            if edge not in drawn:
                other = edge[edge[0] == slot.node]
                slot.children.append(_Slot(other, slot.depth + 1, edge, slot, is_repeat=other in placed))
                drawn.add(edge)
                placed.add(other)
        slots += slot.children
    return slots


def _set_rows(slots: list[_Slot], top: float) -> float:
    """Give each leaf a row, and each parent the middle of its children. Return the bottom."""
    waiting = slots[:1]
    while waiting:
        slot = waiting.pop()
        waiting += reversed(slot.children)
        if not slot.children:
            slot.y, top = top + _ROW / 2, top + _ROW
    for slot in reversed(slots):
        if slot.children:
            slot.y = (slot.children[0].y + slot.children[-1].y) / 2
    return top


def _place(graph: Graph, slots: list[_Slot], drawing: dict[str, Any]) -> float:
    """Add one tree's entities and relations to the drawing. Return its right edge."""
    names = {slot.node: _box(graph.nodes[slot.node]["label"], NODE_FONT, 20) for slot in slots}
    labels = {slot.edge: _box(slot.edge[2], EDGE_FONT, 18) for slot in slots if slot.edge}
    # Columns alternate: the entities of depth d are in column 2d, and the relations before them in 2d - 1.
    widths: defaultdict[int, float] = defaultdict(float)
    for slot in slots:
        widths[2 * slot.depth] = max(widths[2 * slot.depth], names[slot.node]["width"])
        if slot.edge:
            widths[2 * slot.depth - 1] = max(widths[2 * slot.depth - 1], labels[slot.edge]["width"])
    lefts = [float(_MARGIN)]
    for column in range(len(widths)):
        lefts.append(lefts[-1] + widths[column] + (_STUB if column % 2 else _FAN + _STUB))
    for slot in slots:
        box, column = names[slot.node], 2 * slot.depth
        entity = {"id": slot.node, **graph.nodes[slot.node], "x": lefts[column] + box["width"] / 2, "y": slot.y, **box}
        drawing["repeats" if slot.is_repeat else "nodes"].append(entity)
        if slot.edge and slot.parent:
            source, target, relation = slot.edge
            points = [
                [lefts[column - 2] + names[slot.parent.node]["width"], slot.parent.y],
                [lefts[column - 1] - _STUB - _FAN, slot.parent.y],
                [lefts[column - 1] - _STUB, slot.y],
                [lefts[column], slot.y],
            ]
            drawing["edges"].append(
                {"source": source, "target": target, "relation": relation}
                | {"x": lefts[column - 1] + widths[column - 1] / 2, "y": slot.y, **labels[slot.edge]}
                | {"points": points if target == slot.node else points[::-1]}
                | {"passages": [asdict(passage) for passage in graph[source][target][relation]["passages"]]}
            )
    return lefts[-1]


def _box(text: str, font: int, characters: int) -> dict[str, Any]:
    lines = textwrap.wrap(text, max(characters, len(text) // 2 + 8), max_lines=2, placeholder="…") or [""]
    width = max(sum(map(_character_width, line)) for line in lines) * font
    return {"lines": lines, "width": round(width) + font + 2, "height": len(lines) * LINE_HEIGHT + font - 4}


def _character_width(character: str) -> float:
    """Estimate a character's width in ems, for the widest of the usual sans-serif fonts."""
    if character in "mwMW@%…" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    return 0.35 if character in " iljI.,'" else 0.78 if character.isupper() or not character.isascii() else 0.62
