// Who is signed in, and their role in this tab's group.

import { chosenGroup, pinGroup } from "./address.js";
import { getSession } from "./api.js";

export const ROLES = {
  requester: "Asks, and sees only their own runs and what is published.",
  researcher: "Asks, sees all of the group's runs, edits the library and publishes.",
  owner: "Does what a researcher does, and manages this group and those below it.",
};
const rank = (role) => Object.keys(ROLES).indexOf(role);

/** The reply of `/api/session`, or null while nobody is signed in. Its `group` is null if the address names one that is not theirs. */
export let session = null;

export const hasAccounts = () => Boolean(session?.has_accounts);
export const hasRole = (role, group = session?.group) => rank(group?.role) >= rank(role);
export const groupPath = (id = session.group.group_id) => `/groups/${encodeURIComponent(id)}`;

/** A name for `sessionStorage` that is apart for each person and group. */
export const ownKey = (name) => (hasAccounts() ? `${name}:${session.user?.user_id}:${session.group.group_id}` : name);

export async function loadSession(signal) {
  try {
    session = await getSession(true, signal).catch(async (error) => {
      if (error.status !== 404) throw error;
      return { ...(await getSession(false, signal)), group: null };
    });
  } catch (error) {
    if (error.status !== 401) throw error;
    session = null;
  }
  if (hasAccounts() && session.group && !chosenGroup()) pinGroup(session.group.group_id);
}
