// The left column: what was read, how it is spread over domains, and what is known of each publisher.

import { fill, h, setText, sync } from "../dom.js";
import { capital, count, shortAddress } from "../format.js";
import { button, dot, meter } from "../parts.js";

const PAGE = 30;
const DOMAINS = 5;

export const hostName = (source) => source.host || "Your files";

/** It rests on the address alone, so it names the kind of publisher rather than grading the page. */
export function qualityNote({ host, quality }) {
  if (!host || !quality) return null;
  const tone = quality.caution ? "warn" : quality.score >= 0.7 ? "good" : "plain";
  const title = `${quality.reasons.join("; ")} (${quality.score.toFixed(2)} of 1, from the address alone)`;
  return h(
    "span.quality",
    { title },
    dot(tone),
    h("span.one-line", capital(quality.caution || quality.reasons[0] || "unrated")),
  );
}

export class Sources {
  #open;
  #all = [];
  #most = PAGE;
  #nodes = new Map();
  #count = h("span");
  #spread = h("ul.spread", { "aria-label": "Sources by domain" });
  #list = h("ul.source-list");
  #none = h("p.muted.small", "Pages and files appear here as they are read.");
  #more = button(
    ".quiet",
    () => {
      this.#most += PAGE;
      this.#drawList();
    },
    "Show more",
  );

  constructor(open) {
    this.#open = open;
    this.#more.hidden = true;
    this.element = h(
      "section.sources",
      h("h2.label", "Sources", this.#count),
      this.#none,
      this.#spread,
      this.#list,
      this.#more,
    );
  }

  draw(sources) {
    if (sources.size === this.#all.length) return;
    this.#all = [...sources.values()].reverse();
    const hosts = [...Map.groupBy(this.#all, hostName)]
      .map(([host, found]) => [host, found.length])
      .sort((a, b) => b[1] - a[1]);
    const rest = hosts.splice(DOMAINS);
    if (rest.length) hosts.push([count(rest.length, "other domain"), rest.reduce((sum, [, n]) => sum + n, 0)]);
    fill(
      this.#spread,
      hosts.map(([host, n]) => h("li", h("span.one-line", host), meter(n / sources.size), h("span", n))),
    );
    setText(this.#count, String(sources.size));
    this.#none.hidden = sources.size > 0;
    this.#drawList();
  }

  #drawList() {
    const item = (source) =>
      h(
        "li",
        h(
          "button",
          { type: "button", onclick: () => this.#open(source.source_id) },
          h("span.title.clamp", source.title || shortAddress(source.url)),
          h("span.one-line", source.host || shortAddress(source.url)),
          qualityNote(source),
        ),
      );
    this.#nodes = new Map(
      this.#all.slice(0, this.#most).map((source) => [source, this.#nodes.get(source) ?? item(source)]),
    );
    sync(this.#list, [...this.#nodes.values()]);
    this.#more.hidden = this.#all.length <= this.#most;
  }
}
