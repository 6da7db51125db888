import { choices, name, nothingYet, refreshable, rowButton, section, select, table, textField, titled } from "../account/parts.js";
import { get, post, put, remove } from "../api.js";
import { confirmDialog, formDialog } from "../dialog.js";
import { fill, h, icon } from "../dom.js";
import { capital, compact, count, money } from "../format.js";
import { button, field } from "../parts.js";
import { groupPath, session } from "../session.js";

const EFFORTS = ["quick", "standard", "deep", "heavy"];
const [DOLLARS, TOKENS] = [{ min: 0.0001, max: 1e9, step: "any" }, { min: 10, max: 1e12 }];
const NUMBERS = {
  monthly_dollars: { label: "Dollars a month", range: DOLLARS, words: (n) => `${money(n)} a month` },
  run_dollars: { label: "Dollars a run", range: DOLLARS, words: (n) => `${money(n)} a run` },
  monthly_tokens: { label: "Tokens a month", range: TOKENS, words: (n) => `${compact(n)} tokens a month` },
  run_tokens: { label: "Tokens a run", range: TOKENS, words: (n) => `${compact(n)} tokens a run` },
  runs_at_once: { label: "Runs at once", range: { min: 1, max: 10000 }, words: (n) => `${count(n, "run")} at once` },
  researchers: { label: "Researchers in a run", range: { min: 1, max: 8 }, words: (n) => count(n, "researcher") },
};
const planPath = (plan) => `${groupPath(plan.group_id)}/plans/${encodeURIComponent(plan.plan_id)}`;

function inWords(limits) {
  const numbers = Object.entries(NUMBERS).map(([key, { words }]) => limits[key] && words(limits[key]));
  const efforts = limits.efforts && `${new Intl.ListFormat("en", { type: "disjunction" }).format(limits.efforts)} effort`;
  return capital([...numbers, efforts].filter(Boolean).join(" · ") || "no limits");
}

/** A menu named `plan`, with the limits of the chosen one below it. */
export function planField(plans, present) {
  // The present plan may be one that the caller cannot give out.
  const offered = present && !plans.some(({ plan_id }) => plan_id === present.plan_id) ? [present, ...plans] : plans;
  const about = h("p.muted.small");
  const describe = () => {
    const chosen = offered.find(({ plan_id }) => plan_id === menu.value);
    fill(about, chosen ? inWords(chosen.limits) : "The plans of the groups above still apply.");
  };
  const options = [["", "No plan"], ...offered.map((plan) => [plan.plan_id, plan.name])];
  const menu = select({ name: "plan", onchange: describe }, options, present?.plan_id);
  describe();
  return [field("Plan", menu), about];
}

/** `state` is the reply of that group's `/plans`. Its own plans are left out, since its owners could edit them. */
export function chooseGroupPlan(group, state, onSaved) {
  const plans = state.plans.filter((plan) => plan.group_id !== group.group_id);
  const about = plans.length ? "All of its members and the groups below it share these limits." : "There is no plan to choose yet. Make one under Plans, in a group above it.";
  const save = (data) => put(`${groupPath(group.group_id)}/plan`, { plan_id: data.get("plan") || null });
  formDialog({ title: `The plan of ${group.name}`, fields: [h("p.subject", about), planField(plans, state.group)], action: "Save", save, onSaved });
}

function editPlan(plan, onSaved) {
  const limits = plan?.limits ?? {};
  const number = ([key, { label, range }]) => field(label, h("input.field", { type: "number", name: key, value: limits[key], ...range }));
  function save(data) {
    const efforts = data.getAll("efforts");
    if (!efforts.length) throw new Error("Allow at least one effort.");
    const numbers = Object.keys(NUMBERS).map((key) => [key, data.get(key) ? Number(data.get(key)) : null]);
    const body = { name: data.get("name"), limits: { ...Object.fromEntries(numbers), efforts: efforts.length < EFFORTS.length ? efforts : null } };
    return plan ? put(planPath(plan), body) : post(`${groupPath()}/plans`, body);
  }
  const fields = [
    textField("Name", { name: "name", required: true, value: plan?.name }),
    h(".pair", Object.entries(NUMBERS).map(number)),
    h("p.muted.small", "An empty field sets no limit, except that a run then gets a tenth of the month's quota."),
    choices("Efforts", "checkbox", "efforts", EFFORTS.map((each) => [each, capital(each)]), limits.efforts ?? EFFORTS),
  ];
  formDialog({ title: plan ? "Edit the plan" : "New plan", fields, action: "Save", save, onSaved });
}

function groupPart(state, refresh) {
  const { group } = session;
  const setter = group.parent_id ? "An owner of a group above sets it." : "The server's operator sets it, with odr admin.";
  return section(
    "This group's plan",
    `All members and the groups below share it. ${state.can_set_group_plan ? "" : setter}`,
    state.can_set_group_plan && button("", () => chooseGroupPlan(group, state, refresh), "Change the group's plan"),
    state.group ? h(".card.present", titled(state.group.name, inWords(state.group.limits))) : nothingYet("It is on no plan."),
  );
}

function planPart({ plans, members }, refresh) {
  const keeper = (plan) => session.groups.find(({ group_id }) => group_id === plan.group_id)?.path ?? "The operator";
  const drop = (plan) => confirmDialog("Remove this plan?", [name(plan.name), " can no longer be given out."], "Remove", () => remove(planPath(plan)), refresh);
  const actions = (plan) =>
    plan.group_id === session.group.group_id && [rowButton("Edit", plan.name, () => editPlan(plan, refresh)), rowButton("Remove", plan.name, () => drop(plan))];
  const columns = [
    { title: "Plan", cell: (plan) => titled(plan.name, inWords(plan.limits)) },
    { title: "Kept by", cell: (plan) => name(keeper(plan)) },
    { title: "Members here", cell: (plan) => Object.values(members).filter(({ plan_id }) => plan_id === plan.plan_id).length, kind: "number" },
    { kind: "actions", cell: actions },
  ];
  return section(
    "Plans to give out",
    ["Put a person on one under ", h("a", { href: "#/manage/members" }, "Members"), ", or a group under ", h("a", { href: "#/manage/groups" }, "Groups"), "."],
    button(".primary", () => editPlan(null, refresh), icon("plus"), "New plan"),
    plans.length ? table("Plans", columns, plans) : nothingYet("There are no plans yet."),
  );
}

export const plansTab = (signal) =>
  refreshable(
    () => get(`${groupPath()}/plans`, signal),
    (state, refresh) => [groupPart(state, refresh), planPart(state, refresh)],
  );
