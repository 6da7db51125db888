import { remember, runAddress } from "../address.js";
import { get } from "../api.js";
import { fill, h, icon, outsideLink } from "../dom.js";
import { count, moment, shortAddress } from "../format.js";
import { announce, badge, empty, facts, notice, segments, viewHead } from "../parts.js";
import { readable } from "../readable.js";
import { graphFigure, NARROW } from "./graph.js";

const TYPING_MS = 200;
const LONG_NOTE = 360;

function noteText({ text }) {
  const element = h(".text", { dir: "auto" }, readable(text));
  if (text.length < LONG_NOTE) return element;
  const toggle = () => {
    more.ariaExpanded = !element.classList.toggle("cut");
    more.textContent = more.ariaExpanded === "true" ? "Show less" : "Show more";
  };
  const more = h("button.show-more", { type: "button", onclick: toggle });
  toggle();
  return [element, more];
}

function noteCard(note, chooseTopic) {
  const evidence = ({ url, title, quote }) =>
    h("li", h("blockquote", { dir: "auto" }, quote), outsideLink(url, title || shortAddress(url)));
  return h(
    "li.note.card",
    // A finding's title is only the beginning of its text, which may stand after its setting and a dash.
    note.kind === "finding" && note.text.length < LONG_NOTE
      ? [
          h("p.muted.small", note.text.split(" — ").slice(0, -1).join(" — ")),
          h("h2", { dir: "auto" }, note.text.split(" — ").at(-1)),
        ]
      : [h("h2", { dir: "auto" }, note.title), note.text !== note.title && noteText(note)],
    note.sources.length > 0 &&
      h(
        "details.fold",
        h("summary", icon("right"), count(note.sources.length, "source")),
        h("ul", note.sources.map(evidence)),
      ),
    h(
      "footer",
      h(
        ".row",
        badge(note.confidence),
        note.stale && badge("stale"),
        note.topics.map((name) => h("button.chip", { type: "button", onclick: () => chooseTopic(name) }, name)),
      ),
      facts(moment(note.created, false), note.run_id && h("a", { href: runAddress(note.run_id) }, "Open the run")),
    ),
  );
}

export async function libraryView({ show, query, signal }) {
  const topics = await get("/library/topics", signal);
  const box = h("input.field", {
    type: "search",
    placeholder: "Search your notes",
    "aria-label": "Search the library",
    value: query.get("q"),
  });
  const content = h(".library-content");
  let mode = query.get("view") === "graph" ? "graph" : "notes";
  let topic = query.get("topic") ?? "";
  let [asked, timer] = [0, 0];

  const nothing = () =>
    h(
      ".card",
      empty(
        "book",
        "Your library is empty",
        "Findings that you keep from your runs gather here, each with its quote, for later research to build on.",
      ),
    );

  async function notes() {
    const words = box.value.trim();
    const found = await get(`/library/search?${new URLSearchParams({ q: words, topic, limit: 50 })}`, signal);
    announce(count(found.length, "note"));
    if (!found.length && !words && !topic) return nothing();
    const none = h(".card", empty("search", "No note matches", "Try fewer or other words, or another topic."));
    const choice = (name, label, total) =>
      h(
        "li",
        h(
          "button",
          { type: "button", "aria-current": name === topic && "true", onclick: () => chooseTopic(name) },
          h("span.one-line", label),
          h("span.muted", total),
        ),
      );
    return h(
      ".library",
      h(
        "nav",
        { "aria-label": "Topics" },
        h("h2.label", "Topics"),
        h(
          "ul.topics",
          choice("", "All topics"),
          topics.slice(0, 30).map((each) => choice(each.name, each.name, each.notes)),
        ),
      ),
      found.length
        ? h(
            "ul.notes",
            found.map((note) => noteCard(note, chooseTopic)),
          )
        : none,
    );
  }

  async function graph() {
    const found = await get(`/library/graph?${new URLSearchParams({ topic, limit: 100 })}`, signal);
    if (found.nodes.length) return graphFigure(found, content.clientWidth);
    return h(
      ".card",
      empty(
        "book",
        "Nothing to draw yet",
        "The graph links the people, places and things that quoted findings name together.",
      ),
    );
  }

  async function draw() {
    if (signal.aborted) return;
    const mine = ++asked;
    remember({ q: box.value.trim(), view: mode === "graph" && mode, topic });
    modes.querySelector(`[value=${mode}]`).checked = true;
    const drawn = await (mode === "graph" ? graph() : notes()).catch((error) => notice("bad", error.message));
    if (mine !== asked) return;
    const hadFocus = content.contains(document.activeElement);
    fill(content, drawn);
    if (hadFocus) content.focus({ preventScroll: true });
  }

  function chooseTopic(name) {
    topic = name;
    draw();
  }

  const modes = segments("view", { notes: "Notes", graph: "Graph" }, mode, (value) => {
    mode = value;
    draw();
  });
  content.tabIndex = -1;
  matchMedia(NARROW).addEventListener("change", () => mode === "graph" && draw(), { signal });
  box.addEventListener("input", () => {
    clearTimeout(timer);
    mode = "notes";
    timer = setTimeout(draw, TYPING_MS);
  });
  show(
    h(
      ".view",
      viewHead(
        "Library",
        "What earlier research found, with the evidence.",
        h(".row.tools", h(".search", icon("search"), box), modes),
      ),
      content,
    ),
  );
  await draw();
}
