// One agent's card. However long it works, only a window of its steps is in the page.

import { fill, h, icon, isWeb, outsideLink, setText, sync } from "../dom.js";
import { capital, clip, compact, count, shortAddress } from "../format.js";

const TAIL = 5;
const WINDOW = 50;
const NUMBERED = ["researcher", "gap-filler", "verifier", "attempt", "row"];
const TOOLS = {
  web_search: ["search", "Search"],
  search_sources: ["search", "Search sources"],
  visit_page: ["page", "Open"],
  page_down: ["page", "Read on"],
  page_up: ["page", "Page back"],
  find_on_page_ctrl_f: ["search", "Find"],
  find_next: ["search", "Find next"],
  download_file: ["download", "Download"],
  inspect_file_as_text: ["page", "Read"],
  find_archived_url: ["clock", "Archive"],
  page_timeline: ["clock", "History of"],
  visualizer: ["page", "Look at"],
  final_answer: ["check", "Report"],
};
const DUTIES = {
  planner: "Plans the research, then looks for gaps and conflicts",
  manager: "Delegates, and computes in the sandbox",
  reviewer: "Weighs the attempts",
  writer: "Writes from the findings",
  audit: "Checks each claim against its passages",
};
const TABLE_DUTIES = { ...DUTIES, planner: "Chooses each column’s kind and unit" };

export const isWorker = (lane) => NUMBERED.includes(lane.role);

function laneName({ span }) {
  const name = (part) => {
    const [, role, number] = /^(.*?)(?:-(\d+))?$/.exec(part);
    return capital(NUMBERED.includes(role) || number > 1 ? `${role} ${number}` : role);
  };
  // Numbers start again under each parent, so any but the usual one is named too.
  const parts = span
    .split("/")
    .filter((part, index, all) => index === all.length - 1 || !/^(manager|planner|audit)-1$/.test(part) || index > 0);
  return parts.map(name).join(" › ") || "Run";
}

function stepBody(step) {
  if (step.type === "code_started") {
    const output = step.output && h("pre.output", { tabindex: 0, "aria-label": "Output" }, step.output);
    return [
      icon("code"),
      h(
        "div",
        step.thought && h("p", step.thought),
        h("pre", { tabindex: 0, "aria-label": "Code" }, step.code.trim()),
        output,
      ),
    ];
  }
  if (step.type !== "tool_called") return [icon(step.type === "failed" ? "alert" : "info"), h("p.muted", step.message)];
  const [sign, verb] = TOOLS[step.name] ?? ["code", step.name];
  const { query, url, ...others } = step.arguments;
  const subject = String(query ?? url ?? Object.values(others)[0] ?? "");
  const shown = isWeb(subject) ? outsideLink(subject, clip(shortAddress(subject), 120)) : clip(subject, 240);
  return [icon(sign), h("p", h("span.verb", verb), " ", shown)];
}

export class Lane {
  #lane;
  #drawn;
  #nodes = new Map();
  #size = TAIL;
  /** Where the window ends, or null while it follows the newest step. */
  #end = null;
  #name = h("h3");
  #task = h("p.task.clamp", { dir: "auto" });
  #note = h("span.muted.small");
  #sign = h("span.sign", { role: "img" });
  #steps = h("ol.steps");
  #error = h("p.problem");
  #earlier = h("button", { type: "button", onclick: () => this.#page(true) });
  #latest = h("button", { type: "button", onclick: () => this.#page(false) }, "Back to the latest");

  constructor(lane, open) {
    this.#lane = lane;
    this.element = h(
      "details.lane.card",
      { "data-span": lane.span, "data-role": lane.role, open, ontoggle: () => this.#drawSteps() },
      h("summary", this.#sign, this.#name, this.#note, this.#task),
      h(".pager", this.#earlier, this.#latest),
      this.#steps,
      this.#error,
    );
    setText(this.#name, laneName(lane));
  }

  draw(running, isTable) {
    const lane = this.#lane;
    const status = lane.done ? (lane.error ? "stopped" : "done") : running ? "working" : "stopped";
    if (this.#drawn === `${lane.version} ${status}`) return;
    this.#drawn = `${lane.version} ${status}`;
    this.element.dataset.status = this.#sign.ariaLabel = status;
    fill(this.#sign, status !== "working" && icon(status === "done" ? "check" : "pause"));
    setText(this.#task, (isTable ? TABLE_DUTIES : DUTIES)[lane.role] ?? lane.task);
    const notes = [
      lane.steps.length && count(lane.steps.length, "step"),
      lane.tokens && `${compact(lane.tokens)} tokens`,
    ].filter(Boolean);
    setText(this.#note, notes[0] ?? "");
    this.#note.title = notes.join(" · ");
    setText(this.#error, lane.error && !["Cancelled", "Paused"].includes(lane.error) ? capital(lane.error) : "");
    this.#drawSteps();
  }

  #page(back) {
    const end = this.#end ?? this.#lane.steps.length;
    this.#end = !back ? null : this.#size === TAIL ? end : Math.max(WINDOW, end - WINDOW);
    this.#size = back ? WINDOW : TAIL;
    this.#drawSteps();
    [this.#earlier, this.#latest][back && !this.#earlier.hidden ? 0 : +back].focus();
  }

  #drawSteps() {
    const { steps } = this.#lane;
    const end = this.#end ?? steps.length;
    const start = Math.max(0, end - this.#size);
    const nodes = new Map();
    for (const step of this.element.open ? steps.slice(start, end) : []) {
      const key = `${step.seq} ${step.version}`;
      nodes.set(
        key,
        this.#nodes.get(key) ??
          h("li.step", { "data-seq": step.seq }, stepBody(step), step.error && h("p.problem", step.error)),
      );
    }
    this.#nodes = nodes;
    sync(this.#steps, [...nodes.values()]);
    this.#earlier.hidden = !start;
    this.#latest.hidden = this.#end === null;
    setText(this.#earlier, count(start, "earlier step"));
  }
}
