// A run in three columns. Events change the state at once; the page follows at most once a frame.

import { fill, h, icon, setText, sync } from "../dom.js";
import { compact, count, duration, money } from "../format.js";
import { meter, notice, setMeter, stat } from "../parts.js";
import { isWorker, Lane } from "./lane.js";
import { Sources } from "./sources.js";
import { RunState } from "./state.js";
import { LiveTable } from "./table.js";

const OPEN_LANES = 14;
const GROUPS = ["lead", "research", "gaps", "finish"];

function groupOf({ span, role }) {
  if (span.includes("gap-filler")) return "gaps";
  if (/^(reviewer|writer|audit)|^planner[^/]*\/manager/.test(span)) return "finish";
  return isWorker({ role }) ? "research" : "lead";
}

function plan({ title, subtopics, assumptions }) {
  return h(
    "section.plan.card",
    h("h3", { dir: "auto" }, title),
    h(
      "ol",
      subtopics.map((subtopic) => h("li", { title: subtopic.question }, subtopic.title)),
    ),
    assumptions.length > 0 && h("p.muted.small", `Assumes: ${assumptions.join("; ")}`),
  );
}

function remark(text, isRead) {
  return h("li", h("p", { dir: "auto" }, text), h("p.small", `Your remark · ${isRead ? "read" : "not read yet"}`));
}

export class Board {
  /** Whether agents that have not ended are at work, and whether the clock runs between events. */
  running = false;
  ticking = false;
  /** What to say while nothing has happened. */
  waiting = "Starting…";
  /** For the buttons under the figures. */
  controls = h(".controls");
  /** For the box in which the user writes to the run. */
  input = h("div");
  element = h(".board");
  #run;
  #openSource;
  #frame = 0;
  #lanes;
  #sources;
  #parts;
  #drawn;

  /** `openSource(id, citation, claim)` shows a stored source, at a citation if one is given. */
  constructor(run, openSource) {
    this.table = new LiveTable((citation, claim) => openSource(citation.source_id, citation, claim));
    this.#run = run;
    this.#openSource = openSource;
    this.reset();
  }

  reset() {
    this.state = new RunState(this.#run.kind);
    this.#lanes = new Map();
    this.#sources = new Sources(this.#openSource);
    this.#drawn = {};
    const titles = { research: "Research", gaps: "Filling the gaps", finish: "Writing and checking" };
    const groups = GROUPS.map((name) =>
      h(`section.group.${name}`, titles[name] && h("h2.label", titles[name]), h(".lanes")),
    );
    const parts = (this.#parts = {
      groups,
      phases: h("ol.phases", { "aria-label": "Phases" }),
      plan: h("div"),
      idle: h("p.idle"),
      warnings: h("div"),
      remarks: h("ul.remarks"),
      said: h("ul.said", { "aria-label": "Your remarks" }),
      headline: h("p.headline"),
      detail: h("p.muted.small"),
      meter: meter(),
      stats: h("dl.stats"),
      limits: h(".limits"),
    });
    fill(
      this.element,
      this.#sources.element,
      h(".work", parts.phases, this.input, parts.said, parts.warnings, parts.remarks, parts.idle, parts.plan, groups),
      h(
        "section.progress",
        h("h2.label", "Progress"),
        h(".card", h("div", parts.headline, parts.detail), parts.meter, parts.stats, parts.limits, this.controls),
      ),
    );
    this.schedule();
  }

  apply(event) {
    this.state.apply(event);
    this.schedule();
  }

