// Values with their evidence: a table that fills as its rows end, a finished table, and a typed answer.

import { fill, h, icon, setText } from "../dom.js";
import { count } from "../format.js";
import { button, nameOf, toneOf } from "../parts.js";

const ROWS_AT_ONCE = 200;

const step = (key) => `/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`;
const isNested = (value) => value !== null && typeof value === "object";
const isDoubtful = (evidence) => evidence && !["supported", "unknown"].includes(evidence.status);
const isFigure = ({ kind }) => kind === "number" || kind === "date";

export const hasData = (result) => Boolean(result.table) || Object.keys(result.fields).length > 0;

// A smaller number may be a year.
const isLarge = (value) => typeof value === "number" && Math.abs(value) >= 10000;

function words(value, grouped = isLarge(value)) {
  if (typeof value === "boolean") return value ? "Yes" : "No";
  return grouped && typeof value === "number" ? value.toLocaleString("en", { maximumFractionDigits: 20 }) : String(value);
}

/** One value. `open(number, claim)` shows a citation with the verdict on this value. */
function valueOf(value, evidence, label, open, grouped) {
  if (value === null || value === undefined) {
    const unknown = h("span.muted", "Unknown");
    if (!evidence?.reason) return unknown;
    return h("details.unknown", h("summary", unknown), h("p.reason", { dir: "auto" }, evidence.reason));
  }
  const shown = [words(value, grouped), evidence?.unit].filter(Boolean).join(" ");
  const text = h("span.words", { dir: "auto" }, shown);
  const doubt = isDoubtful(evidence) && h("span.doubt", { title: evidence.reason }, icon("alert"), nameOf(evidence.status));
  if (!evidence?.citations.length) return [text, doubt];
  const claim = { text: `${label}: ${shown}`, status: evidence.status, reason: evidence.reason };
  const [first, ...others] = evidence.citations;
  const opener = (selector, number, title, content) =>
    h(selector, { type: "button", title, onclick: () => open(number, claim) }, content);
  return [
    opener("button.value", first, "Open its source", text),
    others.map((number, at) => opener("button.cite", number, "Open another source", `+${at + 1}`)),
    doubt,
  ];
}

const toneFor = (evidence) => isDoubtful(evidence) && (toneOf(evidence.status) === "bad" ? "bad" : "warn");

function headingOf(column) {
  const unit = column.unit && !column.name.includes(`${column.unit})`) && h("span.unit", ` (${column.unit})`);
  return h("th", { scope: "col", title: column.question || null, class: isFigure(column) && "figure" }, column.name, unit);
}

/** The cells of a row. The first column heads it. */
function cellsOf(columns, data, evidenceOf, open) {
  const name = data[columns[0].key];
  return columns.map((column, at) => {
    const evidence = evidenceOf(column.key);
    const attributes = { scope: !at && "row", class: isFigure(column) && "figure", "data-tone": toneFor(evidence) };
    const label = at && name != null ? `${name} · ${column.name}` : column.name;
    return h(at ? "td" : "th", attributes, valueOf(data[column.key], evidence, label, open, column.grouped));
  });
}

/** A table that holds only the rows that someone has asked to see. */
function sheet(columns, length, rowAt) {
  const body = h("tbody");
  function extend() {
    const end = Math.min(length, body.rows.length + ROWS_AT_ONCE);
    for (let index = body.rows.length; index < end; index++) body.append(rowAt(index));
    more.hidden = end === length;
    setText(more, `Show more (${count(length - end, "row")} left)`);
  }
  const more = button(".more", extend);
  extend();
  const table = h("table", h("thead", h("tr", columns.map(headingOf))), body);
  return { body, element: [h(".sheet.card", { tabindex: 0, role: "region", "aria-label": "Table" }, table), more] };
}

const columnsOf = (table) => [{ key: "name", name: "Name" }, ...table.columns.map((each) => ({ ...each, key: each.name }))];

