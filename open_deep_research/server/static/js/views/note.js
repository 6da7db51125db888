// A note's page, and the page of one of its sources.

import { get, post, remove } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { clip, count, shortAddress } from "../format.js";
import { correctionForm, disputeForm } from "../library/forms.js";
import { labels, noteAddress, noteNames, notePath, origin, quotes, withLabels, withLinks } from "../library/parts.js";
import { announce, attempt, button, empty, notice, setTitle } from "../parts.js";
import { readable } from "../readable.js";
import { libraryAddress } from "./library.js";

const LONG_HEADLINE = 140;
const ORIGINS = {
  run: "This is the copy that the note's run stored.",
  file: "This is the file as it is now.",
  note: "Only the note's quote is left: no run here stored the source, and it is not among this server's --docs.",
};

const back = (href, label) => h("a.button.quiet.back", { href }, icon("back"), label);
const section = (title, content) => h("section", h("h2.label", title), content);

function prose({ note, html }) {
  const text = h(".prose");
  // The server builds this from escaped text, as it does a result's.
  text.innerHTML = html;
  if (text.firstElementChild?.matches("h2") && text.firstElementChild.textContent === note.headline)
    text.firstElementChild.remove();
  for (const link of text.querySelectorAll("a")) link.target = "_blank";
  for (const cite of text.querySelectorAll("button.cite")) {
    const number = (cite.textContent = cite.dataset.citation);
    cite.dataset.tone = "live";
    cite.ariaLabel = `Citation ${number}`;
    cite.addEventListener("click", () => document.querySelector(`.quotes [data-number="${number}"]`)?.focus());
  }
  return withLinks(text, note);
}

/** A button that sends a request, and shows in `problems` what went wrong. */
function action(kinds, label, problems, work) {
  const control = button(kinds, () => attempt(control, problems, work), label);
  return control;
}

function removed(note, reload) {
  const problems = h("div");
  const undo = action(".primary", "Undo", problems, () => post(`${notePath(note.note_id)}/restore`).then(reload));
  undo.dataset.focus = "";
  const text = "It is in the library's trash folder. Later runs, search and the graph leave it out.";
  return [h(".card", empty("book", "The note was removed", text, undo)), problems];
}

function actions(note, reload, showRemoved) {
  const [path, problems, holder] = [notePath(note.note_id), h("div"), h("div")];
  const opener = (label, makeForm) => {
    const done = (isSaved) => {
      if (isSaved) return reload().then(() => announce("The note was saved"));
      fill(holder, row, problems);
      control.focus();
    };
    const control = button("", () => fill(holder, makeForm(note, done)).querySelector("textarea").focus(), label);
    return control;
  };
  const row = h(
    ".row.note-actions",
    opener("Correct", correctionForm),
    note.confidence === "disputed"
      ? action("", "Withdraw the dispute", problems, () => remove(`${path}/dispute`).then(reload))
      : opener("Dispute", disputeForm),
    action(".danger", "Remove", problems, () => remove(path).then(showRemoved)),
  );
  return fill(holder, row, problems);
}

function noteParts(page, controls) {
  const { note } = page;
  const linked = new Map(Object.values(note.links).map((each) => [each.note_id, each]));
  const related = page.related.filter((each) => !linked.has(each.note_id));
  return [
    note.setting && h("p.muted", { dir: "auto" }, note.setting),
    withLinks(h(note.headline.length > LONG_HEADLINE ? "h1.long" : "h1", { dir: "auto" }, note.headline), note),
    h(".row", labels(note), origin(note)),
    note.objection && notice(note.confidence === "disputed" ? "bad" : "warn", note.objection),
    controls,
    note.has_more_text && prose(page),
    note.source_count > 0 && section(count(note.source_count, "source"), quotes(note)),
    linked.size > 0 && section("Links", noteNames([...linked.values()])),
    related.length > 0 && section("Related notes", noteNames(related)),
    h("p.file.muted.small", "Its file in the notes folder is ", h("code", page.file)),
  ];
}

export async function noteView({ show, id, signal }) {
  const showPage = (parts) => show(h("article.view.note-page", back(libraryAddress, "Library"), parts));

  async function load() {
    const page = await get(`${notePath(id)}/page`, signal);
    setTitle(clip(withLabels(page.note.headline, page.note), 80));
    showPage(noteParts(page, actions(page.note, load, () => showPage(removed(page.note, load)))));
  }

  await load().catch((error) => {
    if (error.status !== 404) throw error;
    setTitle("Not found");
    showPage(empty("alert", "There is no such note", "It may have been removed, or merged into another."));
  });
}

export async function noteSourceView({ show, id, query, signal }) {
  const source = await get(`${notePath(id)}/sources/${Number.parseInt(query.get("number")) || 1}`, signal);
  const title = source.title || shortAddress(source.url);
  const passage = source.quote && h("mark", readable(source.quote));
  const about = [
    ORIGINS[source.origin],
    !source.quote && source.origin !== "note" && "The note has no quote that is in it word for word.",
    source.is_cut && "It is long, so only a part is shown.",
  ];
  const text = [readable(source.before), passage, readable(source.after)];
  setTitle(title);
  show(
    h(
      "article.view.note-page",
      back(noteAddress(id), "The note"),
      h("h1", { dir: "auto" }, title),
      h("p.muted.small", source.url),
      notice("plain", about.filter(Boolean).join(" ")),
      (source.quote || source.after) && h(".original.card", { dir: "auto" }, text),
    ),
  );
  if (passage) passage.scrollIntoView({ block: "center" });
}
