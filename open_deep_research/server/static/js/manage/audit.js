import { name, nothingYet, section, table } from "../account/parts.js";
import { groupAddress, runAddress } from "../address.js";
import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { clip, moment } from "../format.js";
import { attempt, button } from "../parts.js";
import { groupPath } from "../session.js";

const PAGE = 100;
// An action that is not listed is shown by its own name.
const ACTIONS = new Map(
  Object.entries({
    "claim.add": "Mapped the claim",
    "claim.remove": "Removed the claim",
    "group.add": "Added the group",
    "group.remove": "Removed the group",
    "group.rename": "Renamed the group",
    "invitation.make": "Made an invitation",
    "invitation.revoke": "Revoked an invitation",
    "job.release": "Released the job",
    "key.remove": "Removed the key",
    "key.set": "Set the key",
    "link.make": "Made a sign-in link for",
    "link.use": "Linked the account",
    "member.add": "Added the member",
    "member.change": "Changed the role of",
    "member.remove": "Removed the member",
    "plan.add": "Added the plan",
    "plan.assign": "Set the plan of",
    "plan.change": "Changed the plan",
    "plan.remove": "Removed the plan",
    "policy.give": "Changed the settings of",
    "policy.narrow": "Set the models and efforts of",
    "publication.add": "Published the run",
    "publication.revoke": "Revoked a publication of the run",
    "run.delete": "Deleted",
    "run.export": "Exported training rows of",
    "session.close_all": "Ended all sessions of",
    "session.open": "Signed in",
    "token.make": "Made a token",
    "token.revoke": "Revoked a token",
    "user.remove": "Removed the user",
  }),
);

/** The log keeps no titles, so a publication's entry leads to its run. */
function deed({ action, target, detail, group_id: groupId }) {
  const subject = action.startsWith("publication.") ? h("a", { href: groupAddress(groupId, runAddress(target)) }, target) : h("b", name(target));
  return [ACTIONS.get(action) ?? action, " ", subject, detail && h("p.muted.small", name(clip(detail, 300)))];
}

const COLUMNS = [
  { title: "What", cell: deed },
  { title: "Who", cell: (entry) => name(entry.actor) },
  { title: "Group", cell: (entry) => name(entry.group) },
  { title: "When", cell: (entry) => moment(entry.time), kind: "time" },
];

export async function auditTab(signal) {
  const [entries, list, problems] = [[], h("div", { tabindex: -1 }), h("div")];
  let before;
  async function loadPage() {
    const page = await get(`${groupPath()}/audit?${new URLSearchParams({ limit: PAGE, ...(before && { before }) })}`, signal);
    entries.push(...page.entries);
    before = page.next;
    more.hidden = !before;
    fill(list, entries.length ? table("Audit log", COLUMNS, entries) : nothingYet("Nothing has been changed yet."));
    if (!before) list.focus({ preventScroll: true });
  }
  const more = button(".more", () => attempt(more, problems, loadPage), "Show older entries");
  await loadPage();
  return section("Audit log", "Who changed what, here and in the groups below, the newest first.", null, list, problems, more);
}
