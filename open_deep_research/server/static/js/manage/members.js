import { daysField, name, nothingYet, refreshable, roleChoices, rowButton, section, select, shownOnce, table, textField, titled } from "../account/parts.js";
import { redraw } from "../address.js";
import { get, post, put, remove } from "../api.js";
import { confirmDialog, formDialog } from "../dialog.js";
import { fill, h, icon } from "../dom.js";
import { capital, count, moment } from "../format.js";
import { button, field, notice } from "../parts.js";
import { groupPath, hasRole, session } from "../session.js";
import { planField } from "./plans.js";

const MOST_UNSEARCHED = 12;
const memberPath = (id) => `${groupPath()}/members/${encodeURIComponent(id)}`;
const isMe = (member) => member.user_id === session.user?.user_id;
const otherOwnedGroups = () => session.groups.filter((group) => group.group_id !== session.group.group_id && hasRole("owner", group));

function invite(onSaved) {
  async function save(data) {
    const { link } = await post(`${groupPath()}/invitations`, { ...Object.fromEntries(data), days: Number(data.get("days")) });
    return shownOnce("Link", link, "Send this link yourself. It works once, for whoever opens it first.");
  }
  const whom = textField("Whom it is for", { name: "label", placeholder: "Optional" });
  const fields = [h(".pair", whom, daysField([1, 7, 30], 7)), roleChoices("researcher")];
  formDialog({ title: "Invite someone", fields, action: "Make the link", save, onSaved });
}

function bringIn(members, onSaved) {
  const [person, problems] = [select({ name: "user_id", required: true }, []), h("div")];
  async function offerPeople() {
    const asked = group.value;
    fill(person);
    const theirs = await get(`${groupPath(asked)}/members`).catch((error) => error);
    if (asked !== group.value) return;
    if (theirs instanceof Error) return fill(problems, notice("bad", theirs.message));
    const offered = theirs.filter((each) => !isMe(each) && !members.some(({ user_id }) => user_id === each.user_id));
    fill(person, offered.map((each) => h("option", { value: each.user_id }, each.name, each.email && ` (${each.email})`)));
    fill(problems, !offered.length && notice("plain", "That group has nobody else to add."));
  }
  const group = select({ onchange: offerPeople }, otherOwnedGroups().map(({ group_id, path }) => [group_id, path]));
  const save = (data) => put(memberPath(data.get("user_id")), { role: data.get("role") });
  const fields = [h(".pair", field("From", group), field("Person", person)), problems, roleChoices("researcher")];
  formDialog({ title: "Add from another group", fields, action: "Add", save, onSaved });
  offerPeople();
}

function edit(member, plans, onSaved) {
  let [role, planId] = [member.role, plans.members[member.user_id]?.plan_id ?? ""];
  async function save(data) {
    if (data.has("plan") && data.get("plan") !== planId) {
      await put(`${memberPath(member.user_id)}/plan`, { plan_id: data.get("plan") || null });
      planId = data.get("plan");
      onSaved();
    }
    if (data.get("role") !== role) await put(memberPath(member.user_id), { role: data.get("role") });
  }
  const fields = [
    roleChoices(member.role),
    member.claimed_role && h("p.muted.small", `The identity provider makes them at least ${member.claimed_role}. Only it can take that away.`),
    (!isMe(member) || session.group.oversees) && planField(plans.plans, plans.members[member.user_id]),
  ];
  // One's own role decides what the whole page shows.
  formDialog({ title: member.name, fields, action: "Save", save, onSaved: isMe(member) ? redraw : onSaved });
}

function dismiss(member, refresh) {
  const text = [name(member.name), " loses this role at once. Their runs stay in the group."];
  confirmDialog("Remove this member?", text, "Remove", () => remove(memberPath(member.user_id)), isMe(member) ? redraw : refresh);
}

function memberPart(members, plans, search, refresh) {
  const actions = (member) => [
    rowButton("Edit", member.name, () => edit(member, plans, refresh)),
    member.claimed_role !== member.role && rowButton("Remove", member.name, () => dismiss(member, refresh)),
  ];
  const columns = [
    { title: "Name", cell: (member) => titled(isMe(member) ? `${member.name} (you)` : member.name, member.email) },
    { title: "Role", cell: ({ role, claimed_role: claimed }) => [capital(role), claimed === role && h("span.muted", " (by the provider)")] },
    { title: "Plan", cell: (member) => name(plans.members[member.user_id]?.name ?? "None") },
    { title: "Joined", cell: (member) => moment(member.joined, false) },
    { kind: "actions", cell: actions },
  ];
  const list = h("div");
  search.oninput = () => {
    const words = search.value.trim().toLowerCase();
    const found = members.filter((each) => `${each.name} ${each.email ?? ""}`.toLowerCase().includes(words));
    fill(list, found.length ? table("Members", columns, found) : nothingYet(words ? "Nobody matches." : "This group has no members yet."));
  };
  search.hidden = members.length <= MOST_UNSEARCHED && !search.value;
  search.oninput();
  const tools = [
    search,
    otherOwnedGroups().length > 0 && button("", () => bringIn(members, refresh), "Add from another group"),
    button(".primary", () => invite(refresh), icon("plus"), "Invite"),
  ];
  const about = `${count(members.length, "member")}.${session.group.parent_id ? " The owners of the groups above are owners here too." : ""}`;
  return section("Members", about, tools, list);
}

function invitationPart(invitations, refresh) {
  const labelOf = (invitation) => invitation.label || "Unnamed";
  const revoke = (invitation) =>
    confirmDialog(
      "Revoke this invitation?",
      "Its link stops working at once.",
      "Revoke",
      () => remove(`${groupPath()}/invitations/${encodeURIComponent(invitation.invitation_id)}`),
      refresh,
    );
  const columns = [
    { title: "For", cell: (each) => titled(labelOf(each), each.invited_by && `Invited by ${each.invited_by}`) },
    { title: "Role", cell: (each) => capital(each.role) },
    { title: "Expires", cell: (each) => moment(each.expires) },
    { kind: "actions", cell: (each) => rowButton("Revoke", labelOf(each), () => revoke(each)) },
  ];
  return invitations.length > 0 && section("Open invitations", "Links that nobody has used yet.", null, table("Invitations", columns, invitations));
}

export function membersTab(signal) {
  const search = h("input.field", { type: "search", "aria-label": "Find a member", placeholder: "Find a member" });
  const load = () => Promise.all(["members", "invitations", "plans"].map((part) => get(`${groupPath()}/${part}`, signal)));
  return refreshable(load, ([members, invitations, plans], refresh) => [
    memberPart(members, plans, search, refresh),
    invitationPart(invitations, refresh),
  ]);
}
