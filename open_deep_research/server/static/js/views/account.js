// One's own API tokens and sessions.

import { daysField, name, nothingYet, refreshable, rowButton, section, select, shownOnce, table, textField, titled } from "../account/parts.js";
import { personName } from "../account/shell.js";
import { get, post, remove } from "../api.js";
import { confirmDialog, formDialog } from "../dialog.js";
import { fill, h, icon } from "../dom.js";
import { capital, moment } from "../format.js";
import { button, field, viewHead } from "../parts.js";
import { hasRole, ROLES, session } from "../session.js";
import { leave } from "./sign-in.js";

const groupOf = (id) => session.groups.find(({ group_id }) => group_id === id);

function newToken(onSaved) {
  const role = select({ name: "role" }, []);
  function offerRoles() {
    const chosen = groupOf(group.value);
    const allowed = Object.keys(ROLES).filter((each) => hasRole(each, chosen));
    // A script seldom needs to manage the group.
    const usual = allowed.includes("researcher") ? "researcher" : "requester";
    fill(role, allowed.map((each) => h("option", { value: each, selected: each === usual }, capital(each))));
  }
  const groups = session.groups.map(({ group_id, path }) => [group_id, path]);
  const group = select({ name: "group_id", onchange: offerRoles }, groups, session.group.group_id);
  offerRoles();
  async function save(data) {
    const { secret } = await post("/tokens", { ...Object.fromEntries(data), days: Number(data.get("days")) });
    return shownOnce("Token", secret, "Send it in the header Authorization: Bearer, or give it to a chat client as the API key.");
  }
  const fields = [
    textField("What it is for", { name: "label", required: true, placeholder: "Laptop" }),
    field("Group", group),
    h(".pair", field("Acts at most as", role), daysField([1, 7, 30, 90, 365], 90)),
  ];
  formDialog({ title: "New token", fields, action: "Make the token", save, onSaved });
}

function tokenPart(tokens, refresh) {
  const labelOf = (token) => token.label || "Unnamed";
  const revoke = (token) =>
    confirmDialog(
      "Revoke this token?",
      [name(labelOf(token)), " stops working at once, as do the tokens and sessions that were made with it."],
      "Revoke",
      () => remove(`/tokens/${encodeURIComponent(token.token_id)}`),
      refresh,
    );
  const columns = [
    { title: "Token", cell: (token) => titled(labelOf(token), `Made ${moment(token.created, false)}`) },
    { title: "Group", cell: ({ group_id: id }) => (id ? name(groupOf(id)?.path ?? "Another group") : "All of yours") },
    { title: "At most", cell: (token) => capital(token.role) },
    { title: "Last used", cell: (token) => moment(token.last_used) || "Never" },
    { title: "Expires", cell: (token) => moment(token.expires, false) },
    { kind: "actions", cell: (token) => rowButton("Revoke", labelOf(token), () => revoke(token)) },
  ];
  return section(
    "API tokens",
    "A token lets a script, a chat client or an MCP client act as you. It can never do more than you can.",
    button(".primary", () => newToken(refresh), icon("plus"), "New token"),
    tokens.length ? table("Tokens", columns, tokens) : nothingYet("You have no tokens."),
  );
}

function sessionPart() {
  const text = "You are signed out in every browser, this one too. Tokens keep working.";
  const ask = () => confirmDialog("Sign out everywhere?", text, "Sign out everywhere", () => leave({ everywhere: true }));
  const about = "If you left a browser signed in, or lost a device, end all of your sessions.";
  return section("Sessions", about, button("", ask, icon("leave"), "Sign out everywhere"));
}

export async function accountView({ show, signal }) {
  const tokens = session.user
    ? await refreshable(() => get("/tokens", signal), tokenPart)
    : section("API tokens", "Only a user has personal tokens. The command odr admin add-user makes one.");
  const head = viewHead("Tokens and sessions", session.user ? ["You are signed in as ", name(personName()), "."] : "You act as the server's operator.");
  show(h(".view.parts", head, tokens, session.signed_in && sessionPart()));
}
