// What can be done about a run that did not end well: resume it, raise its limit, or ask it again.

import { redraw, runAddress } from "../address.js";
import { post, runPath } from "../api.js";
import { h, icon } from "../dom.js";
import { compact, count, duration, money } from "../format.js";
import { attempt, button, notice } from "../parts.js";
import { hasAccounts } from "../session.js";

const RESERVE =
  "Part of it is kept back for writing the answer, and the rest is shared among the agents. " +
  "A model is only called if its agent's share covers the whole call, so a run stops short of the limit.";
// `unit` is how many of the API's units make one of the field's.
const CAPS = {
  max_cost: { name: "budget", field: "New budget in dollars", format: money, used: (usage) => usage.cost_usd, why: RESERVE },
  max_tokens: {
    name: "token limit",
    field: "New limit in tokens",
    format: compact,
    used: (usage) => usage.input_tokens + usage.output_tokens,
    why: RESERVE,
    step: 1,
  },
  max_time: {
    name: "time limit",
    field: "New limit in minutes",
    format: duration,
    used: (usage) => usage.seconds,
    why: "Part of it is kept back for writing the answer, so the research stops early.",
    unit: 60,
  },
};
const SUGGESTED_RISE = 5;

/** Limits in words, such as "a budget of $0.02". */
export function limitsInWords(limits) {
  const words = Object.entries(CAPS).map(([key, { name, format }]) => limits[key] && `a ${name} of ${format(limits[key])}`);
  return new Intl.ListFormat("en").format(words.filter(Boolean));
}

const resume = (run, caps) => post(`${runPath(run.run_id)}/resume`, caps).then(redraw);

function action(kinds, problems, work, ...label) {
  const control = button(kinds, () => attempt(control, problems, work), label);
  return control;
}

const resumeButton = (run, problems, label) => action(".primary", problems, () => resume(run), icon("play"), label);

function againButton(run, problems) {
  const again = async () => (location.hash = runAddress((await post(`${runPath(run.run_id)}/again`)).run_id));
  return run.can_repeat && action("", problems, again, "Ask again");
}

function raiseForm(run, most, problems) {
  const key = run.limit_reached;
  const { field, unit = 1, step = "any" } = CAPS[key];
  const now = run.limits[key];
  const value = +(Math.min(now * SUGGESTED_RISE, most ?? Infinity) / unit).toPrecision(12);
  const input = h("input.field", { type: "number", required: true, value, step });
  const send = h("button.button.primary", icon("play"), "Go on");
  async function raise() {
    const cap = input.value * unit;
    if (cap <= now) throw new Error(`Choose more than the present ${CAPS[key].format(now)}.`);
    if (most && cap > most) throw new Error(`${hasAccounts() ? "You are allowed" : "This server allows"} at most ${CAPS[key].format(most)}.`);
    await resume(run, { [key]: cap });
  }
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(send, problems, raise);
  };
  return h("form.row.raise", { onsubmit }, h("label.option", h("span", field), input), send);
}

function limitNotice(run, config, problems) {
  const key = run.limit_reached;
  const [{ name, format, used, why }, most] = [CAPS[key], config.limits[key]];
  const text = `The ${name} of ${format(run.limits[key])} stopped this run after ${format(used(run.result.usage))}. ${why}`;
  if (most && most <= run.limits[key]) {
    if (hasAccounts()) return notice("warn", `${text} You are allowed no more for one run: ask an owner.`);
    const flag = `--${key.replace("_", "-")}`;
    return notice("warn", `${text} This server allows no more: to go on, start it with a higher ${flag}.`);
  }
  return notice("warn", `${text} With a higher one, it goes on from where it was first cut short.`, raiseForm(run, most, problems));
}

/** After a pilot, or when some rows were cut short. */
function rowsLeftNotice(run, problems) {
  const { estimate } = run.result.table;
  const text = estimate ? `The pilot left ${count(estimate.rows - estimate.rows_done, "row")} to do.` : "Some rows are unfinished.";
  return notice("live", `${text} Finished rows are not paid for again.`, resumeButton(run, problems, "Do the rest"));
}

function stoppedNotice(run, problems) {
  const stopped = `This run was stopped before it finished.${run.can_resume ? " Nothing is lost: it goes on from where it was." : ""}`;
  const actions = h(".row", run.can_resume && resumeButton(run, problems, "Resume"), againButton(run, problems));
  return notice(run.state === "failed" || run.error ? "bad" : "warn", run.error || stopped, actions);
}

function wayOn(run, config, problems) {
  if (run.limit_reached && run.can_change && (run.can_resume || run.can_repeat)) return limitNotice(run, config, problems);
  if (run.state === "interrupted" || run.state === "failed") return stoppedNotice(run, problems);
  if (run.can_resume) return rowsLeftNotice(run, problems);
  const isLacking = run.state !== "answered" && run.can_repeat;
  const text = run.state === "partial" ? "This result is incomplete." : "This run found no answer.";
  return isLacking && notice("plain", `${text} Asking again starts a new run, with the same files and options.`, againButton(run, problems));
}

export function waysOn(run, config) {
  const problems = h("div");
  const offer = wayOn(run, config, problems);
  return offer && h(".ways-on", offer, problems);
}
