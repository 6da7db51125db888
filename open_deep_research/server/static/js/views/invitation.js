// An invitation's link. This view also shows to someone who is not signed in.

import { name } from "../account/parts.js";
import { groupAddress } from "../address.js";
import { acceptInvitation, getSession, previewInvitation, signInMethods } from "../api.js";
import { h } from "../dom.js";
import { capital } from "../format.js";
import { attempt, button, empty, notice, setTitle } from "../parts.js";
import { ROLES, session } from "../session.js";
import { providerLink, signOut, tokenForm } from "./sign-in.js";

const page = (...parts) => h(".view.sign-in", empty(...parts));

function joinButtons(secret, offer) {
  const problems = h("div");
  async function join() {
    await acceptInvitation(secret);
    // A session that began with a token for one group does not reach another.
    const { groups } = await getSession(false);
    if (groups.some(({ group_id }) => group_id === offer.group_id)) {
      history.replaceState(null, "", groupAddress(offer.group_id));
      return location.reload();
    }
    const text = "You have joined, but the token that you signed in with does not reach this group. Sign in another way to use it.";
    row.replaceWith(notice("warn", text));
  }
  const accept = button(".primary", () => attempt(accept, problems, join), h("span.one-line", "Join as ", name(session.user.name)));
  const row = h(".row", accept, button("", () => signOut({ next: `/${location.hash}` }), "Use another account"));
  return [row, problems];
}

function accountPage(secret, { account }, { provider }) {
  const about = ["After this, signing in through the identity provider makes you ", name(account), " on this server."];
  const way = provider
    ? providerLink(`Continue with ${provider}`, { invitation: secret, next: "/" })
    : notice("warn", "This server has no identity provider, so the link cannot be used.");
  return page("person", "Link your account", about, way);
}

function offerPage(secret, offer, methods) {
  const inviter = offer.invited_by ? [name(offer.invited_by), " has invited you"] : "You are invited";
  const role = `${offer.role === "owner" ? "an" : "a"} ${offer.role}`;
  const about = [inviter, ` as ${role}. `, capital(`${role} ${ROLES[offer.role].toLowerCase()}`)];
  const show = (...ways) => page("people", ["Join ", name(offer.group)], about, ways);
  if (session?.user) return show(joinButtons(secret, offer));
  if (!methods.provider) return show(h("p", "To accept, first sign in with your personal token."), tokenForm(methods));
  return show(providerLink(`Accept with ${methods.provider}`, { invitation: secret, next: groupAddress(offer.group_id) }));
}

export async function invitationView({ show, id: secret, signal }) {
  setTitle("Invitation");
  try {
    const [offer, methods] = await Promise.all([previewInvitation(secret), signInMethods(signal)]);
    show((offer.account ? accountPage : offerPage)(secret, offer, methods));
  } catch (error) {
    if (error.status !== 404) throw error;
    show(page("alert", "This invitation is not open", `${error.message}.`, h("a.button", { href: "#/" }, "Go to the start")));
  }
}
