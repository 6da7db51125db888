// The top bar: the pages that fit the role, the group switcher, and who is signed in.

import { groupAddress } from "../address.js";
import { fill, h, icon } from "../dom.js";
import { capital } from "../format.js";
import { menu } from "../parts.js";
import { hasAccounts, hasRole, session } from "../session.js";
import { signOut } from "../views/sign-in.js";
import { name } from "./parts.js";

const MOST_GROUPS_UNSEARCHED = 8;
const bar = document.querySelector(".top");
const links = [...bar.querySelectorAll("nav a")];
const [switcher, person, signOutButton] = ["switcher", "person", "sign-out"].map((id) => document.getElementById(id));

const fits = (link, group) => hasRole(link.dataset.role ?? "requester", group);
export const personName = () => session.user?.name ?? (session.signed_in ? "Server token" : "Operator");

/** Another group opens at the same section, if the role there allows it. */
function groupItem(group, depth, here) {
  const href = groupAddress(group.group_id, here && fits(here, group) ? here.hash : "#/");
  const isChosen = group.group_id === session.group?.group_id;
  const label = name(depth ? group.name : group.path);
  label.style.marginLeft = `${depth * 14}px`;
  const link = h("a", { href, title: group.path, "aria-current": isChosen && "true" }, label, h("span.muted", capital(group.role)));
  return h("li", { "data-path": group.path.toLowerCase() }, link);
}

function groupMenu(here, signal) {
  const { group, groups } = session;
  const label = [icon("people"), h("span.unseen", "Group: "), h("span.one-line", { dir: "auto" }, group?.name ?? "Choose a group")];
  if (group && groups.length === 1) return h("span.only-group", label);
  const depths = new Map();
  for (const each of groups) depths.set(each.group_id, (depths.get(each.parent_id) ?? -1) + 1);
  const items = groups.map((each) => groupItem(each, depths.get(each.group_id), here));
  const oninput = ({ target }) => items.forEach((item) => (item.hidden = !item.dataset.path.includes(target.value.trim().toLowerCase())));
  const search = h("li", h("input.field", { type: "search", "aria-label": "Find a group", placeholder: "Find a group", oninput }));
  return menu(h("summary.button", label, icon("down")), [groups.length > MOST_GROUPS_UNSEARCHED && search, items], signal);
}

function personMenu(signal) {
  const { group } = session;
  const who = h("li.who", h("b", name(personName())), group && h("span.muted.small", `${capital(group.role)} in `, name(group.name)));
  const summary = h("summary.button.quiet", icon("person"), h("span.unseen", "Account: "), h("span.one-line", { dir: "auto" }, personName()));
  const tokens = group && h("li", h("a", { href: "#/account" }, "Tokens and sessions"));
  return menu(summary, [who, tokens, h("li", h("button", { type: "button", onclick: () => signOut() }, "Sign out"))], signal);
}

/** `section` is the address of the link to mark. `isOrganisation` says whether the server has accounts. */
export function drawShell(section, isOrganisation, signal) {
  const here = links.find((link) => link.getAttribute("href") === section);
  for (const link of links) {
    link.ariaCurrent = link === here ? "page" : null;
    link.hidden = isOrganisation ? !fits(link) : "accounts" in link.dataset;
  }
  bar.classList.toggle("with-groups", hasAccounts());
  fill(switcher, hasAccounts() && groupMenu(here, signal));
  fill(person, hasAccounts() && session.signed_in && personMenu(signal));
  signOutButton.hidden = hasAccounts() || !session?.signed_in;
}

fill(signOutButton, icon("leave"), h("span", "Sign out")).addEventListener("click", () => signOut());
