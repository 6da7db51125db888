// The library as a graph, with a panel for the chosen entity.

import { current, remember } from "../address.js";
import { fill, h, isWeb, outsideLink, svg } from "../dom.js";
import { clip, count, shortAddress } from "../format.js";
import { CELL, layOut } from "../library/layout.js";
import { noteAddress, noteNames } from "../library/parts.js";
import { Viewport } from "../library/viewport.js";
import { button } from "../parts.js";

const BOX = { width: CELL.width - 16, height: CELL.height - 16 };
const LINE = { characters: 17, height: 13 };
const SMALLEST_READABLE = 0.75;
const ZOOM_STEP = 1.4;

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/** One line or two, broken at a space if there is one. */
function linesOf(label) {
  if (label.length <= LINE.characters) return [label];
  const space = label.lastIndexOf(" ", LINE.characters);
  const end = space > 0 ? space : LINE.characters;
  return [label.slice(0, end), clip(label.slice(end).trim(), LINE.characters)];
}

export function topicFilter(graph, topics, chosen, go) {
  const option = ({ name, notes }) =>
    h("option", { value: name, selected: name === chosen }, `${name || "All topics"} (${notes})`);
  const select = h("select.field", { onchange: () => go({ topic: select.value }) }, topics.map(option));
  const total = count(graph.entities, "entity", "entities");
  return h(
    ".row.graph-filter",
    h("label.row", "Topic", select),
    chosen && button(".quiet", () => go({ topic: "" }), "Show all topics"),
    h("span.muted", graph.nodes.length < graph.entities ? `The ${graph.nodes.length} best connected of ${total}` : total),
  );
}

export class GraphFigure {
  #nodes;
  #edges;
  #viewport;
  #chosen;
  #drawing = svg("g");
  #frame = svg("svg", { role: "group", "aria-label": "Graph of the library" }, this.#drawing);
  #matches = h(".matches");
  #details = h("div");
  #panel = h(".relations", { tabindex: 0, "aria-live": "polite" }, this.#matches, this.#details);

  constructor(graph, words, signal) {
    const byId = new Map(graph.nodes.map((node) => [node.id, { ...node, near: new Set() }]));
    this.#nodes = [...byId.values()];
    this.#edges = graph.edges.map((edge) => ({ ...edge, ends: [byId.get(edge.source), byId.get(edge.target)] }));
    for (const { ends } of this.#edges) ends.forEach((node, index) => node.near.add(ends[1 - index]));
    this.#viewport = new Viewport(this.#frame, this.#drawing);
    this.element = h("figure.graph.card", h(".canvas", this.#frame, this.#zoomButtons()), this.#panel);

    // The layout needs the frame's shape, which it has only once it is on the page.
    const observer = new ResizeObserver(() => {
      if (!this.#frame.clientWidth) return;
      if (this.#chosen) return this.#viewport.draw();
      const remembered = byId.get(current().query.get("entity"));
      this.#draw();
      this.#choose(remembered ?? this.#nodes[0]);
      this.search(words, remembered);
    });
    observer.observe(this.element);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  /** Marks the entities whose names have these words, and goes to `wanted` or else to the best connected one. */
  search(words, wanted) {
    const parts = folded(words).split(/\s+/).filter(Boolean);
    const found = this.#nodes.filter(({ label }) => parts.length && parts.every((part) => folded(label).includes(part)));
    for (const node of this.#nodes) node.element.classList.toggle("found", found.includes(node));
    const links = found.map((node, index) => [index > 0 && ", ", this.#link(node)]);
    const total = count(found.length, "entity matches", "entities match");
    fill(this.#matches, parts.length > 0 && [h("p.label", total), links]);
    if (found.length) this.#choose(wanted ?? found[0]);
  }

  #zoomButtons() {
    const control = (label, sign, onclick) => h("button.button", { type: "button", "aria-label": label, onclick }, sign);
    return h(
      ".row.zoom",
      control("Zoom in", "+", () => this.#viewport.zoom(ZOOM_STEP)),
      control("Zoom out", "−", () => this.#viewport.zoom(1 / ZOOM_STEP)),
      control("Fit the whole graph", "Fit", () => this.#viewport.fit()),
    );
  }

  #draw() {
    layOut(this.#nodes, this.#frame.clientWidth / this.#frame.clientHeight);
    for (const edge of this.#edges) {
      const [a, b] = edge.ends;
      edge.element = svg("line", { x1: a.x, y1: a.y, x2: b.x, y2: b.y });
    }
    for (const node of this.#nodes) node.element = this.#box(node);
    fill(
      this.#drawing,
      [...this.#edges, ...this.#nodes].map(({ element }) => element),
    );
    // Wide letters are squeezed, so that a label never reaches into another entity's box.
    const room = BOX.width - 6;
    const wide = [...this.#drawing.querySelectorAll("text")].filter((text) => text.getComputedTextLength() > room);
    for (const text of wide) text.setAttribute("textLength", room);
    this.#viewport.fit(SMALLEST_READABLE);
  }

  #box(node) {
    const lines = linesOf(node.label);
    const line = (text, index) =>
      svg("text", { y: (index - (lines.length - 1) / 2) * LINE.height, lengthAdjust: "spacingAndGlyphs" }, text);
    return svg(
      "g",
      {
        class: "node",
        transform: `translate(${node.x} ${node.y})`,
        tabindex: 0,
        role: "button",
        "aria-label": node.label,
        onclick: () => this.#choose(node),
        onkeyup: (event) => event.key === "Tab" && this.#viewport.reveal(node, BOX),
        onkeydown: (event) => {
          if (event.key !== "Enter" && event.key !== " ") return;
          event.preventDefault();
          this.#choose(node);
        },
      },
      svg("title", {}, node.label),
      svg("rect", { x: -BOX.width / 2, y: -BOX.height / 2, ...BOX, rx: 8 }),
      lines.map(line),
    );
  }

  #choose(chosen) {
    this.#chosen = chosen;
    remember({ entity: chosen.id });
    for (const node of this.#nodes) {
      node.element.setAttribute("aria-pressed", node === chosen);
      node.element.classList.toggle("lit", chosen.near.has(node));
    }
    for (const { element, ends } of this.#edges) element.classList.toggle("lit", ends.includes(chosen));
    this.#viewport.reveal(chosen, BOX);
    const own = this.#edges.filter(({ ends }) => ends.includes(chosen));
    const hadFocus = this.#details.contains(document.activeElement);
    fill(
      this.#details,
      h("h2", { dir: "auto" }, chosen.label),
      h("h3.label", count(chosen.notes.length, "note")),
      noteNames(chosen.notes),
      h("h3.label", count(own.length, "relation")),
      h("ul", own.map(this.#relation, this)),
    );
    this.#panel.scrollTop = 0;
    if (hadFocus) this.#panel.focus({ preventScroll: true });
  }

  #relation({ ends, kind, passages: [{ note_id, url, title, quote }] }) {
    const [source, target] = ends.map((node) => (node === this.#chosen ? node.label : this.#link(node)));
    const name = title || shortAddress(url);
    return h(
      "li",
      h("p", source, " ", h("span.muted", kind.replaceAll("_", " ")), " ", target),
      h("blockquote", { dir: "auto" }, clip(quote, 300)),
      isWeb(url) ? outsideLink(url, name) : h("a", { href: noteAddress(note_id) }, name),
    );
  }

  #link(node) {
    return h("button", { type: "button", onclick: () => this.#choose(node) }, node.label);
  }
}
