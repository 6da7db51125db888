import { runAddress } from "../address.js";
import { get } from "../api.js";
import { h, icon } from "../dom.js";
import { count, duration, moment, money } from "../format.js";
import { attempt, badge, button, empty, viewHead } from "../parts.js";

function row(run) {
  const address = runAddress(run.run_id);
  const playable = !["running", "queued", "unreadable"].includes(run.state);
  const spent = run.usage?.model_calls > 0 && [
    duration(run.usage.seconds),
    run.usage.cost_usd !== null && money(run.usage.cost_usd),
  ];
  return h(
    "li.entry",
    h(
      ".what",
      h("a.title.clamp", { href: address, dir: "auto" }, run.question || run.run_id),
      h("span.muted.one-line", { report: "Report", check: "Check", table: "Table" }[run.kind] ?? run.answer),
    ),
    h(".state", badge(run.state)),
    h(".when", h("span", moment(run.started)), h("span", spent && spent.filter(Boolean).join(" · "))),
    playable &&
      h("a.button.quiet", { href: `${address}/replay`, "aria-label": "Replay", title: "Replay" }, icon("play")),
  );
}

export async function historyView({ show, signal }) {
  let page = await get("/history", signal);
  if (!page.runs.length) {
    const about = "Runs appear here, whether you start them on this page or in a terminal.";
    const ask = h("a.button.primary", { href: "#/" }, "Ask a question");
    return show(
      h(
        ".view",
        viewHead("History", "Every run, the newest first."),
        h(".card", empty("clock", "No runs yet", about, ask)),
      ),
    );
  }
  const list = h("ul.entries.card", page.runs.map(row));
  const problems = h("div");
  const more = button(
    ".more",
    () =>
      attempt(more, problems, async () => {
        page = await get(`/history?before=${encodeURIComponent(page.next)}`, signal);
        const rows = page.runs.map(row);
        list.append(...rows);
        rows[0]?.querySelector("a").focus();
        more.hidden = !page.next;
      }),
    "Show older runs",
  );
  more.hidden = !page.next;
  show(h(".view", viewHead("History", `${count(page.total, "run")}, the newest first.`), list, problems, more));
}
