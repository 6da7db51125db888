// A page of notes, beside the topics.

import { h, icon } from "../dom.js";
import { count } from "../format.js";
import { button, empty, notice } from "../parts.js";
import { readable } from "../readable.js";
import { labels, noteAddress, origin, quotes, withLabels, withLinks } from "./parts.js";

export const PAGE_SIZE = 50;
const LONG_NOTE = 360;

function noteCard(note) {
  const href = noteAddress(note.note_id);
  const text = note.text.replace(/^#+ (.*)\s*/, (line, heading) => (heading === note.headline ? "" : line));
  const isLong = note.has_more_text && note.text.length > LONG_NOTE;
  const allQuotes = note.is_cut && h("a.read-more", { href }, "See every quote");
  return h(
    "li.note.card",
    { "data-id": note.note_id },
    note.setting && h("p.muted.small", { dir: "auto" }, note.setting),
    h("h2", { dir: "auto" }, h("a", { href }, withLabels(note.headline, note))),
    note.has_more_text && withLinks(h(isLong ? ".text.cut" : ".text", { dir: "auto" }, readable(text)), note),
    isLong && h("a.read-more", { href }, "Read the whole note"),
    note.source_count > 0 &&
      h("details.fold", h("summary", icon("right"), count(note.source_count, "source")), quotes(note), allQuotes),
    h("footer", labels(note), origin(note)),
  );
}

function topicList(topics, chosen, go) {
  const choice = ({ name, notes }) =>
    h(
      "li",
      h(
        "button",
        { type: "button", "aria-current": name === chosen && "true", onclick: () => go({ topic: name }) },
        h("span.one-line", name || "All topics"),
        h("span.muted", notes),
      ),
    );
  return h("nav", { "aria-label": "Topics" }, h("h2.label", "Topics"), h("ul.topics", topics.map(choice)));
}

/** `total` is unknown for a search. `found` has one note more than a page if another page follows. */
function pager(found, page, total, go) {
  const first = (page - 1) * PAGE_SIZE;
  const range = `${first + 1}–${first + Math.min(found.length, PAGE_SIZE)}${total ? ` of ${total}` : ""}`;
  const turn = (label, to, isPossible) =>
    Object.assign(
      button("", () => go({ page: to }), label),
      { disabled: !isPossible },
    );
  return h(
    "nav.note-pages",
    { "aria-label": "Pages" },
    turn("Previous", page - 1, page > 1),
    h("span", range),
    turn("Next", page + 1, found.length > PAGE_SIZE),
  );
}

/** `go` takes the changes to `place`, which has the search's `q`, `topic` and `page`. */
export function noteList(found, topics, place, go) {
  const total = !place.q && topics.find(({ name }) => name === place.topic)?.notes;
  const showAll = button("", () => go({ q: "", topic: "" }), "Show all notes");
  const none = empty("search", "No note matches", "Try fewer or other words, or another topic.", showAll);
  const notes = h(
    "div",
    h("ul.notes", found.slice(0, PAGE_SIZE).map(noteCard)),
    (place.page > 1 || found.length > PAGE_SIZE) && pager(found, place.page, total, go),
  );
  return h(".library", topicList(topics, place.topic, go), found.length ? notes : h(".card", none));
}

export function damagedFiles(skipped) {
  const text = `${count(skipped.length, "file")} in the notes folder cannot be read. Mend or remove each one below.`;
  const item = ({ path, problem }) => h("li", h("code", path), `: ${problem}`);
  return skipped.length > 0 && h(".damaged", notice("warn", text), h("ul", { tabindex: 0 }, skipped.map(item)));
}
