import { runAddress } from "../address.js";
import { h, icon } from "../dom.js";
import { count, duration, moment, money } from "../format.js";
import { badge } from "../parts.js";
import { deleteButton } from "../run/delete.js";

export const KINDS = { ask: "Answer", report: "Report", table: "Table", check: "Check", agent: "Agent", batch: "Batch" };

const iconLink = (href, name, sign) => h("a.button.quiet", { href, "aria-label": name, title: name }, icon(sign));
export const batchAddress = (batch) => `#/batches/${encodeURIComponent(batch.batch_id)}`;

function entry({ title, href, about, state, when, spent, actions }) {
  return h(
    "li.entry",
    h(".what", h("a.title.clamp", { href, dir: "auto" }, title), h("span.muted.one-line", about)),
    h(".state", badge(state)),
    h(".when", h("span", moment(when)), h("span", spent)),
    h(".actions", actions),
  );
}

export function runRow(run, onDeleted) {
  const href = runAddress(run.run_id);
  const playable = !["running", "queued", "unreadable"].includes(run.state);
  const { model_calls: calls, seconds, cost_usd: cost } = run.usage ?? {};
  const about = [run.author, run.follows && "Follow-up", run.kind !== "ask" && KINDS[run.kind]];
  const hasShortAnswer = !["table", "check"].includes(run.kind);
  return entry({
    title: run.question || run.run_id,
    href,
    about: [...about, hasShortAnswer && run.answer].filter(Boolean).join(" · "),
    state: run.state,
    when: run.started,
    spent: calls > 0 && [duration(seconds), cost !== null && money(cost)].filter(Boolean).join(" · "),
    actions: [playable && iconLink(`${href}/replay`, "Replay", "play"), deleteButton(run, onDeleted)],
  });
}

/** One row for a batch's runs. It leads to the list of those that pass the same `filters`. */
export function batchRow({ batch, started }, filters) {
  const states = Object.entries(batch.states).sort(([, a], [, b]) => b - a);
  const total = states.reduce((sum, [, runs]) => sum + runs, 0);
  return entry({
    title: batch.name,
    href: `#/history?${new URLSearchParams({ ...filters, batch: batch.batch_id })}`,
    about: states.map(([state, runs]) => `${runs.toLocaleString("en")} ${state}`).join(", "),
    state: batch.states.running ? "running" : "batch",
    when: started,
    spent: count(total, "run"),
    actions: iconLink(batchAddress(batch), "Scores", "grid"),
  });
}
