// Pieces that the views of batches share.

import { h } from "../dom.js";
import { percent } from "../format.js";
import { badge, meter } from "../parts.js";

export const scored = (score) => score?.total > 0;
export const levelName = (level) => (level === "unknown" ? "No level" : `Level ${level}`);
export const pair = (name, value) => value && h("div", h("dt", name), h("dd.clamp", value));

export const accuracy = (score) =>
  h(
    ".accuracy",
    h("span", h("b", percent(score.accuracy)), ` ${score.correct} of ${score.total}`),
    meter(score.accuracy),
  );

/** The outcome of a question, or why it has none yet. */
export function outcomeOf(row, batchState) {
  if (row.state === "done") return badge(row.outcome);
  return badge(row.state === "waiting" && batchState !== "running" ? "not_done" : row.state);
}

/** A table with a heading at the start of each row. */
export function scoreTable(caption, columns, rows) {
  const cells = ([heading, ...values]) => [h("th", { scope: "row" }, heading), values.map((value) => h("td", value))];
  const head = h("tr", h("td"), ...columns.map((name) => h("th", { scope: "col" }, name)));
  const body = rows.map((row) => h("tr", cells(row)));
  return h(".card.levels", h("table", h("caption.unseen", caption), h("thead", head), h("tbody", body)));
}
