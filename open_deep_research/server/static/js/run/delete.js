// Deleting runs. The dialog shows what would go and what would stay before anything does.

import { remove, runPath } from "../api.js";
import { openDialog } from "../dialog.js";
import { fill, h, icon } from "../dom.js";
import { clip, count } from "../format.js";
import { announce, attempt, button, notice } from "../parts.js";

const lines = (title, items) =>
  items.length > 0 && [
    h("h3.label", title),
    h(
      "ul",
      items.map((item) => h("li", item)),
    ),
  ];

/** `about` is shown under the title, and its named fields join the request to `path`. */
function confirmDeletion(title, about, path, onDeleted) {
  const followUps = h("input", { type: "checkbox", name: "with_follow_ups" });
  const offer = h("label.row", { hidden: true }, followUps, "Delete the follow-ups and revisions too");
  const [outcome, problems] = [h(".outcome", { "aria-live": "polite" }), h("div")];
  const confirm = button(".danger", () => attempt(confirm, problems, deleteNow), icon("trash"), "Delete");
  const cancel = button("", () => dialog.close(), "Cancel");
  const send = (dryRun) => remove(`${path}?${new URLSearchParams(new FormData(form))}&dry_run=${dryRun}`);
  let latest;

  async function preview() {
    confirm.disabled = true;
    const asked = (latest = form.checkValidity() && send(true));
    const plan = await Promise.resolve(asked).catch((error) => error);
    if (asked !== latest) return;
    fill(problems, plan instanceof Error && notice("bad", plan.message));
    if (!plan.runs) return fill(outcome);
    const nothing = !plan.runs.length && h("p", "There is no run to delete.");
    fill(outcome, nothing, lines("Removed for good", plan.removed), lines("Stays", plan.stays));
    offer.hidden = !plan.follow_ups.length && !followUps.checked;
    confirm.disabled = !plan.runs.length;
  }

  async function deleteNow() {
    const done = await send(false);
    dialog.close();
    announce(`Deleted ${count(done.runs.length, "run")}`);
    onDeleted();
  }

  // Enter in a field must not delete anything.
  const onsubmit = (event) => event.preventDefault();
  const controls = h(".row.choices", cancel, confirm);
  const form = h("form.deletion", { onsubmit, oninput: preview }, h("h2", title), about, outcome, offer, problems, controls);
  const dialog = openDialog(title, form);
  preview();
}

/** A run that is still going on gets no button: it is stopped first. */
export function deleteButton(run, onDeleted) {
  if (run.can_change === false || run.state === "running" || run.state === "queued") return null;
  const about = h("p.subject", { dir: "auto" }, clip(run.question, 200));
  const onclick = () => confirmDeletion("Delete this run?", about, runPath(run.run_id), onDeleted);
  return h("button.button.quiet", { type: "button", "aria-label": "Delete", title: "Delete", onclick }, icon("trash"));
}

export function deleteOldButton(onDeleted) {
  const ask = () => {
    const days = h("input.field", { type: "number", name: "older_than_days", value: 30, min: 1, max: 1e5, required: true });
    confirmDeletion("Delete old runs?", h("label.row", "Older than", days, "days"), "/history", onDeleted);
  };
  return button("", ask, icon("trash"), "Delete old runs");
}
