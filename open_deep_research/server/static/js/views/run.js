import { publishParts } from "../account/publish.js";
import { getQuota, withinPlan } from "../account/quota.js";
import { redraw, runAddress } from "../address.js";
import { follow, get, post, runPath } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { count } from "../format.js";
import { announce, attempt, badge, button, nameOf, notice } from "../parts.js";
import { Board } from "../run/board.js";
import { madeFiles } from "../run/files.js";
import { heading } from "../run/heading.js";
import { planForm } from "../run/plan.js";
import { Reader } from "../run/reader.js";
import { remarkForm } from "../run/remark.js";
import { exportMenu, followUp, resultParts } from "../run/result.js";
import { versionParts } from "../run/revision.js";
import { waysOn } from "../run/ways-on.js";

const isActive = (state) => state === "queued" || state === "running";
const replayLink = (run) => h("a.button", { href: `${runAddress(run.run_id)}/replay` }, icon("play"), "Replay");
const getConfig = async (signal) => withinPlan(...(await Promise.all([get("/config", signal), getQuota(signal)])));
const onlyItsAuthor = (run, deed) => `Only ${run.author ? `${run.author} or ` : ""}an owner can ${deed}.`;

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
  const form = planForm(run);
  if (!run.can_change) for (const control of form.elements) control.disabled = true;
  const waiting = !run.can_change && notice("plain", onlyItsAuthor(run, "approve this plan"));
  show(h(".view", heading(run, badge(run.state)), waiting, form));
}

async function showBoard(run, { show, query, signal }) {
  const active = isActive(run.state);
  const ways = !active && waysOn(run, await getConfig(signal));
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
  const whoStops = run.can_change ? "Another process runs this. Stop it there." : onlyItsAuthor(run, "stop this run");
  if (active) fill(board.controls, run.can_cancel ? stopButton(run, problems) : h("p.muted.small", whoStops));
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
  const config = await getConfig(signal);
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
  const publishing = publishParts(run, signal);
  const exports = exportMenu(runPath(run.run_id), run.result, config.formats, signal);
  const head = heading(run, resultBadge(run), replayLink(run), exports, publishing.control);
  const extras = { before: versionParts(run), after: run.kind !== "agent" && followUp(run, config), files: madeFiles(run) };
  const result = resultParts(run, reader, extras);
  show(h(".view.finished", head, publishing.status, waysOn(run, config), result, process, reader.element));
  reader.restore(query);
}

export async function runView(visit) {
  const run = await get(runPath(visit.id), visit.signal);
  const finished = run.result && ["answered", "partial", "unanswered"].includes(run.state);
  await (finished ? showResult : run.plan ? showPlan : showBoard)(run, visit);
}
