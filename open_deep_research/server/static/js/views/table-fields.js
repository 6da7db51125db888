// The part of the Ask form that describes a table.

import { upload } from "../api.js";
import { h, sync } from "../dom.js";

const lines = (box) => box.value.split("\n").map((line) => line.trim()).filter(Boolean);
const field = (label, control, hint) => h("label.option", h("span", label), control, hint && h("span", hint));

export function tableFields() {
  const box = (placeholder) => h("textarea.field", { rows: 4, dir: "auto", placeholder });
  const rows = box("Forth Bridge\nTay Bridge");
  const columns = box("Opened: When was it opened?\nLength [number, m]: How long is it?");
  const file = h("input", { type: "file", accept: ".csv,.tsv,.txt,.xlsx" });
  const pilot = h("input.field", { type: "number", min: 1, step: 1, placeholder: "All rows" });
  columns.required = true;
  const fields = h(
    "fieldset.table-fields",
    field("Rows, one on a line", rows, "With none, research finds them."),
    field("Columns, one on a line", columns, "A name, and a question if it needs one."),
    field("File of rows (CSV, Excel or text)", file),
    field("Pilot", pilot, "Try this many rows, and estimate the rest."),
  );
  const element = h("div");
  // Taken out of the form, or the browser would ask for a hidden field. What was typed is kept.
  const show = (shown) => sync(element, shown ? [fields] : []);
  const request = async () => ({
    rows: lines(rows),
    columns: lines(columns),
    pilot: Number(pilot.value),
    rows_upload: file.files.length ? (await upload(file.files[0])).upload_id : undefined,
  });
  return { element, show, request };
}
