import { remember, runAddress } from "../address.js";
import { get } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { count, duration, moment, money, percent } from "../format.js";
import { badge, button, empty, meter, notice, segments, stat, viewHead } from "../parts.js";

const PAGE = 100;
const UNSCORED = ["correct", "unjudged", "no_key"];
const FILTERS = {
  all: () => true,
  missed: (row) => !UNSCORED.includes(row.outcome),
  correct: (row) => row.outcome === "correct",
};

const setOf = (score, split) => (score?.benchmark === "custom" ? [] : [score?.benchmark, split]);
const scored = (score) => score?.total > 0 && score.accuracy != null;

function batchRow({ batch_id, name, split, modified, score, error }) {
  return h(
    "li.entry",
    h(
      ".what",
      h("a.title", { href: `#/batches/${encodeURIComponent(batch_id)}` }, name),
      h("span.muted.one-line", error ?? [...setOf(score, split), score.model].filter(Boolean).join(" · ")),
    ),
    h(
      ".state",
      error
        ? badge("unreadable")
        : scored(score) && [
            h("span", h("b", percent(score.accuracy)), ` ${score.correct} of ${score.total}`),
            meter(score.accuracy),
          ],
    ),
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
  show(
    h(
      ".view",
      viewHead("Batches", "Scored sets of questions, each leading to its runs."),
      batches.length ? h("ul.entries.card", batches.map(batchRow)) : h(".card", empty("grid", "No batches yet", about)),
    ),
  );
}

function taskRow(row) {
  const question = row.question || row.task_id;
  const pair = (name, value) => value && h("div", h("dt", name), h("dd.clamp", value));
  return h(
    "li.entry",
    h(
      ".what",
      row.run_id ? h("a.title.clamp", { href: runAddress(row.run_id) }, question) : h("span.title.clamp", question),
      h(
        "dl.compared",
        pair("Gave", row.answer),
        row.outcome !== "correct" && pair("Expected", [row.accepted ?? []].flat().join(" or ")),
        pair("Error", row.error),
        pair("Possible leak", row.leak_flags?.join("; ")),
      ),
    ),
    h(".state", badge(row.outcome)),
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

export async function batchView({ show, id, query, signal }) {
  const { name, split, score, error, rows } = await get(`/batches/${encodeURIComponent(id)}`, signal);
  const list = h("div");
  function draw(filter, most = PAGE) {
    const found = rows.filter(FILTERS[filter]);
    const more = button(
      ".more",
      () => {
        draw(filter, most + PAGE);
        list.querySelectorAll(".entry")[most].querySelector("a")?.focus();
      },
      "Show more",
    );
    fill(
      list,
      found.length
        ? h("ul.entries.card", found.slice(0, most).map(taskRow))
        : h("p.loading", "No question fits this filter."),
      found.length > most && more,
    );
  }
  const chosen = Object.hasOwn(FILTERS, query.get("show")) ? query.get("show") : "all";
  const label = (filter, text) => `${text} ${rows.filter(FILTERS[filter]).length}`;
  const filters = segments(
    "outcome",
    { all: label("all", "All"), missed: label("missed", "Missed"), correct: label("correct", "Correct") },
    chosen,
    (filter) => {
      remember({ show: filter !== "all" && filter });
      draw(filter);
    },
  );
  draw(chosen);
  show(
    h(
      ".view",
      viewHead(
        name,
        [count(rows.length, "question"), ...setOf(score, split), score?.model].filter(Boolean).join(" · "),
        filters,
      ),
      error && notice("bad", error),
      scored(score) &&
        h(
          "dl.stats.score.card",
          stat("Accuracy", percent(score.accuracy)),
          stat("95% interval", `${percent(score.low)} to ${percent(score.high)}`),
          stat("Correct", `${score.correct} of ${score.total}`),
          stat("Cost", money(score.cost_usd)),
        ),
      score?.warnings.map((text) => notice("warn", text)),
      list,
    ),
  );
}
