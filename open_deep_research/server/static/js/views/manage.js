// The owners' pages for this tab's group.

import { name } from "../account/parts.js";
import { h } from "../dom.js";
import { auditTab } from "../manage/audit.js";
import { groupsTab } from "../manage/groups.js";
import { membersTab } from "../manage/members.js";
import { plansTab } from "../manage/plans.js";
import { policyTab } from "../manage/policy.js";
import { usageTab } from "../manage/usage.js";
import { setTitle, viewHead } from "../parts.js";
import { session } from "../session.js";

const TABS = new Map([
  ["members", ["Members", membersTab]],
  ["groups", ["Groups", groupsTab]],
  ["policy", ["Models and keys", policyTab]],
  ["plans", ["Plans", plansTab]],
  ["usage", ["Usage", usageTab]],
  ["audit", ["Audit log", auditTab]],
]);

export async function manageView({ show, id, query, signal }) {
  const chosen = id || "members";
  if (!TABS.has(chosen)) throw Object.assign(new Error("There is no page at this address."), { status: 404 });
  const [title, tab] = TABS.get(chosen);
  const content = await tab(signal, query);
  const link = ([key, [label]]) => h("a", { href: `#/manage/${key}`, "aria-current": key === chosen && "page", "data-focus": key === id }, label);
  const tabs = h("nav.tabs", { "aria-label": "Manage" }, [...TABS].map(link));
  const { group } = session;
  const above = group.path.slice(0, -group.name.length - 1);
  const head = viewHead(group.name, above ? ["A group within ", name(above), "."] : "");
  setTitle(`${title} of ${group.name}`);
  show(h(".view.parts", head, tabs, content));
}
