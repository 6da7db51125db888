import { remember } from "../address.js";
import { get } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { count } from "../format.js";
import { damagedFiles, noteList, PAGE_SIZE } from "../library/list.js";
import { announce, empty, notice, segments, viewHead } from "../parts.js";
import { GraphFigure, topicFilter } from "./graph.js";

const TYPING_MS = 200;
const MOST_ENTITIES = 1000;
const EMPTY = [
  "Your library is empty",
  "Findings that you keep from your runs gather here, each with its quote, for later research to build on.",
];
const NO_GRAPH = ["Nothing to draw yet", "The graph links the people, places and things that quoted findings name together."];

/** The list or graph that was last on screen, for the way back from a note. */
export let libraryAddress = "#/library";

export async function libraryView({ show, query, signal }) {
  const place = {
    q: query.get("q") ?? "",
    topic: query.get("topic") ?? "",
    view: query.get("view") === "graph" ? "graph" : "notes",
    page: Math.max(1, Number.parseInt(query.get("page")) || 1),
  };
  const box = h("input.field", { type: "search", "aria-label": "Search the library", value: place.q });
  const modes = segments("view", { notes: "Notes", graph: "Graph" }, place.view, (view) => go({ view }));
  const [damaged, content] = [h("div"), h(".library-content", { tabindex: -1 })];
  let [asked, timer, figure] = [0, 0, null];

  async function loadTopics() {
    const [{ notes, skipped }, topics] = await Promise.all([get("/library", signal), get("/library/topics", signal)]);
    fill(damaged, damagedFiles(skipped));
    const isUnknown = place.topic && !topics.some(({ name }) => name === place.topic);
    return [{ name: "", notes }, ...(isUnknown ? [{ name: place.topic, notes: 0 }] : []), ...topics];
  }

  async function notes() {
    const { q, topic, page } = place;
    const wanted = new URLSearchParams({ q, topic, limit: PAGE_SIZE + 1, offset: (page - 1) * PAGE_SIZE });
    const found = await get(`/library/search?${wanted}`, signal);
    announce(count(Math.min(found.length, PAGE_SIZE), "note"));
    if (!found.length && !q && !topic && page === 1) return h(".card", empty("book", ...EMPTY));
    return noteList(found, topics, place, go);
  }

  async function graph() {
    const wanted = new URLSearchParams({ topic: place.topic, limit: MOST_ENTITIES });
    const found = await get(`/library/graph?${wanted}`, signal);
    figure = found.nodes.length ? new GraphFigure(found, place.q, signal) : null;
    return [topicFilter(found, topics, place.topic, go), figure?.element ?? h(".card", empty("book", ...NO_GRAPH))];
  }

  async function draw() {
    const mine = ++asked;
    box.placeholder = place.view === "graph" ? "Find an entity" : "Search your notes";
    const drawn = await (place.view === "graph" ? graph() : notes()).catch((error) => notice("bad", error.message));
    if (mine !== asked) return;
    const hadFocus = content.contains(document.activeElement);
    fill(content, drawn);
    if (hadFocus) (content.querySelector("select") ?? content).focus({ preventScroll: true });
    content.querySelector(".topics [aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  function keep(values) {
    remember(values);
    libraryAddress = location.hash;
  }

  async function go(changes) {
    if (signal.aborted) return;
    const { q, topic, view, page } = Object.assign(place, { page: 1 }, changes);
    if (box.value.trim() !== q) box.value = q;
    keep({ q, topic, view: view === "graph" && view, page: page > 1 && page, at: null });
    if (view === "graph" && figure && "q" in changes) return figure.search(q);
    await draw();
    if (!signal.aborted) scrollTo(0, 0);
  }

  box.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => go({ q: box.value.trim() }), TYPING_MS);
  });
  // Before a link is followed, so that Back returns to its note.
  content.addEventListener("click", ({ target }) => keep({ at: target.closest("a")?.closest(".note")?.dataset.id }));

  const topics = await loadTopics();
  const tools = h(".row.tools", h(".search", icon("search"), box), modes);
  show(h(".view", viewHead("Library", "What earlier research found, with the evidence.", tools), damaged, content));
  keep({});
  await draw();
  const left = [...content.querySelectorAll(".note")].find((card) => card.dataset.id === query.get("at"));
  left?.scrollIntoView({ block: "center" });
}