/** The table of a run in progress. Only the rows that changed are drawn again. */
export class LiveTable {
  element = h(".live-table");
  #open;
  #table = null;
  #body;
  #drawn = new Map();

  /** `open(citation, claim)` shows a source at a citation that has no number yet. */
  constructor(open) {
    this.#open = open;
  }

  draw(table) {
    if (table !== this.#table) {
      this.#table = table;
      this.#drawn.clear();
      const made = table && sheet(columnsOf(table.shape), table.names.length, (index) => this.#row(index));
      this.#body = made?.body;
      fill(this.element, made?.element);
    }
    for (const [index, row] of table?.rows ?? []) {
      if (this.#drawn.get(index) !== row) this.#body.rows[index]?.replaceWith(this.#row(index));
    }
  }

  #row(index) {
    const [row, columns] = [this.#table.rows.get(index), columnsOf(this.#table.shape)];
    this.#drawn.set(index, row);
    if (!row) {
      const blanks = columns.slice(1).map((column) => h("td", { class: isFigure(column) && "figure" }, h("span.blank")));
      return h("tr.pending", h("th", { scope: "row", dir: "auto" }, this.#table.names[index]), blanks);
    }
    const open = (number, claim) => this.#open(row.citations[number - 1], claim);
    const evidenceOf = (key) => (Object.hasOwn(row.fields, key) ? row.fields[key] : null);
    return h("tr", cellsOf(columns, row.data, evidenceOf, open));
  }
}

/** The keys of an object. An unknown value that may not be null is in `fields` alone. */
function keysOf(object, place, fields) {
  const rests = Object.keys(fields).filter((each) => each.startsWith(`${place}/`));
  const named = rests.map((each) => each.slice(place.length + 1).split("/")[0]);
  return [...new Set([...Object.keys(object), ...named.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"))])];
}

function rowsOf(given, rows, place, fields, open) {
  const columns = given.map((column) => ({ ...column, grouped: rows.some((row) => isLarge(row[column.key])) }));
  const rowAt = (index) => h("tr", cellsOf(columns, rows[index], (key) => fields[place + step(index) + step(key)], open));
  return sheet(columns, rows.length, rowAt).element;
}

/** An object is a list of fields, and a list of flat objects is a table. */
function typed(data, place, label, fields, open) {
  const isEmptyList = Array.isArray(data) && !data.length;
  if (!isNested(data) || isEmptyList) {
    const evidence = fields[place];
    return h(".single", { "data-tone": toneFor(evidence) }, valueOf(isEmptyList ? null : data, evidence, label, open));
  }
  const member = (key, name) => typed(Object.hasOwn(data, key) ? data[key] : null, place + step(key), name, fields, open);
  if (!Array.isArray(data)) {
    const entry = (key) => h("div", h("dt", { dir: "auto" }, key), h("dd", member(key, key)));
    return h("dl.record", keysOf(data, place, fields).map(entry));
  }
  const isFlat = (item) => isNested(item) && !Array.isArray(item) && !Object.values(item).some(isNested);
  const keys = data.every(isFlat) ? [...new Set(data.flatMap((item, at) => keysOf(item, place + step(at), fields)))] : [];
  if (!keys.length) return h("ol.values", [...data.keys()].map((at) => h("li", member(at, label))));
  const kindOf = (key) => (data.every((item) => typeof (item[key] ?? 0) === "number") ? "number" : "text");
  return rowsOf(keys.map((key) => ({ key, name: key, kind: kindOf(key) })), data, place, fields, open);
}

/** A finished table or typed answer. `open(number, claim)` shows one of the result's citations. */
export function dataView({ table, data, answer, fields }, open) {
  if (table) return h(".data", data.length > 0 && rowsOf(columnsOf(table), data, "", fields, open));
  // What was found is in `answer` even when it does not meet the schema.
  const found = data ?? (answer ? JSON.parse(answer) : "" in fields ? null : {});
  return h(".data.typed", typed(found, "", "Answer", fields, open));
}
