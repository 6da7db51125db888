import { redraw } from "../address.js";
import { signIn } from "../api.js";
import { h } from "../dom.js";
import { attempt, empty, setTitle } from "../parts.js";

export function signInForm() {
  setTitle("Sign in");
  const token = h("input.field", { type: "password", required: true, "aria-label": "Token", "data-focus": true });
  const send = h("button.button.primary", "Sign in");
  const problems = h("div");
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(send, problems, () => signIn(token.value.trim()).then(redraw));
  };
  const about = "Enter the value of ODR_SERVER_TOKEN that it was started with.";
  return h(
    ".view",
    empty("info", "This server needs its token", about, h("form.row", { onsubmit }, token, send), problems),
  );
}
