import { redraw } from "../address.js";
import { get, remove, signIn } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { attempt, empty, notice, setTitle } from "../parts.js";

const WRONG = "That token is wrong.";
const signOutButton = document.getElementById("sign-out");

async function enter(token) {
  // No token has other characters, and the browser would refuse to send them.
  if (!/^[!-~]+$/.test(token)) throw new Error(WRONG);
  await signIn(token).catch((error) => Promise.reject(error.status === 401 ? new Error(WRONG) : error));
  signOutButton.hidden = false;
  redraw();
}

export function signInForm() {
  setTitle("Sign in");
  signOutButton.hidden = true;
  const token = h("input.field", { type: "password", required: true, "aria-label": "Token", "data-focus": true });
  const send = h("button.button.primary", "Sign in");
  const problems = h("div");
  const onsubmit = async (event) => {
    event.preventDefault();
    await attempt(send, problems, () => enter(token.value.trim()));
    token.select();
  };
  const about = "Enter the value of ODR_SERVER_TOKEN that it was started with.";
  return h(
    ".view.sign-in",
    empty("info", "This server needs its token", about, h("form.row", { onsubmit }, token, send), problems),
  );
}

async function signOut() {
  try {
    await remove("/session");
  } catch (error) {
    const failure = notice("bad", `You are still signed in. ${error.message}`);
    if (error.status !== 401) return document.querySelector("main > *").prepend(failure);
  }
  // Nothing that was typed or shown may be left for the next person.
  sessionStorage.clear();
  history.replaceState(null, "", "#/");
  location.reload();
}

/** Shows the button for signing out, if the server has a token. */
export async function offerSignOut() {
  fill(signOutButton, icon("leave"), h("span", "Sign out")).addEventListener("click", signOut);
  const session = await get("/session").catch(() => null);
  if (session?.signed_in) signOutButton.hidden = false;
}
