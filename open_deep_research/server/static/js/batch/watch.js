import { get } from "../api.js";
import { fill } from "../dom.js";
import { notice } from "../parts.js";

const PAUSE_MS = 2000;
// A large batch is asked for less often, so that the server spends at most a tenth of its time on this page.
const PAUSES_PER_REQUEST = 10;

/** Calls `draw` whenever the answer to `path` differs from the last, until `signal` aborts. */
export async function watch(path, known, { signal, draw, problems }) {
  let [last, pause] = [JSON.stringify(known), PAUSE_MS];
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (signal.aborted) return;
    if (document.hidden) continue;
    const asked = performance.now();
    const now = await get(path, signal).catch((error) => {
      if (!problems.firstChild) fill(problems, notice("warn", `This may be out of date. ${error.message}`));
    });
    pause = Math.max(PAUSE_MS, (performance.now() - asked) * PAUSES_PER_REQUEST);
    if (!now) continue;
    fill(problems);
    const text = JSON.stringify(now);
    if (text !== last) draw(now);
    last = text;
  }
}
