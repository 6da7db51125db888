// Pieces that the pages for accounts share.

import { fill, h, icon } from "../dom.js";
import { capital, count } from "../format.js";
import { announce, button, field, notice } from "../parts.js";
import { ROLES } from "../session.js";

export const name = (text) => h("bdi", text);
export const titled = (title, about) => h("div", h("b", name(title)), about && h("p.muted.small", name(about)));
export const nothingYet = (text) => h("p.card.nothing.muted", text);

export function section(title, about, tools, ...content) {
  const head = h("header", h("div", h("h2", title), about && h("p.muted", about)), tools && h(".row", tools));
  return h("section.part", head, content);
}

/** `options` is a list of `[value, label]`. */
export function select(attributes, options, chosen) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select.field", attributes, options.map(option));
}

export const textField = (label, attributes) =>
  field(label, h("input.field", { maxlength: 100, dir: "auto", autocomplete: "off", ...attributes }));

export const daysField = (choices, chosen) =>
  field("Expires after", select({ name: "days" }, choices.map((days) => [days, count(days, "day")]), chosen));

/** `options` is a list of `[value, label, about]`. */
export function choices(legend, type, fieldName, options, chosen) {
  const choice = ([value, label, about]) =>
    h(
      "label",
      h("input", { type, name: fieldName, value, checked: chosen.includes(value) }),
      h("span", label, about && h("span.muted.small", about)),
    );
  return h("fieldset.choice-list", { "data-type": type }, h("legend", legend), options.map(choice));
}

export function roleChoices(chosen) {
  const options = Object.entries(ROLES).map(([role, about]) => [role, capital(role), about]);
  return choices("Role", "radio", "role", options, [chosen]);
}

/** A button in a table's row. `subject` tells it from those of the other rows, for a screen reader. */
export function rowButton(label, subject, onclick) {
  return h("button.button.quiet", { type: "button", "aria-label": `${label} ${subject}`, onclick }, label);
}

/** A column is `{title, cell, kind}`. On a phone each row becomes a block, whose cells carry their titles. */
export function table(label, columns, rows) {
  const head = ({ title, kind }) => h("th", { scope: "col", class: kind }, kind === "actions" ? h("span.unseen", "Actions") : title);
  const line = (row) => h("tr", columns.map(({ title, cell, kind }) => h("td", { "data-title": title, class: kind }, cell(row))));
  return h(".card.listing", h("table", { "aria-label": label }, h("thead", h("tr", columns.map(head))), h("tbody", rows.map(line))));
}

/** Shows `draw(await load(), refresh)`. A refresh keeps the scroll, and the focus if its control is still there. */
export async function refreshable(load, draw) {
  const [element, problems] = [h("div", { tabindex: -1 }), h("div")];
  const nameOf = (control) => control.ariaLabel ?? control.textContent;
  let latest = 0;
  async function refresh() {
    const mine = ++latest;
    try {
      const loaded = await load();
      if (mine !== latest) return;
      const focused = element.contains(document.activeElement) && nameOf(document.activeElement);
      fill(element, fill(problems), draw(loaded, refresh));
      const same = [...element.querySelectorAll("button, a, select")].find((each) => nameOf(each) === focused);
      if (focused) (same ?? element).focus({ preventScroll: true });
    } catch (error) {
      if (error.name !== "AbortError") fill(problems, notice("warn", `This may be out of date. ${error.message}`));
    }
  }
  return fill(element, problems, draw(await load(), refresh));
}

export function copyField(label, value) {
  const text = h("input.field", { readonly: true, value, "aria-label": label, onfocus: () => text.select() });
  async function copy() {
    try {
      await navigator.clipboard.writeText(value);
      fill(control, icon("check"), "Copied");
      announce("Copied");
    } catch {
      // There is no clipboard without TLS, or the browser refuses it.
      text.focus();
      fill(hint, "It is selected: copy it with the keyboard or the menu.");
    }
  }
  const [control, hint] = [button(".primary", copy, icon("copy"), "Copy"), h("p.muted.small", { role: "status" })];
  return [h(".copy", text, control), hint];
}

/** For a secret of which the server keeps only a hash. */
export const shownOnce = (label, value, about) => [
  h("p.subject", about),
  copyField(label, value),
  notice("warn", "Copy it now. It is not shown again."),
];
