// Plays a run's recorded events back. Nothing is run again, and no model is called.

import { runAddress } from "../address.js";
import { follow, get, runPath } from "../api.js";
import { fill, h, icon, setText } from "../dom.js";
import { button, segments } from "../parts.js";
import { Board } from "../run/board.js";
import { heading } from "../run/heading.js";
import { Reader } from "../run/reader.js";

const TICK_MS = 50;
// Long waits are cut short, and bursts spread out enough to follow.
const pause = (event, before) => Math.min(1.5, Math.max(0.08, event.time - (before ?? event).time));

async function recorded(id, signal) {
  const events = [];
  await follow(id, { signal, onEvent: (event) => events.push(event) });
  return events;
}

export async function replayView({ show, id, signal }) {
  const run = await get(runPath(id), signal);
  if (run.state === "running" || run.state === "queued") return location.replace(runAddress(id));
  const events = await recorded(id, signal);
  const reader = new Reader(id, signal);
  const board = new Board(run, (...place) => reader.openSource(...place));
  let [position, speed, owed, playing] = [0, 1, 0, false];

  const toggle = button(".primary", () => play(!playing));
  const slider = h("input", {
    type: "range",
    min: 0,
    max: events.length,
    "aria-label": "Position",
    oninput: () => seek(Number(slider.value)),
  });
  const place = h("span.muted.small");

  function seek(target) {
    if (target < position) {
      board.reset();
      position = 0;
    }
    while (position < target) board.apply(events[position++]);
    board.running = position < events.length;
    slider.value = position;
    setText(place, `${position} of ${events.length} events`);
    if (position === events.length) play(false);
  }

  function play(on) {
    playing = on;
    owed = 0;
    fill(toggle, icon(on ? "pause" : "play"), on ? "Pause" : "Play");
    if (on && position === events.length) seek(0);
  }

  function tick() {
    if (!playing) return;
    owed += (speed * TICK_MS) / 1000;
    let target = position;
    while (target < events.length && owed >= pause(events[target], events[target - 1])) {
      owed -= pause(events[target], events[target - 1]);
      target += 1;
    }
    seek(target);
  }

  const speeds = segments("speed", { 1: "1×", 4: "4×", 16: "16×" }, "1", (value) => (speed = Number(value)));
  const back = h("a.button", { href: runAddress(id) }, icon("back"), run.result ? "Result" : "Run");
  show(
    h(
      ".view.wide",
      heading(run, h("span.badge", { "data-tone": "plain" }, "Replay"), back),
      h(".player.card", toggle, slider, place, speeds),
      board.table.element,
      board.element,
      reader.element,
    ),
  );
  seek(0);
  play(true);
  const timer = setInterval(tick, TICK_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
}
