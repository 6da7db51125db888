// The forms that correct and dispute a note. `done` gets true once the note is saved, or false on Cancel.

import { patch, post } from "../api.js";
import { h } from "../dom.js";
import { attempt, button } from "../parts.js";
import { notePath } from "./parts.js";

function form(fields, hint, action, save, done) {
  const [problems, submit] = [h("div"), h("button.button.primary", action)];
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(submit, problems, () => save().then(() => done(true)));
  };
  const cancel = button("", () => done(false), "Cancel");
  return h(
    "form.note-form.card",
    { onsubmit },
    Object.entries(fields).map(([name, field]) => h("label", name, field)),
    h("p.muted.small", hint),
    problems,
    h(".row", submit, cancel),
  );
}

export function correctionForm(note, done) {
  const text = h("textarea.field", { dir: "auto", rows: 6, required: true }, note.text);
  const title = h("input.field", { dir: "auto", value: note.title, required: true, maxlength: 500 });
  const topics = h("input.field", { value: note.topics.join(", ") });
  // Only what has changed is sent, so that an edit of the file meanwhile keeps its other fields.
  const changed = (field) => (field.value === field.defaultValue ? undefined : field.value);
  const save = () => {
    if (!text.value.trim()) throw new Error("The text is empty. To take the note out of the library, use Remove.");
    const changes = { text: changed(text), title: changed(title)?.trim() || undefined };
    return patch(notePath(note.note_id), { ...changes, topics: changed(topics)?.split(",") });
  };
  // The title of a short claim is a copy of it, which the server renews.
  const fields = { Text: text, ...(note.has_more_text && { Title: title }), "Topics, with commas between them": topics };
  const hint = "A new text makes the note unverified. Later runs are given only checked findings.";
  return form(fields, hint, "Save", save, done);
}

export function disputeForm(note, done) {
  const reason = h("textarea.field", { dir: "auto", rows: 3, maxlength: 2000 });
  const save = () => post(`${notePath(note.note_id)}/dispute`, { reason: reason.value });
  const hint = "A disputed note stays here, but later runs and the graph leave it out.";
  return form({ "What is wrong with it?": reason }, hint, "Mark as disputed", save, done);
}
