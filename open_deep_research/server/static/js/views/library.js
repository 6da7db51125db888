import { remember, runAddress } from "../address.js";
import { get } from "../api.js";
import { fill, h, icon, outsideLink } from "../dom.js";
import { count, moment, shortAddress } from "../format.js";
import { announce, empty, facts, notice, segments, viewHead } from "../parts.js";
import { graphFigure } from "./graph.js";

const TYPING_MS = 200;

function noteCard(note, search) {
  const evidence = ({ url, title, quote }) =>
    h("li", h("blockquote", { dir: "auto" }, quote), outsideLink(url, title || shortAddress(url)));
  return h("li.note.card",
    h("h2", { dir: "auto" }, note.title),
    note.text !== note.title && h("p.text", { dir: "auto" }, note.text),
    note.sources.length > 0 && h("details.fold", h("summary", icon("right"), count(note.sources.length, "source")), h("ul", note.sources.map(evidence))),
    h("footer",
      h(".row", note.topics.map((name) => h("button.chip", { type: "button", onclick: () => search(name) }, name))),
      facts(moment(note.created, false), note.run_id && h("a", { href: runAddress(note.run_id) }, "Open the run")),
    ),
  );
}

export async function libraryView({ show, query, signal }) {
  const topics = await get("/library/topics", signal);
  const box = h("input.field", { type: "search", placeholder: "Search your notes", "aria-label": "Search the library", value: query.get("q") });
  const content = h(".library-content");
  let mode = query.get("view") === "graph" ? "graph" : "notes";
  let [asked, timer] = [0, 0];

  const nothing = () => h(".card", empty("book", "Your library is empty", "Findings that you keep from your runs gather here, each with its quote, for later research to build on."));

  async function notes(noteId) {
    const words = box.value.trim();
    const found = noteId
      ? [await get(`/library/notes/${encodeURIComponent(noteId)}`, signal)]
      : await get(`/library/search?${new URLSearchParams({ q: words, limit: 50 })}`, signal);
    announce(count(found.length, "note"));
    if (!found.length) return words ? h(".card", empty("search", "No note matches", `Nothing fits “${words}”. Try fewer or other words.`)) : nothing();
    const topic = ({ name, notes }) =>
      h("li", h("button", { type: "button", "aria-current": name === words && "true", onclick: () => search(name) }, h("span.one-line", name), h("span.muted", notes)));
    const all = h("li", h("button", { type: "button", "aria-current": !words && !noteId && "true", onclick: () => search("") }, "Newest"));
    return h(".library",
      h("nav", { "aria-label": "Topics" }, h("h2.label", "Topics"), h("ul.topics", all, topics.slice(0, 30).map(topic))),
      h("ul.notes", found.map((note) => noteCard(note, search))),
    );
  }

  async function graph() {
    const found = await get("/library/graph", signal);
    const choose = (node) => (node.kind === "note" ? search("", node.id) : search(node.label));
    return found.nodes.length ? graphFigure(found, content.clientWidth, choose) : nothing();
  }

  async function draw(noteId) {
    if (signal.aborted) return;
    const mine = ++asked;
    remember({ q: box.value.trim(), view: mode === "graph" && mode, note: noteId });
    modes.querySelector(`[value=${mode}]`).checked = true;
    const drawn = await (mode === "graph" ? graph() : notes(noteId)).catch((error) => notice("bad", error.message));
    if (mine !== asked) return;
    const hadFocus = content.contains(document.activeElement);
    fill(content, drawn);
    if (hadFocus) content.focus({ preventScroll: true });
  }

  function search(words, noteId) {
    box.value = words;
    mode = "notes";
    draw(noteId);
  }

  const modes = segments("view", { notes: "Notes", graph: "Graph" }, mode, (value) => {
    mode = value;
    draw();
  });
  content.tabIndex = -1;
  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => search(box.value), TYPING_MS);
  });
  show(h(".view", viewHead("Library", "What earlier research found, with the evidence.", h(".row.tools", h(".search", icon("search"), box), modes)), content));
  await draw(query.get("note"));
}
