// The box for a remark to a running run.

import { post, runPath } from "../api.js";
import { h, icon } from "../dom.js";
import { announce, attempt, questionBox } from "../parts.js";

export function remarkForm(run) {
  const text = questionBox("Remark", "Add a remark for the agents…");
  const send = h("button.button.primary", { "aria-label": "Send the remark" }, icon("arrow"));
  const problems = h("div");
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(send, problems, async () => {
      await post(`${runPath(run.run_id)}/remarks`, { text: text.value });
      text.value = "";
      announce("The remark was sent");
    });
  };
  return h(".remark-form", h("form.follow-up.card", { onsubmit }, text, send), problems);
}
