import { h } from "./dom.js";

const LINK = /!?\[([^[\]\n]{0,300})\]\([^()\s]{0,2000}\)/g;
const CODE = /^(`{3,})python\n([^]*)\n\1$/m;
const SET_APART = /(^#{1,6} .*|^(?:\|.*\n?)+|(?<![\w*])\*\*?\p{L}[^*\n]{0,200}(?<=\S)\*\*?(?![\w*]))/mu;

/** A computation's stored text, which ends in its code. The code is shown as it is. */
export function withCode(markdown) {
  const found = CODE.exec(markdown);
  return found ? [readable(markdown.slice(0, found.index)), h("pre.code", found[2])].flat() : readable(markdown);
}

/** Markdown as text nodes. Headings, tables and emphasis are set apart, and the targets of links left out. */
export function readable(markdown) {
  return markdown
    .replace(LINK, "$1")
    .split(SET_APART)
    .map((part, index) => {
      if (index % 2 === 0) return part;
      if (part.startsWith("|")) return h("pre", part);
      return part.startsWith("#") ? h("b", part.replace(/^#+ /, "")) : h("em", part.replaceAll("*", ""));
    });
}
