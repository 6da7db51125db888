// Pieces of a note that its card, its page and the graph share.

import { runAddress } from "../address.js";
import { h, isWeb, outsideLink } from "../dom.js";
import { moment, shortAddress } from "../format.js";
import { badge, facts } from "../parts.js";
import { readable } from "../readable.js";

const WIKILINK = /\[\[([^[\]\n]{1,300})\]\]/;

export const notePath = (id) => `/library/notes/${encodeURIComponent(id)}`;
export const noteAddress = (id) => `#${notePath(id)}`;

/** What `folder/name#heading|label` shows, and the note that it names if there is one. */
function resolve(link, note) {
  const [target, label] = link.split("|");
  const name = target.split("#")[0].split("/").at(-1).trim().replace(/\.md$/, "");
  const linked = Object.hasOwn(note.links, name) ? note.links[name] : null;
  return { linked, label: label ?? linked?.title ?? target };
}

/** A text of `note` with each `[[link]]` as its label, for a place where there can be no link. */
export function withLabels(text, note) {
  return text.replace(new RegExp(WIKILINK, "g"), (_, link) => resolve(link, note).label);
}

/** Turns each `[[link]]` in an element that shows `note` into a link. Code stays as it is. */
export function withLinks(element, note) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  const anchor = ({ linked, label }) =>
    linked
      ? h("a", { href: noteAddress(linked.note_id) }, label)
      : h("span.dead-link", { title: "No note has this name" }, label);
  for (const text of texts.filter((each) => WIKILINK.test(each.data) && !each.parentElement.closest("code, a"))) {
    text.replaceWith(...text.data.split(WIKILINK).map((part, at) => (at % 2 ? anchor(resolve(part, note)) : part)));
  }
  return element;
}

export function noteNames(notes) {
  const item = ({ note_id, title }) => h("li", h("a", { href: noteAddress(note_id), dir: "auto" }, title));
  return h("ul.names", notes.map(item));
}

/** The quotes, under the page or file that they are from. A browser opens no `file:` link, so we show those. */
export function quotes(note) {
  const numbered = note.sources.map((source, index) => ({ ...source, number: index + 1 }));
  const inPlace = (number, text) => h("a", { href: `${noteAddress(note.note_id)}/source?number=${number}` }, text);
  const quote = ({ url, quote, locator, number }) =>
    quote &&
    h(
      "blockquote",
      { dir: "auto", tabindex: -1, "data-number": number },
      readable(quote),
      locator && h("p.muted.small", isWeb(url) ? locator : inPlace(number, locator)),
    );
  const source = (own) => {
    const [{ url, title, number }] = own;
    const name = title || shortAddress(url);
    return h("li", isWeb(url) ? outsideLink(url, name) : inPlace(number, name), own.map(quote));
  };
  return h("ul.quotes", [...Map.groupBy(numbered, ({ url }) => url.split("#")[0]).values()].map(source));
}

export function labels(note) {
  const topic = (name) => h("a.chip", { href: `#/library?${new URLSearchParams({ topic: name })}` }, name);
  return h(".row", badge(note.confidence), note.stale && badge("stale"), note.topics.map(topic));
}

export function origin(note) {
  return facts(moment(note.created, false), note.run_id && h("a", { href: runAddress(note.run_id) }, "Open the run"));
}
