import { name, nothingYet, refreshable, section, select, table } from "../account/parts.js";
import { remember } from "../address.js";
import { apiAddress, get } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { compact, count, money } from "../format.js";
import { meter, notice, segments, stat } from "../parts.js";
import { groupPath } from "../session.js";

const MONTHS_OFFERED = 24;
const MEMBER = { title: "Member", key: "user_id", text: (line) => line.member ?? "The operator" };
const MODEL = { title: "Model", key: "model", text: (line) => line.model ?? "Abandoned calls" };
const GROUP = { title: "Group", key: "group_id", text: (line) => line.group };
const SPLITS = new Map([["member", [MEMBER]], ["model", [MODEL]], ["both", [MEMBER, MODEL]], ["group", [GROUP]]]);
const SPLIT_NAMES = { member: "By member", model: "By model", both: "Both", group: "By group" };
const sum = (lines, key) => lines.reduce((total, line) => total + line[key], 0);

/** The ledger's months are those of UTC. */
function months() {
  const now = new Date();
  return Array.from({ length: MONTHS_OFFERED }, (_, back) => {
    const first = new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - back));
    return [first.toISOString().slice(0, 7), first.toLocaleDateString(undefined, { month: "long", year: "numeric", timeZone: "UTC" })];
  });
}

function totals({ spent, reserved, monthly_dollars: dollars, monthly_tokens: tokens, lines }) {
  const against = (used, quota, format) => [format(used), quota && [h("span.muted.small", ` of ${format(quota)}`), meter(used / quota)]];
  const held = [reserved.dollars > 0 && money(reserved.dollars), reserved.tokens > 0 && `${compact(reserved.tokens)} tokens`];
  return h(
    "dl.stats.score.card",
    stat("Spent", against(spent.dollars, dollars, money)),
    stat("Tokens", against(spent.tokens, tokens, compact)),
    stat("Model calls", sum(lines, "calls").toLocaleString("en")),
    stat("Held for runs under way", held.filter(Boolean).join(", ") || "Nothing"),
  );
}

function breakdown(lines, split) {
  const parts = SPLITS.get(split);
  const rows = [...Map.groupBy(lines, (line) => JSON.stringify(parts.map(({ key }) => line[key]))).values()];
  rows.sort((a, b) => sum(b, "dollars") - sum(a, "dollars") || sum(b, "tokens") - sum(a, "tokens"));
  const isUnpriced = (row) => sum(row, "unpriced_calls") > 0 && !sum(row, "dollars");
  const columns = [
    ...parts.map(({ title, text }) => ({ title, cell: ([line]) => name(text(line)) })),
    { title: "Calls", kind: "number", cell: (row) => sum(row, "calls").toLocaleString("en") },
    { title: "Tokens", kind: "number", cell: (row) => sum(row, "tokens").toLocaleString("en") },
    { title: "Cost", kind: "number", cell: (row) => money(isUnpriced(row) ? null : sum(row, "dollars")) },
  ];
  return table("Usage", columns, rows);
}

function exportPart() {
  const link = h("a.button", { href: apiAddress("/training-rows"), download: true }, icon("download"), "Export training rows");
  return section("Training rows", "The conversations of this group's runs as JSON Lines, for fine-tuning a model. They include what the agents read.", link);
}

export async function usageTab(signal, query) {
  const offered = months();
  let [month] = offered.find(([value]) => value === query.get("month")) ?? offered[0];
  let split = SPLITS.has(query.get("by")) ? query.get("by") : "member";
  function draw(usage, refresh) {
    const list = h("div", breakdown(usage.lines, split));
    const onSplit = (by) => {
      remember({ by: (split = by) });
      fill(list, breakdown(usage.lines, split));
    };
    const onchange = ({ target }) => {
      remember({ month: (month = target.value) });
      refresh();
    };
    const unpriced = sum(usage.lines, "unpriced_calls");
    return section(
      "Usage",
      "This group and those below it. Deleting runs does not lower it.",
      select({ "aria-label": "Month", onchange }, offered, month),
      totals(usage),
      unpriced > 0 && notice("plain", `The cost leaves out ${count(unpriced, "call")} whose price is unknown.`),
      usage.lines.length ? [segments("split", SPLIT_NAMES, split, onSplit), list] : nothingYet("Nothing was used in this month."),
    );
  }
  return [await refreshable(() => get(`${groupPath()}/usage?month=${month}`, signal), draw), exportPart()];
}
