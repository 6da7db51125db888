// Pieces that several views share.

import { fill, h, icon } from "./dom.js";
import { capital } from "./format.js";

const TONES = {
  good: ["answered", "supported", "correct", "checked", "verified"],
  warn: ["partial", "partly supported", "waiting", "interrupted", "stopped", "limit_reached", "stale"],
  bad: ["failed", "unreadable", "disputed", "wrong_answer", "error"],
  live: ["running", "queued"],
};

export const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "plain";
export const nameOf = (state) => capital(state.replaceAll("_", " "));
export const badge = (state) => h("span.badge", { "data-tone": toneOf(state) }, nameOf(state));
export const dot = (tone) => h("span.dot", { "data-tone": tone });
export const facts = (...items) =>
  h(
    ".facts",
    items.filter(Boolean).map((item) => h("span", item)),
  );
export const stat = (name, value) => h("div", h("dt", name), h("dd", value));

export const field = (label, control) => h("label.option", h("span", label), control);

export function announce(text) {
  document.getElementById("announcer").textContent = text;
}

export function setTitle(title) {
  document.title = `${title} · Open Deep Research`;
}

export function viewHead(title, about, ...tools) {
  setTitle(title);
  return h("header.view-head", h("div", h("h1", title), h("p", about)), tools);
}

export function notice(tone, text, ...actions) {
  const sign = icon(tone === "bad" || tone === "warn" ? "alert" : "info");
  return h(".notice", { "data-tone": tone, role: tone === "bad" ? "alert" : null }, sign, h("p", text), actions);
}

export function empty(sign, title, text, ...actions) {
  return h(".empty", icon(sign), h("h2", title), h("p", text), actions);
}

export function button(kinds, onclick, ...children) {
  return h(`button.button${kinds}`, { type: "button", onclick }, children);
}

/** A list that drops down from `summary`. Escape and a click elsewhere close it. */
export function menu(summary, items, signal) {
  const element = h("details.menu", summary, h("ul.card", items));
  const staysOpen = (target) => summary.contains(target) || (element.contains(target) && target.matches("input"));
  addEventListener("click", (event) => staysOpen(event.target) || (element.open = false), { signal });
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    element.open = false;
    summary.focus();
  });
  return element;
}

/** Radio buttons in a row. `options` maps each value to its label. */
export function segments(name, options, chosen, onChange) {
  const choices = Object.entries(options).map(([value, label]) =>
    h("label", h("input", { type: "radio", name, value, checked: value === chosen }), label),
  );
  const onchange = (event) => onChange?.(event.target.value);
  return h(".segments", { role: "radiogroup", "aria-label": capital(name), onchange }, choices);
}

export function setMeter(element, share) {
  element.firstChild.style.width = `${Math.min(1, share) * 100}%`;
  return element;
}

export const meter = (share = 0) => setMeter(h(".meter", { "aria-hidden": "true" }, h("div")), share);

/** Runs `work` with its button off, and shows in `problems` what went wrong. */
export async function attempt(control, problems, work) {
  if (control.disabled) return;
  control.disabled = true;
  fill(problems);
  try {
    await work();
  } catch (error) {
    if (error.name === "AbortError") return;
    const problem = notice(error.status === 429 ? "warn" : "bad", error.message);
    problem.role = "alert";
    fill(problems, problem);
  } finally {
    control.disabled = false;
    // A disabled control loses the focus.
    if (document.activeElement === document.body) control.focus({ preventScroll: true });
  }
}

/** A text box in which Enter sends its form, and Shift+Enter makes a new line. */
export function questionBox(label, placeholder) {
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  };
  return h("textarea", { "aria-label": label, placeholder, required: true, rows: 1, dir: "auto", onkeydown });
}
