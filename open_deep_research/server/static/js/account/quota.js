// What the caller's plans leave them.

import { get } from "../api.js";
import { h } from "../dom.js";
import { compact, money } from "../format.js";
import { facts, notice } from "../parts.js";
import { hasAccounts } from "../session.js";

const tokens = (number) => `${compact(number)} tokens`;
const UNITS = [
  { left: "left_dollars", run: "run_dollars", cap: "max_cost", format: money, setting: "budget" },
  { left: "left_tokens", run: "run_tokens", cap: "max_tokens", format: tokens, setting: "number of tokens" },
];

export const getQuota = async (signal) => (hasAccounts() ? get("/quota", signal) : null);

/** The server's choices, less those that the quota's plans rule out. */
export function withinPlan(config, quota) {
  if (!quota) return config;
  const limits = { ...config.limits };
  for (const { run, cap } of UNITS) if (quota[run]) limits[cap] = Math.min(quota[run], limits[cap] ?? Infinity);
  const narrow = (model) => {
    const efforts = model.efforts.filter((effort) => quota.efforts?.includes(effort));
    // If nothing is left, the server's refusal says why.
    return efforts.length ? { ...model, efforts } : model;
  };
  return { ...config, limits, models: config.models.map(narrow) };
}

/** Words a refusal's API names as the Ask page's fields. */
export const inPageWords = (message) =>
  UNITS.reduce((text, { cap, setting }) => text.replace(cap, `the ${setting} under Options`), message);

/** `limits` are those of a run that sets none. */
export function quotaLine(quota, limits) {
  const units = UNITS.filter(({ left }) => quota?.[left] != null);
  if (!units.length) return null;
  const left = units.map(({ left, format }) => format(quota[left])).join(" and ");
  const renews = new Date(quota.renews).toLocaleDateString(undefined, { month: "long", day: "numeric", timeZone: "UTC" });
  const held = quota.reserved.dollars > 0 || quota.reserved.tokens > 0;
  const short = units.filter((unit) => quota[unit.left] < limits[unit.cap]);
  const isUsedUp = short.some((unit) => quota[unit.left] <= 0);
  const wayOn = isUsedUp ? "An owner can give you more." : `To ask now, set a lower ${short[0]?.setting} under Options.`;
  return h(
    ".quota",
    facts([h("b", left), " left this month", held && ", besides what your runs under way hold"], `Renews on ${renews}`),
    short.length > 0 && notice("warn", `${isUsedUp ? "Nothing is left for another run." : "That is less than a run may use."} ${wayOn}`),
  );
}
