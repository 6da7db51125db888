// The library as a graph. The layout has no randomness, so the same library always looks the same.

import { fill, h, outsideLink, svg } from "../dom.js";
import { clip, count, shortAddress } from "../format.js";

export const NARROW = "(max-width: 900px)";
const PANEL = 300;
const ROUNDS = 220;

/** Nodes repel each other, edges pull, and a weak pull to the middle keeps the islands together. */
function layOut(nodes, edges, width, height) {
  nodes.forEach((node, index) => {
    // A sunflower spiral starts every node in a place of its own.
    node.x = Math.sqrt(index + 1) * Math.cos(index * 2.4);
    node.y = Math.sqrt(index + 1) * Math.sin(index * 2.4);
  });
  const push = (a, b, force) => {
    const [x, y] = [a.x - b.x, a.y - b.y];
    const distance = Math.hypot(x, y) || 0.01;
    const size = force(distance) / distance;
    a.dx += x * size;
    a.dy += y * size;
    b.dx -= x * size;
    b.dy -= y * size;
  };
  for (let round = 0; round < ROUNDS; round++) {
    for (const node of nodes) Object.assign(node, { dx: -node.x * 0.6, dy: -node.y * 0.6 });
    for (let a = 0; a < nodes.length; a++) {
      for (let b = 0; b < a; b++) push(nodes[a], nodes[b], (distance) => 1 / distance);
    }
    for (const [a, b] of edges) push(a, b, (distance) => -(distance * distance) / 2);
    for (const node of nodes) {
      const step = Math.min(1, (0.6 * (1 - round / ROUNDS)) / (Math.hypot(node.dx, node.dy) || 1));
      node.x += node.dx * step;
      node.y += node.dy * step;
    }
  }
  for (const [axis, size, margin] of [
    ["x", width, 72],
    ["y", height, 40],
  ]) {
    const values = nodes.map((node) => node[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const room = Math.min(size - 2 * margin, nodes.length * 70);
    for (const node of nodes)
      node[axis] = size / 2 + (high > low ? ((node[axis] - low) / (high - low) - 0.5) * room : 0);
  }
}

/** Labels the best-connected nodes first, and leaves out a label that would cover another. It shows on hover or focus. */
function placeLabels(nodes) {
  const placed = [];
  for (const node of nodes) {
    node.text = clip(node.label, 24);
    const apart = (other) =>
      Math.abs(other.y - node.y) > 17 || Math.abs(other.x - node.x) > (other.text.length + node.text.length) * 3.3;
    node.labelled = placed.every(apart);
    if (node.labelled) placed.push(node);
  }
}

function relations(node, graph, byId) {
  const item = ({ source, target, kind, passages: [passage] }) =>
    h(
      "li",
      h("p", byId.get(source).label, " ", h("span.muted", kind.replaceAll("_", " ")), " ", byId.get(target).label),
      passage && [
        h("blockquote", { dir: "auto" }, clip(passage.quote, 300)),
        outsideLink(passage.url, passage.title || shortAddress(passage.url)),
      ],
    );
  const own = graph.edges.filter((edge) => edge.source === node.id || edge.target === node.id);
  return [h("h2", node.label), h("p.muted.small", count(own.length, "relation")), h("ul", own.map(item))];
}

export function graphFigure(graph, room) {
  const width = matchMedia(NARROW).matches ? room : room - PANEL;
  const panel = h(".relations", { tabindex: 0, "aria-live": "polite" });
  const byId = new Map(graph.nodes.map((node) => [node.id, { ...node, near: new Set() }]));
  const edges = graph.edges
    .map((edge) => [byId.get(edge.source), byId.get(edge.target)])
    .filter(([a, b]) => a && b && a !== b);
  for (const [a, b] of edges) {
    a.near.add(b);
    b.near.add(a);
  }
  const nodes = [...byId.values()].sort((a, b) => b.near.size - a.near.size);
  const height = 560;
  layOut(nodes, edges, width, height);
  placeLabels(nodes);

  const lines = edges.map(([a, b]) => svg("line", { x1: a.x, y1: a.y, x2: b.x, y2: b.y }));
  const light = (chosen) => {
    for (const node of nodes)
      node.element.classList.toggle("dim", !!chosen && node !== chosen && !chosen.near.has(node));
    lines.forEach((line, index) => line.classList.toggle("lit", edges[index].includes(chosen)));
  };
  const onChoose = (chosen) => {
    for (const node of nodes) node.element.setAttribute("aria-pressed", node === chosen);
    fill(panel, relations(chosen, graph, byId));
  };
  for (const node of nodes) {
    const radius = Math.min(12, 4 + Math.sqrt(node.near.size) * 1.5);
    const [on, off] = [() => light(node), () => light(null)];
    node.element = svg(
      "g",
      {
        class: node.labelled ? "node" : "node crowded",
        transform: `translate(${node.x} ${node.y})`,
        tabindex: 0,
        role: "button",
        "aria-label": node.label,
        onpointerenter: on,
        onpointerleave: off,
        onfocus: on,
        onblur: off,
        onclick: () => onChoose(node),
        onkeydown: (event) => {
          if (event.key !== "Enter" && event.key !== " ") return;
          event.preventDefault();
          onChoose(node);
        },
      },
      svg("title", {}, node.label),
      svg("circle", { r: radius }),
      svg("text", { y: radius + 14 }, node.text),
    );
  }
  onChoose(nodes[0]);
  return h(
    "figure.graph.card",
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "Graph of the library" },
      lines,
      nodes.map((node) => node.element),
    ),
    panel,
  );
}
