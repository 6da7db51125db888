import { runAddress } from "../address.js";
import { get } from "../api.js";
import { questionList } from "../batch/lists.js";
import { accuracy, levelName, outcomeOf, pair, scored, scoreTable } from "../batch/parts.js";
import { batchPath, comparisonAddress } from "../batch/paths.js";
import { watch } from "../batch/watch.js";
import { fill, h } from "../dom.js";
import { count, money } from "../format.js";
import { badge, notice, viewHead } from "../parts.js";

const SIGNIFICANT = 0.05;
const SIDES = ["first", "second"];

function namesOf({ first, second }) {
  const name = (batch) => (first.name === second.name ? `${batch.split}/${batch.name}` : batch.name);
  return { first: name(first), second: name(second) };
}

const filtersFor = (names) => ({
  differ: ["Differ", (row) => SIDES.includes(row.right)],
  first: [`Only ${names.first}`, (row) => row.right === "first"],
  second: [`Only ${names.second}`, (row) => row.right === "second"],
  both: ["Both right", (row) => row.right === "both"],
  neither: ["Both wrong", (row) => row.right === "neither"],
  apart: ["Not compared", (row) => !row.right],
});

function reading({ only_first, only_second, p_value }, names) {
  if (!only_first && !only_second) return "They got the same questions right.";
  const split = `Only ${names.first} got ${only_first} right, and only ${names.second} got ${only_second}.`;
  const better = only_first > only_second ? names.first : names.second;
  const verdict = p_value < SIGNIFICANT ? `On these, ${better} is better` : "The difference could be chance";
  return `${split} ${verdict} (p ${p_value < 0.001 ? "< 0.001" : `= ${p_value.toPrecision(2)}`}).`;
}

function change({ first, second }) {
  const points = Math.round((second.accuracy - first.accuracy) * 100);
  const tone = points ? (points > 0 ? "good" : "bad") : "plain";
  return h("span.change", { "data-tone": tone }, `${["−", "", "+"][Math.sign(points) + 1]}${Math.abs(points)}`);
}

function summary(comparison, names) {
  const { overall, levels } = comparison;
  if (!scored(overall.first)) {
    return notice("warn", "These batches have finished no question in common that has a true answer.");
  }
  const heading = (side) => {
    const { batch_id, state, score } = comparison[side];
    const link = h("a", { href: `#${batchPath(batch_id)}` }, names[side]);
    return [h(".row", link, state !== "finished" && badge(state)), h("span.muted", score.model)];
  };
  const line = (name, part) => [name, accuracy(part.first), accuracy(part.second), change(part)];
  const lines = [line("All", overall), ...Object.entries(levels).map(([level, part]) => line(levelName(level), part))];
  return [
    notice("plain", `Both have finished ${count(overall.first.total, "question")}. ${reading(overall, names)}`),
    scoreTable("Accuracy by level", [...SIDES.map(heading), "Points"], lines),
  ];
}

function attempt(row, name, batchState, question) {
  if (!row) return h(".attempt", h("span.muted.one-line", name), h("span.muted", "Not in this batch"));
  const answer = row.answer || row.error || (row.run_id && "Open the run");
  return h(
    ".attempt",
    h("span.muted.one-line", name, row.cost_usd != null && ` · ${money(row.cost_usd)}`),
    row.question && row.question !== question && h("span.clamp", `Was asked: ${row.question}`),
    row.run_id ? h("a.clamp", { href: runAddress(row.run_id) }, answer) : answer && h("span.clamp", answer),
    outcomeOf(row, batchState),
  );
}

function comparedRow(row, names) {
  const { question, accepted, level } = row.first?.state === "done" ? row.first : (row.second ?? row.first);
  return h(
    "li.entry.versus",
    h(
      ".what",
      h("span.title.clamp", question || row.task_id),
      h("dl.compared", pair("Expected", accepted.join(" or ")), pair("Level", level), pair("Id", row.task_id)),
    ),
    SIDES.map((side) => attempt(row[side], names[side], row.states[side], question)),
  );
}

export async function comparisonView({ show, id, query, signal }) {
  const other = query.get("with") || id;
  const path = `${batchPath(id)}/compare/${encodeURIComponent(other)}`;
  const comparison = await get(path, signal);
  const names = namesOf(comparison);
  const [scores, problems] = [h("div"), h("div")];
  const questions = questionList(filtersFor(names), query, (row) => comparedRow(row, names));
  function draw(latest) {
    const states = { first: latest.first.state, second: latest.second.state };
    fill(scores, summary(latest, names));
    questions.update(latest.rows.map((row) => ({ ...row, states })));
  }
  draw(comparison);
  const swap = h("a.button", { href: comparisonAddress(other, id) }, "Swap sides");
  const title = `${names.first} and ${names.second}`;
  const head = viewHead(title, "Compared on the questions that both have finished.", swap);
  show(h(".view", head, problems, scores, questions.element));
  watch(path, comparison, { signal, draw, problems });
}
