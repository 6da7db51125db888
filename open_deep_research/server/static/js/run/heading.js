import { h } from "../dom.js";
import { capital, clip, compact, duration, moment, money } from "../format.js";
import { facts, setTitle } from "../parts.js";
import { deleteButton } from "./delete.js";
import { threadLinks } from "./thread.js";

const LONG = 220;

/** `status` is the badge that leads the facts. */
export function heading(run, status, ...actions) {
  const title = run.result?.report?.title || run.question;
  const { usage, revision } = run.result ?? {};
  setTitle(clip(title, 60));
  return h(
    "header.run-head",
    h(
      "div",
      h("h1", { dir: "auto", class: title.length > 90 && "long" }, clip(title, LONG)),
      title !== run.question && run.question.length <= LONG && h("p.asked", { dir: "auto" }, run.question),
      run.question.length > LONG &&
        h("details.asked", h("summary", "The whole question"), h("p", { dir: "auto" }, run.question)),
      facts(
        status,
        run.kind === "check"
          ? "Check"
          : capital([run.effort, ["report", "table"].includes(run.kind) ? run.kind : "answer"].filter(Boolean).join(" ")),
        run.model,
        run.author && ["Asked by ", h("bdi", run.author)],
        moment(run.started),
        usage &&
          [
            duration(usage.seconds),
            `${compact(usage.input_tokens + usage.output_tokens)} tokens`,
            usage.cost_usd !== null && money(usage.cost_usd),
          ]
            .filter(Boolean)
            .join(" · "),
        run.files.length > 0 && `With ${run.files.join(", ")}`,
        revision && `Version ${revision.version}`,
      ),
      threadLinks(run),
    ),
    h(".row", actions, deleteButton(run, () => location.replace("#/history"))),
  );
}
