// Markdown as nodes. Headings, tables and emphasis are set apart, and the targets of links left out.

import { h } from "./dom.js";

const LINK = /!?\[([^[\]\n]{0,300})\]\([^()\s]{0,2000}\)/g;
const BLOCK = /^(?<fence>`{3,})\w*\n(?<code>[^]*?)\n\k<fence>$\n*|^(?:\|.*\|[ \t]*$\n?)+\n*/dgm;
const ROW = /^\|.*\|/gm;
const CELL = /(?<=\|)(?:\\.|[^\\|])*(?=\|)/g;
const RULE = /^[|\s:]*-[-|\s:]*$/;
const SET_APART = /(^#{1,6} .*|(?<![\w*])\*\*?\p{L}[^*\n]{0,200}(?<=\S)\*\*?(?![\w*]))/mu;

function inline(markdown) {
  return markdown
    .replace(LINK, "$1")
    .split(SET_APART)
    .map((part, index) => {
      if (index % 2 === 0) return part;
      return part.startsWith("#") ? h("b", part.replace(/^#+ /, "")) : h("em", part.replaceAll("*", ""));
    });
}

const inCell = (markdown) => inline(markdown.replaceAll("\\|", "|").replace(/<br ?\/?>/g, "\n"));

/** `part(start, end, show)` gives the nodes for a range of the whole text. */
function table(block, part) {
  const rows = [...block[0].matchAll(ROW)];
  const row = (found, tag) =>
    h(
      "tr",
      [...found[0].matchAll(CELL)].map((cell) => {
        const start = block.index + found.index + cell.index + cell[0].length - cell[0].trimStart().length;
        return h(tag, part(start, start + cell[0].trim().length, inCell));
      }),
    );
  // A long table may have been cut off above.
  const hasHead = RULE.test(rows[1]?.[0] ?? "");
  const head = hasHead && h("thead", row(rows[0], "th"));
  const body = rows.slice(hasHead ? 2 : 0).map((found) => row(found, "td"));
  return h(".text-table", { tabindex: 0, role: "group", "aria-label": "Table" }, h("table", head, h("tbody", body)));
}

/** The range `quoted` is marked. It may start or end anywhere, as in the middle of a table. */
export function readable(text, quoted = [0, 0]) {
  function part(start, end, show) {
    const [from, to] = quoted.map((at) => Math.min(Math.max(at, start), end));
    const marked = text.slice(from, to);
    return [show(text.slice(start, from)), marked.trim() ? h("mark", show(marked)) : marked, show(text.slice(to, end))];
  }
  const nodes = [];
  let done = 0;
  for (const block of text.matchAll(BLOCK)) {
    const { code } = block.indices.groups;
    nodes.push(part(done, block.index, inline), code ? h("pre.code", part(...code, String)) : table(block, part));
    done = block.index + block[0].length;
  }
  return [nodes, part(done, text.length, inline)].flat(Infinity);
}
