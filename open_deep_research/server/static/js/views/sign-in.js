import { redraw } from "../address.js";
import { closeSession, openSession } from "../api.js";
import { h, icon } from "../dom.js";
import { attempt, empty, notice, setTitle } from "../parts.js";

async function enter(token, wrong) {
  // No token has other characters, and the browser would refuse to send them.
  if (!/^[!-~]+$/.test(token)) throw new Error(wrong);
  await openSession(token).catch((error) => Promise.reject(error.status === 401 ? new Error(wrong) : error));
  redraw();
}

export function tokenForm({ has_accounts: hasAccounts, provider }) {
  const wrong = hasAccounts ? "That token is wrong, or it has expired or been revoked." : "That token is wrong.";
  const token = h("input.field", { type: "password", required: true, "aria-label": "Token", placeholder: hasAccounts && "Token", "data-focus": !provider });
  const send = h(provider ? "button.button" : "button.button.primary", "Sign in");
  const problems = h("div");
  const onsubmit = async (event) => {
    event.preventDefault();
    await attempt(send, problems, () => enter(token.value.trim(), wrong));
    token.select();
  };
  return [h("form.row", { onsubmit }, token, send), problems];
}

/** `query` has `next`, the address to come back to, and may have an `invitation`. */
export function providerLink(label, query) {
  return h("a.button.primary.provider", { href: `/auth/login?${new URLSearchParams(query)}`, "data-focus": true }, label, icon("arrow"));
}

/** `methods` is the reply of `/auth/methods`. `hasEnded` says that someone was signed in on this page until now. */
export function signInPage(methods, hasEnded) {
  setTitle("Sign in");
  const page = (...parts) => h(".view.sign-in", empty(...parts));
  if (!methods.has_accounts) {
    const about = "Enter the value of ODR_SERVER_TOKEN that it was started with.";
    return page("info", "This server needs its token", about, tokenForm(methods));
  }
  const title = hasEnded ? "Your session has ended" : "Sign in";
  const comfort = hasEnded && "Sign in again to come back to this page. Your runs go on meanwhile.";
  if (!methods.provider) {
    return page("person", title, comfort || "Enter your personal token. Whoever runs this server can make you one.", tokenForm(methods));
  }
  return page(
    "person",
    title,
    comfort || "Use your organisation's account. If you are new here, ask an owner of your group for an invitation.",
    providerLink(`Sign in with ${methods.provider}`, { next: `/${location.search}${location.hash}` }),
    h("details.fold.other-way", h("summary", icon("right"), "Use a token instead"), tokenForm(methods)),
  );
}

/** Ends the session, or throws. Nothing that was typed or shown may be left for the next person. */
export async function leave({ everywhere = false, next = "/#/" } = {}) {
  await closeSession(everywhere).catch((error) => error.status === 401 || Promise.reject(error));
  sessionStorage.clear();
  history.replaceState(null, "", next);
  location.reload();
}

export function signOut(options) {
  const complain = (error) => document.querySelector("main > *").prepend(notice("bad", `You are still signed in. ${error.message}`));
  leave(options).catch(complain);
}
