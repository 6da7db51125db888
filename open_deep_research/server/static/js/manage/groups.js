// The groups below this one. A change draws the whole page again, since the switcher lists them too.

import { name, nothingYet, rowButton, section, select, table, textField } from "../account/parts.js";
import { groupAddress, redraw } from "../address.js";
import { get, patch, post, remove } from "../api.js";
import { confirmDialog, formDialog } from "../dialog.js";
import { fill, h, icon } from "../dom.js";
import { attempt, button, field, notice } from "../parts.js";
import { groupPath, session } from "../session.js";
import { chooseGroupPlan } from "./plans.js";

/** This group and those below it, each before its children and with its `depth`. */
function subtree() {
  const found = new Map([[session.group.group_id, { ...session.group, depth: 0 }]]);
  for (const group of session.groups) {
    if (found.has(group.parent_id)) found.set(group.group_id, { ...group, depth: found.get(group.parent_id).depth + 1 });
  }
  return [...found.values()];
}

function add(parents) {
  const parent = select({ name: "parent_id" }, parents.map(({ group_id, path }) => [group_id, path]));
  const fields = [h(".pair", textField("Name", { name: "name", required: true }), field("Within", parent))];
  formDialog({ title: "New group", fields, action: "Add the group", save: (data) => post("/groups", Object.fromEntries(data)), onSaved: redraw });
}

function rename(group) {
  const fields = textField("Name", { name: "name", required: true, value: group.name });
  const save = (data) => patch(groupPath(group.group_id), Object.fromEntries(data));
  formDialog({ title: "Rename the group", fields, action: "Rename", save, onSaved: redraw });
}

function dissolve(group) {
  const text = ["Nobody can open ", name(group.path), " any more, and its published links stop working. Its files stay on the server's disk."];
  confirmDialog("Remove this group?", text, "Remove", () => remove(groupPath(group.group_id)), redraw);
}

export function groupsTab(signal) {
  const [groups, problems] = [subtree(), h("div")];
  function link(group) {
    const element = h("a.title.nested", { href: groupAddress(group.group_id, "#/manage"), dir: "auto" }, group.name);
    element.style.setProperty("--depth", group.depth - 1);
    return element;
  }
  const planCells = new Map(groups.slice(1).map((group) => [group, h("span")]));
  const loadPlans = (group) => get(`${groupPath(group.group_id)}/plans`, signal);
  const showPlan = async (group) => fill(planCells.get(group), name((await loadPlans(group)).group?.name ?? "None"));
  const plan = async (group) => chooseGroupPlan(group, await loadPlans(group), redraw);
  // One at a time, so that a large tree does not crowd out other requests. The page does not wait for them.
  (async () => {
    for (const group of planCells.keys()) await showPlan(group);
  })().catch((error) => signal.aborted || fill(problems, notice("warn", `The plans could not be listed. ${error.message}`)));
  const actions = (group) => [
    rowButton("Set the plan", `of ${group.path}`, ({ currentTarget }) => attempt(currentTarget, problems, () => plan(group))),
    rowButton("Rename", group.path, () => rename(group)),
    rowButton("Remove", group.path, () => dissolve(group)),
  ];
  const columns = [
    { title: "Name", cell: link },
    { title: "Plan", cell: (group) => planCells.get(group) },
    { kind: "actions", cell: actions },
  ];
  return section(
    "Groups below this one",
    "Each has its own members, runs and library. What it spends also counts against the groups above it.",
    button(".primary", () => add(groups), icon("plus"), "New group"),
    problems,
    groups.length > 1 ? table("Groups", columns, groups.slice(1)) : nothingYet("There are none."),
  );
}
