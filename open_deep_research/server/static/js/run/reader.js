// The panel that shows a stored source, opened at the cited passage.

import { current, onQueryChange, remember, stepTo } from "../address.js";
import { get, runPath } from "../api.js";
import { fill, h, icon, isWeb, outsideLink } from "../dom.js";
import { count, moment, shortAddress } from "../format.js";
import { badge, facts, notice } from "../parts.js";
import { readable } from "../readable.js";
import { inOrder, sentenceAt } from "./claims.js";
import { qualityNote } from "./sources.js";

const ROOM_BESIDE = "(min-width: 1100px)";

function verdicts(claims) {
  const item = (claim) =>
    h(
      "li",
      badge(claim.status),
      h("p.claim", { dir: "auto" }, claim.text),
      h("p.muted.small", claim.reason),
    );
  const unchecked = h(
    "li",
    badge("unchecked"),
    h("p.muted.small", "The passage is as it was stored. Whether it supports the answer was not checked."),
  );
  return h("ul.verdicts", { tabindex: 0, "aria-label": "Verdicts" }, claims.length ? claims.map(item) : unchecked);
}

function inputs(numbers, open) {
  const marker = (number) => h("button.cite", { type: "button", onclick: () => open(number) }, number);
  return numbers.length > 0 && h("p.muted.small", "Its inputs are from ", numbers.map(marker));
}

function sourceParts(source, claims, open) {
  const { before, quote, after } = source;
  const omitted = (n) => n > 0 && h("p.omitted", `${count(n, "more character")} in the stored copy`);
  const address = [h("span.one-line", shortAddress(source.url)), isWeb(source.url) && icon("external")];
  return [
    h(
      ".about",
      h("h2", { dir: "auto" }, source.title || shortAddress(source.url)),
      outsideLink(source.url, address),
      facts(
        qualityNote(source),
        source.locator,
        `Stored ${moment(source.retrieved_at, false)}`,
        source.archived_at && `As of ${moment(source.archived_at, false)}`,
      ),
      inputs(source.inputs, open),
    ),
    claims && verdicts(claims),
    h(
      ".source-text",
      { tabindex: 0, dir: "auto", role: "document", "aria-label": "Stored text" },
      omitted(source.omitted_before),
      readable(before + quote + after, [before.length, before.length + quote.length]),
      omitted(source.omitted_after),
    ),
  ];
}

function scrollToQuote(text) {
  const passage = text?.querySelector("mark");
  if (!passage) return;
  const [place, frame] = [passage.getBoundingClientRect(), text.getBoundingClientRect()];
  // A row means little without the head of its table.
  const table = passage.closest(".text-table");
  const top = table && place.top - table.getBoundingClientRect().top < frame.height / 2 ? table.getBoundingClientRect().top : place.top;
  text.scrollTop = top - frame.top - 72;
  if (table && place.right > frame.right) table.scrollLeft = place.left - frame.left - frame.width / 2;
}

export class Reader {
  /** How many citations there are to step through. */
  citations = 0;
  #id;
  #signal;
  #opener;
  #number = 0;
  #asked = 0;
  #title = h("p.label");
  #body = h(".reader-body");
  #previous = this.#tool("Previous citation", "left", () => this.#step(-1));
  #next = this.#tool("Next citation", "right", () => this.#step(1));

  constructor(id, signal) {
    this.#id = id;
    this.#signal = signal;
    const close = this.#tool("Close", "close", () => this.element.close());
    close.autofocus = true;
    this.element = h(
      "dialog.reader",
      { "aria-label": "Source", onclose: () => this.#closed() },
      h("header", this.#title, this.#previous, this.#next, close),
      this.#body,
    );
    addEventListener("keydown", (event) => event.key === "Escape" && this.element.close(), { signal });
    // Back and Forward only close and open the source. The page under it keeps its place.
    onQueryChange((query) => this.restore(query), signal);
  }

  restore(query) {
    if (query.has("cite")) this.openCitation(Number(query.get("cite")));
    else if (query.has("source")) this.openSource(query.get("source"));
    else this.element.close();
  }

  /** Opens the citation of a marker, with the verdict on the marker's own sentence first. */
  openMarker(marker) {
    const number = Number(marker.dataset.citation);
    this.#note({ cite: number, source: null });
    return this.#open(`citations/${number}`, number, (claims) => inOrder(claims, sentenceAt(marker)));
  }

  /** `claim` is the one value whose verdict to show, of all that may rest on the citation. */
  openCitation(number, claim) {
    this.#note({ cite: number, source: null });
    return this.#open(`citations/${number}`, number, claim ? () => [claim] : inOrder);
  }

  openSource(id, span, claim) {
    this.#note({ cite: null, source: id });
    const range = span ? `?start=${span.start}&end=${span.end}` : "";
    return this.#open(`sources/${encodeURIComponent(id)}${range}`, 0, () => claim && [claim]);
  }

  /** A source that covers the page looks like a page of its own, so it gets a step in the history. */
  #note(place) {
    const { query } = current();
    const isNoted = query.has("cite") || query.has("source");
    if (isNoted || matchMedia(ROOM_BESIDE).matches) remember(place);
    else stepTo(place, { isSource: true });
  }

  #tool(label, sign, onclick) {
    return h("button.button.quiet", { type: "button", "aria-label": label, onclick }, icon(sign));
  }

  #step(by) {
    this.openCitation(((this.#number - 1 + by + this.citations) % this.citations) + 1);
  }

  #mark(number) {
    this.#number = number;
    for (const marker of document.querySelectorAll("[data-citation]")) {
      marker.classList.toggle("current", Number(marker.dataset.citation) === number);
    }
  }

  /** `choose` gives the claims to show, of those that rest on the source. */
  async #open(path, number, choose) {
    const asked = ++this.#asked;
    if (!this.element.contains(document.activeElement)) this.#opener = document.activeElement;
    this.#mark(number);
    this.#previous.hidden = this.#next.hidden = !number || this.citations < 2;
    fill(this.#title, number ? `Citation ${number} of ${this.citations}` : "Stored source");
    fill(this.#body, h("p.loading", "Loading…"));
    if (!this.element.open) this.element[matchMedia(ROOM_BESIDE).matches ? "show" : "showModal"]();
    const parts = await get(`${runPath(this.#id)}/${path}`, this.#signal).then(
      (source) => sourceParts(source, choose(source.claims), (input) => this.openCitation(input)),
      (error) => h(".about", notice("bad", error.message)),
    );
    if (asked !== this.#asked) return;
    scrollToQuote(fill(this.#body, parts).querySelector(".source-text"));
  }

  #closed() {
    if (this.#signal.aborted || this.element.open) return;
    if (history.state?.isSource) history.back();
    else remember({ cite: null, source: null });
    this.#mark(0);
    this.#opener?.focus({ preventScroll: true });
  }
}
