// The plan of a report that waits for approval, as a form.

import { redraw } from "../address.js";
import { post, runPath } from "../api.js";
import { h, icon } from "../dom.js";
import { clip } from "../format.js";
import { attempt, button } from "../parts.js";

const MOST_SUBTOPICS = 12;
const box = (attributes, text) => h("textarea.field", { rows: 1, dir: "auto", ...attributes }, text);

function subtopicItem({ title = "", question = "" }, onRemove) {
  const item = h(
    "li",
    h("input.field", { name: "name", value: title, maxlength: 300, dir: "auto", "aria-label": "Subtopic", placeholder: "Subtopic" }),
    h("button.button.quiet", { type: "button", "aria-label": "Remove the subtopic", onclick: () => onRemove(item) }, icon("close")),
    box({ name: "question", required: true, maxlength: 2000, "aria-label": "What to find out", placeholder: "What to find out" }, question),
  );
  return item;
}

function planIn(form) {
  const data = new FormData(form);
  const names = data.getAll("name");
  return {
    title: data.get("title"),
    assumptions: data.get("assumptions").split("\n").filter((line) => line.trim()),
    subtopics: data.getAll("question").map((question, n) => ({ title: names[n].trim() || clip(question, 60), question })),
  };
}

export function planForm({ run_id, plan }) {
  const [list, problems] = [h("ol"), h("div")];
  const recount = () => (more.hidden = list.children.length >= MOST_SUBTOPICS);
  function remove(item) {
    item.remove();
    recount();
    more.focus();
  }
  function add(subtopic) {
    const item = list.appendChild(subtopicItem(subtopic, remove));
    recount();
    return item;
  }
  const more = button("", () => add({}).firstChild.focus(), "Add a subtopic");
  const send = h("button.button.primary", "Approve and research", icon("arrow"));

  async function approve() {
    const edited = planIn(form);
    const isEdited = JSON.stringify(edited) !== proposed;
    if (isEdited && !edited.subtopics.length) throw new Error("A plan needs at least one subtopic.");
    await post(`${runPath(run_id)}/plan`, isEdited ? edited : undefined);
    redraw();
  }
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(send, problems, approve);
  };
  // Enter in a field must not start the spending.
  const onkeydown = (event) => event.key === "Enter" && event.target.matches("input") && event.preventDefault();
  const form = h(
    "form.plan-form.card",
    { onsubmit, onkeydown },
    h("div", h("h2", "Check the plan"), h("p.muted", "No research has been paid for yet. Each subtopic gets a researcher of its own.")),
    h("label.option", h("span", "Title"), h("input.field", { name: "title", value: plan.title, required: true, maxlength: 300, dir: "auto" })),
    list,
    h("label.option", h("span", "Assumptions, one on a line"), box({ name: "assumptions" }, plan.assumptions.join("\n"))),
    problems,
    h(".row", more, send),
  );
  plan.subtopics.forEach(add);
  const proposed = JSON.stringify(planIn(form));
  return form;
}
