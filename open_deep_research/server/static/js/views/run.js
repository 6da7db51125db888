import { redraw, runAddress } from "../address.js";
import { follow, get, post, runPath } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { count } from "../format.js";
import { announce, attempt, badge, button, nameOf, notice } from "../parts.js";
import { Board } from "../run/board.js";
import { heading } from "../run/heading.js";
import { planForm } from "../run/plan.js";
import { Reader } from "../run/reader.js";
import { remarkForm } from "../run/remark.js";
import { exportMenu, resultParts } from "../run/result.js";
import { waysOn } from "../run/ways-on.js";

const isActive = (state) => state === "queued" || state === "running";
const replayLink = (run) => h("a.button", { href: `${runAddress(run.run_id)}/replay` }, icon("play"), "Replay");

/** Feeds the board until the stream ends, and says so in `connection` while it is broken. */
function feed(board, run, connection, signal, onState) {
  const onConnection = (up) => {
    fill(connection, !up && notice("warn", "The connection was lost. Reconnecting…"));
    if (!up) announce("Reconnecting");
  };
  return follow(run.run_id, { signal, onEvent: (event) => board.apply(event), onState, onConnection });
}

function stopButton(run, problems) {
  const stop = button(
    ".danger",
    () =>
      attempt(stop, problems, async () => {
        await post(`${runPath(run.run_id)}/cancel`);
        fill(stop, "Stopping…");
      }),
    icon("stop"),
    "Stop",
  );
  return stop;
}

function showPlan(run, { show }) {
  show(h(".view", heading(run, badge(run.state)), planForm(run)));
}

async function showBoard(run, { show, query, signal }) {
  const active = isActive(run.state);
  const ways = !active && waysOn(run, await get("/config", signal));
  const reader = new Reader(run.run_id, signal);
  const board = new Board(run, (...place) => reader.openSource(...place));
  const [status, problems, connection] = [h("span"), h("div"), h("div")];
  const onState = (state) => {
    board.running = board.ticking = state === "running";
    board.waiting =
      { queued: "In the queue. It starts when another run ends.", running: "Starting…" }[state] ??
      "Nothing was done yet.";
    board.schedule();
    fill(status, badge(state));
    announce(nameOf(state));
  };
  onState(run.state);
  if (active)
    fill(
      board.controls,
      run.can_cancel ? stopButton(run, problems) : h("p.muted.small", "Another process runs this. Stop it there."),
    );
  if (run.can_remark) fill(board.input, remarkForm(run));
  show(
    h(
      ".view.wide",
      heading(run, status, !active && replayLink(run)),
      ways,
      problems,
      connection,
      board.table.element,
      board.element,
      reader.element,
    ),
  );
  reader.restore(query);

  const clock = setInterval(() => board.schedule(), 1000);
  await feed(board, run, connection, signal, onState).finally(() => clearInterval(clock));
  if (active || board.running) redraw();
}

/** An answer with a warning is not shown as green. */
function resultBadge({ state, result: { warnings } }) {
  if (state !== "answered" || !warnings.length) return badge(state);
  return h("span.badge", { "data-tone": "warn" }, `Answered, with ${count(warnings.length, "warning")}`);
}

async function showResult(run, { show, query, signal }) {
  const config = await get("/config", signal);
  const reader = new Reader(run.run_id, signal);
  const process = h(
    "details.fold.process",
    h("summary", icon("right"), h("h2", "How it was researched"), h("span.muted", "Agents, searches, pages and code")),
  );
  // The events are only fetched for those who look.
  process.addEventListener(
    "toggle",
    () => {
      const board = new Board(run, (id) => reader.openSource(id));
      const connection = h("div");
      process.append(connection, board.element);
      feed(board, run, connection, signal).catch((error) => fill(connection, notice("bad", error.message)));
    },
    { once: true },
  );
  const head = heading(run, resultBadge(run), replayLink(run), exportMenu(run, config.formats, signal));
  show(h(".view.finished", head, waysOn(run, config), resultParts(run, config, reader), process, reader.element));
  reader.restore(query);
}

export async function runView(visit) {
  const run = await get(runPath(visit.id), visit.signal);
  const finished = run.result && ["answered", "partial", "unanswered"].includes(run.state);
  await (finished ? showResult : run.plan ? showPlan : showBoard)(run, visit);
}