  schedule() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#draw();
    });
  }

  /** Calls `draw` only if `key` differs from last time's. */
  #when(part, key, draw) {
    if (this.#drawn[part] !== key) fill(this.#parts[part], draw());
    this.#drawn[part] = key;
  }

  #draw() {
    const { state } = this;
    this.#sources.draw(state.sources);
    this.table.draw(state.table);
    this.#when("plan", state.brief, () => state.brief && plan(state.brief));
    this.#when("warnings", state.warnings.size, () =>
      [...state.warnings].slice(-5).map((text) => notice("warn", text)),
    );
    this.#when("remarks", state.remarks.size, () =>
      [...state.remarks].slice(-3).map((text) => h("li", icon("info"), text)),
    );
    this.#when("said", `${state.said.length} ${state.saidRead}`, () =>
      state.said.map((text, index) => remark(text, index < state.saidRead)),
    );
    setText(this.#parts.idle, state.lanes.size ? "" : this.waiting);
    this.#drawPhases();
    this.#drawLanes();
    this.#drawProgress();
    this.element.dataset.events = state.events;
  }

  #drawPhases() {
    const { phases, phase, ended } = this.state;
    const reached = phases.indexOf(phase);
    this.#when("phases", `${phases} ${phase} ${ended} ${this.running}`, () =>
      phases.map((name, index) => {
        const status =
          index > reached ? "ahead" : index < reached || ended ? "done" : this.running ? "working" : "stopped";
        const sign = h("span.sign", status === "done" ? icon("check") : status === "stopped" && icon("pause"));
        return h(
          "li",
          { "data-status": status, "aria-current": index === reached && !ended && "step" },
          sign,
          h("span", name),
        );
      }),
    );
  }

  #drawLanes() {
    const grouped = Object.fromEntries(GROUPS.map((name) => [name, []]));
    for (const lane of this.state.lanes.values()) {
      if (!this.#lanes.has(lane)) this.#lanes.set(lane, new Lane(lane, !lane.done || this.#lanes.size < OPEN_LANES));
      const card = this.#lanes.get(lane);
      card.draw(this.running && !this.state.ended, this.#run.kind === "table");
      grouped[groupOf(lane)].push(card.element);
    }
    GROUPS.forEach((name, index) => {
      this.#parts.groups[index].hidden = !grouped[name].length;
      sync(this.#parts.groups[index].lastChild, grouped[name]);
    });
  }

  #drawIndexing({ collection, stage, done, total, percent, pictures }) {
    const read = stage === "ocr" ? `, ${count(pictures, "picture")} read` : "";
    setText(this.#parts.headline, stage === "ocr" ? "Reading scanned pages" : "Indexing the documents");
    setText(this.#parts.detail, `${collection}: ${done} of ${count(total, "file")}${read}`);
    setMeter(this.#parts.meter, percent / 100);
  }

  #drawRows({ names, rows }) {
    setText(this.#parts.detail, `${rows.size} of ${count(names.length, "row")} done`);
    setMeter(this.#parts.meter, rows.size / (names.length || 1));
  }

  #drawProgress() {
    const { phases, phase, ended, usage, lanes, lastTime, searches, resumedAt } = this.state;
    const workers = [...lanes.values()].filter(isWorker);
    const done = workers.filter((lane) => lane.done && !lane.error).length;
    const reached = phases.indexOf(phase);
    const within = workers.length && done < workers.length ? done / workers.length : 0.5;
    const step = `${phase}, phase ${reached + 1}`;
    setText(this.#parts.headline, ended ? "Finished" : phase ? step : "Not started");
    setText(this.#parts.detail, workers.length ? `${done} of ${count(workers.length, "agent")} done` : "");
    setMeter(this.#parts.meter, ended ? 1 : Math.max(0, reached + within) / phases.length);
    if (this.state.table && !ended) this.#drawRows(this.state.table);
    if (this.state.indexing) this.#drawIndexing(this.state.indexing);

    const seconds = this.state.seconds + (this.ticking && lastTime ? Math.max(0, Date.now() / 1000 - lastTime) : 0);
    const figures = {
      Time: duration(seconds),
      Cost: money(usage.cost),
      Tokens: compact(usage.tokens),
      Searches: searches,
    };
    this.#when("stats", JSON.stringify(figures), () =>
      Object.entries(figures).map(([name, value]) => stat(name, value)),
    );
    const { max_cost, max_tokens, max_time } = this.#run.limits;
    const limits = [
      ["Budget", usage.cost, max_cost, money],
      ["Token limit", usage.tokens, max_tokens, compact],
      ["Time limit", Math.round(seconds - resumedAt), max_time, duration],
    ].filter(([, , cap]) => cap);
    this.#when("limits", JSON.stringify(limits), () =>
      limits.map(([name, used, cap, format]) =>
        h("div", h("p", h("span", name), `${format(used)} of ${format(cap)}`), meter(used / cap)),
      ),
    );
  }
}
