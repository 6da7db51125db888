// What a run's events add up to. It knows nothing of the page, so the live view and replay share it.

const PHASES = ["Plan", "Research", "Fill gaps", "Analyse", "Review", "Write", "Audit"];
const CERTAIN = {
  report: ["Plan", "Research", "Write", "Audit"],
  ask: ["Research", "Write"],
  agent: ["Research"],
  table: ["Plan", "Research"],
};
const OUTER_PHASE = { finder: "Plan", planner: "Plan", reviewer: "Review", writer: "Write", audit: "Audit" };
const PLANNER_PHASE = { researcher: "Research", "gap-filler": "Fill gaps", manager: "Analyse" };

export class RunState {
  seq = 0;
  events = 0;
  brief = null;
  /** The last `indexing` event, while documents are being indexed. */
  indexing = null;
  /** A table's `shape`, its rows' `names`, and the `rows` that have ended, by index. */
  table = null;
  phase = null;
  ended = false;
  lanes = new Map();
  sources = new Map();
  warnings = new Set();
  /** What the run itself, and no agent, had to say. */
  remarks = new Set();
  /** The user's remarks, and how many of them an agent has read. */
  said = [];
  saidRead = 0;
  usage = { calls: 0, tokens: 0, cost: 0 };
  searches = 0;
  /** Seconds of work up to the last event, without the pauses before a resume. */
  seconds = 0;
  /** `seconds` at the last resume, when the time limit started anew. */
  resumedAt = 0;
  lastTime = null;
  #seen;

  constructor(kind) {
    this.#seen = new Set(CERTAIN[kind]);
  }

  get phases() {
    return PHASES.filter((phase) => this.#seen.has(phase));
  }

  apply(event) {
    this.seq = event.seq;
    this.events += 1;
    if (event.type === "run_resumed") this.resumedAt = this.seconds;
    else this.seconds += Math.max(0, event.time - (this.lastTime ?? event.time));
    this.lastTime = event.time;

    this.indexing = event.type === "indexing" && event.done < event.total ? event : null;

    switch (event.type) {
      case "run_resumed":
        this.ended = false;
        // Those that were cut off go on, with no event of their own until their model replies.
        for (const lane of this.lanes.values()) if (lane.error) this.#lane(lane);
        return;
      case "run_ended":
        this.ended = event.status !== "failed";
        // An older log does not say again that an agent has ended, after a resume that went through its work.
        for (const lane of this.lanes.values()) if (lane.hasFinished && !lane.done) this.#lane(lane).done = true;
        return;
      case "remarked":
        this.said.push(event.text);
        return;
      case "remarks_read":
        this.saidRead = Math.max(this.saidRead, event.count);
        this.#step({ ...event, message: "Read your remark" });
        return;
      case "brief":
        this.brief = event;
        return;
      case "table_started":
        this.table = { shape: event.table, names: event.rows, rows: this.table?.rows ?? new Map() };
        return;
      case "row_ended":
        this.table?.rows.set(event.index, event);
        return;
      case "span_started":
        Object.assign(this.#lane(event), { role: event.role, task: event.task.split("\n\n")[0] });
        return this.#enter(event);
      case "span_ended":
        Object.assign(this.#lane(event), { done: true, error: event.error, hasFinished: !event.error });
        return;
      case "model_called":
        return this.#spend(event);
      case "source_stored":
        // A page that is both quoted from the library and visited is one source.
        this.sources.set(event.url, event);
        return;
      case "tool_called":
      case "code_started":
        if (event.name === "web_search") this.searches += 1;
        return this.#lane(event).pending.set(event.call ?? "code", this.#step(event));
      case "tool_ended":
      case "code_output":
      case "code_ended":
        return this.#finish(event);
      case "failed":
        // A tool's own failure is told by the end of its call.
        if (event.kind === "model") this.#step(event);
        return;
      case "notice":
        if (event.level === "warning") this.warnings.add(event.message);
        else if (event.span) this.#step(event);
        else this.remarks.add(event.message);
    }
  }

  /** The event's lane, marked as changed. Anything that happens in a lane shows that it goes on. */
  #lane({ span }) {
    if (!this.lanes.has(span)) {
      const role = span.split("/").pop().replace(/-\d+$/, "");
      this.lanes.set(span, { span, role, task: "", steps: [], pending: new Map(), tokens: 0, version: 0 });
    }
    const lane = this.lanes.get(span);
    return Object.assign(lane, { version: lane.version + 1, done: false, error: null });
  }

  #step(event) {
    const step = { ...event, version: 0 };
    this.#lane(event).steps.push(step);
    return step;
  }

  #finish(event) {
    const step = this.#lane(event).pending.get(event.call ?? "code");
    if (!step) return;
    if (event.type === "code_output") step.output = [event.output, event.value].filter(Boolean).join("\n").trim();
    Object.assign(step, { error: event.error, version: step.version + 1 });
  }

  #spend(event) {
    const { model_calls, input_tokens, output_tokens, cost_usd } = event.usage;
    this.usage.calls += model_calls;
    this.usage.tokens += input_tokens + output_tokens;
    this.usage.cost = this.usage.cost === null || cost_usd === null ? null : this.usage.cost + cost_usd;
    if (event.span) this.#lane(event).tokens += input_tokens + output_tokens;
  }

  #enter({ span, role }) {
    const outer = !span.includes("/");
    const phase = outer ? (OUTER_PHASE[role] ?? "Research") : span.startsWith("planner") && PLANNER_PHASE[role];
    if (PHASES.indexOf(phase) <= PHASES.indexOf(this.phase)) return;
    this.phase = phase;
    this.#seen.add(phase);
  }
}
