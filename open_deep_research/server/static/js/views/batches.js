import { runAddress } from "../address.js";
import { get } from "../api.js";
import { liveList, questionList } from "../batch/lists.js";
import { accuracy, levelName, outcomeOf, pair, scored, scoreTable } from "../batch/parts.js";
import { batchPath, comparisonAddress } from "../batch/paths.js";
import { watch } from "../batch/watch.js";
import { fill, h, icon, setText } from "../dom.js";
import { count, duration, moment, money, percent } from "../format.js";
import { badge, empty, meter, notice, stat, viewHead } from "../parts.js";

const UNSCORED = ["correct", "unjudged", "no_key"];
const FILTERS = {
  all: ["All", () => true],
  missed: ["Missed", (row) => row.state === "done" && !UNSCORED.includes(row.outcome)],
  correct: ["Correct", (row) => row.outcome === "correct"],
  left: ["Not done", (row) => row.state !== "done"],
};

const setOf = (score, split) => (score?.benchmark === "custom" ? [] : [score?.benchmark, split]);
const origin = ({ score, split }) => [...setOf(score, split), score?.model].filter(Boolean);
const progressText = ({ done, tasks }) =>
  tasks ? `${done.toLocaleString("en")} of ${count(tasks, "question")} done` : "Starting";
const interval = (score) => `${percent(score.low)} to ${percent(score.high)}`;

function batchRow(batch) {
  const { batch_id, name, state, modified, so_far, error } = batch;
  const isUnfinished = state !== "finished" && !error;
  const about = isUnfinished ? [progressText(batch), ...origin(batch)] : origin(batch);
  return h(
    "li.entry.batch",
    h(
      ".what",
      h(".row", h("a.title", { href: `#${batchPath(batch_id)}` }, name), isUnfinished && badge(state)),
      h("span.muted.one-line", error ?? about.join(" · ")),
    ),
    h(".state", error ? badge("unreadable") : scored(so_far) && accuracy(so_far)),
    h(".when", moment(modified)),
    icon("right"),
  );
}

export async function batchesView({ show, signal }) {
  const batches = await get("/batches", signal);
  const about = [
    "Run ",
    h("code", "odr batch FILE"),
    " or ",
    h("code", "odr gaia"),
    " with this server's output folder, and the scores appear here.",
  ];
  const [list, problems] = [h("ul.entries.card"), h("div")];
  const nothing = h(".card", empty("grid", "No batches yet", about));
  const showBatches = liveList(list, batchRow);
  function draw(latest) {
    showBatches(latest);
    [list.hidden, nothing.hidden] = [!latest.length, latest.length > 0];
  }
  draw(batches);
  show(h(".view", viewHead("Batches", "Scored sets of questions, each leading to its runs."), problems, list, nothing));
  watch("/batches", batches, { signal, draw, problems });
}

function taskRow(row) {
  const question = row.question || row.task_id;
  return h(
    "li.entry",
    h(
      ".what",
      row.run_id ? h("a.title.clamp", { href: runAddress(row.run_id) }, question) : h("span.title.clamp", question),
      h(
        "dl.compared",
        pair("Gave", row.answer),
        row.outcome !== "correct" && pair("Expected", row.accepted.join(" or ")),
        pair("Error", row.error),
        pair("Possible leak", row.leak_flags.join("; ")),
      ),
    ),
    h(".state", outcomeOf(row, row.batchState)),
    h(
      ".when",
      h("span.one-line", row.task_id, row.level && ` · level ${row.level}`),
      h(
        "span",
        [row.seconds && duration(row.seconds), row.cost_usd != null && money(row.cost_usd)].filter(Boolean).join(" · "),
      ),
    ),
    row.run_id && icon("right"),
  );
}

function stoppedNotice({ done, tasks, score }) {
  const overall = scored(score) ? ` Counting those as wrong, its accuracy is ${percent(score.accuracy)}.` : "";
  const text = `This batch stopped with ${count(tasks - done, "question")} left.${overall}`;
  return notice("warn", `${text} Run the same command again to finish it.`);
}

function summary(batch) {
  const { state, done, tasks, so_far, error } = batch;
  if (error) return notice("bad", error);
  const levels = Object.entries(so_far?.levels ?? {});
  return [
    state !== "finished" &&
      h(".batch-progress", badge(state), h("span", progressText(batch)), meter(tasks && done / tasks)),
    state === "stopped" && stoppedNotice(batch),
    scored(so_far) &&
      h(
        "dl.stats.score.card",
        stat(done < tasks ? "Accuracy so far" : "Accuracy", percent(so_far.accuracy)),
        stat("95% interval", interval(so_far)),
        stat("Correct", `${so_far.correct} of ${so_far.total}`),
        stat("Cost", money(so_far.cost_usd)),
      ),
    levels.length > 0 &&
      scoreTable(
        "By level",
        ["Accuracy", "95% interval"],
        levels.map(([level, score]) => [levelName(level), accuracy(score), interval(score)]),
      ),
    so_far?.warnings.map((text) => notice("warn", text)),
  ];
}

function compareMenu(id, batches) {
  const others = batches.filter((other) => other.batch_id !== id && other.score);
  const link = ({ batch_id, name, split }) =>
    h("li", h("a", { href: comparisonAddress(id, batch_id) }, h("span.one-line", name), h("span.muted", split)));
  return (
    others.length > 0 &&
    h("details.menu.compare", h("summary.button", "Compare with", icon("down")), h("ul.card", others.map(link)))
  );
}

export async function batchView({ show, id, query, signal }) {
  const [batch, batches] = await Promise.all([get(batchPath(id), signal), get("/batches", signal)]);
  const [about, scores, problems] = [h("span"), h("div"), h("div")];
  const questions = questionList(FILTERS, query, taskRow);
  function draw(latest) {
    setText(about, [count(latest.tasks, "question"), ...origin(latest)].join(" · "));
    fill(scores, summary(latest));
    const running = latest.rows.filter((row) => row.state === "running");
    const rows = [...running, ...latest.rows.filter((row) => row.state !== "running")];
    questions.update(rows.map((row) => (row.state === "waiting" ? { ...row, batchState: latest.state } : row)));
  }
  draw(batch);
  const head = viewHead(batch.name, about, batch.score && compareMenu(id, batches));
  show(h(".view", head, problems, scores, questions.element));
  watch(batchPath(id), batch, { signal, draw, problems });
}
