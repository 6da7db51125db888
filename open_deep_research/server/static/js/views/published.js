// What the group has published, and one publication to read.

import { name, refreshable, rowButton, table } from "../account/parts.js";
import { AUDIENCES, publicationAddress, publicationPath, revoke } from "../account/publish.js";
import { runAddress } from "../address.js";
import { get } from "../api.js";
import { openDialog } from "../dialog.js";
import { h, icon, isWeb, outsideLink } from "../dom.js";
import { capital, clip, moment, shortAddress } from "../format.js";
import { badge, button, empty, facts, notice, setTitle, viewHead } from "../parts.js";
import { readable } from "../readable.js";
import { exportMenu, resultParts } from "../run/result.js";
import { hasRole, session } from "../session.js";

const PAGE = 50;
const audienceBadge = ({ audience }) => h("span.badge", { "data-tone": audience === "link" ? "warn" : "plain" }, AUDIENCES[audience]);

function listing(publications, refresh) {
  const title = (each) => [
    h("a.clamp.title", { href: publicationAddress(each.publication_id), dir: "auto" }, each.title),
    h("p.muted.small", capital(each.kind), each.published_by && [", published by ", name(each.published_by)]),
  ];
  const actions = (each) => each.can_revoke && rowButton("Revoke", clip(each.title, 80), () => revoke(each, refresh));
  const columns = [
    { title: "Title", cell: title },
    { title: "Readers", cell: audienceBadge },
    { title: "Published", cell: (each) => moment(each.published), kind: "time" },
    { kind: "actions", cell: actions },
  ];
  return table("Publications", columns, publications);
}

export async function publishedView({ show, query, signal }) {
  const run = query.get("run");
  let pages = 1;
  async function load() {
    const [asked, all] = [new URLSearchParams({ limit: PAGE, ...(run && { run_id: run }) }), []];
    for (let page = 1; ; page++) {
      const { publications, next } = await get(`/publications?${asked}`, signal);
      all.push(...publications);
      if (!next || page === pages) return { all, next };
      asked.set("before", next);
    }
  }
  function draw({ all, next }, refresh) {
    const how = hasRole("researcher") ? "Open a finished run and choose Publish." : "What researchers publish for the group appears here.";
    if (!all.length) return h(".card", empty("share", "Nothing is published", how));
    return [listing(all, refresh), next && button(".more", () => refresh(pages++), "Show older ones")];
  }
  const list = await refreshable(load, draw);
  const links = run && [h("a", { href: runAddress(run) }, "Open the run"), h("a", { href: "#/published" }, "Show all")];
  const head = viewHead("Published", ["Frozen copies of results in ", name(session.group.name), ", the newest first."]);
  show(h(".view", head, run && notice("plain", "The publications of one run.", links), list));
}

/** Takes the place of a run's reader. A publication has its quotes, but not its sources. */
function quoteReader({ citations, claims }) {
  function openCitation(number, value) {
    const { title, url, quote, locator } = citations[number - 1];
    const verdict = (claim) => h("li", badge(claim.status), h("p.claim", { dir: "auto" }, claim.text), claim.reason && h("p.muted.small", claim.reason));
    const citing = value ? [value] : claims.filter((claim) => claim.citations.includes(number));
    const content = h(
      "form",
      { method: "dialog" },
      h("h2", { dir: "auto" }, title || shortAddress(url)),
      facts(isWeb(url) ? outsideLink(url, clip(shortAddress(url), 70)) : shortAddress(url), locator),
      quote ? h("blockquote.quoted", { dir: "auto" }, readable(quote)) : h("p.muted", "No passage is quoted."),
      citing.length > 0 && h("ul.verdicts", citing.map(verdict)),
      h(".row.choices", h("button.button", { autofocus: true }, "Close")),
    );
    openDialog(`Citation ${number}`, content);
  }
  return { openCitation, openMarker: (marker) => openCitation(Number(marker.dataset.citation)) };
}

export async function publicationView({ show, id, signal }) {
  const [publication, { formats }] = await Promise.all([get(publicationPath(id), signal), get("/config", signal)]);
  const { title, kind, published, published_by: publisher, run_id: runId, result } = publication;
  setTitle(clip(title, 60));
  const about = facts(audienceBadge(publication), capital(kind), publisher && ["Published by ", name(publisher)], moment(published));
  const actions = [
    runId && h("a.button", { href: runAddress(runId) }, "Open the run"),
    exportMenu(publicationPath(id), result, formats, signal),
    publication.can_revoke && button(".danger", () => revoke(publication, () => location.replace("#/published")), icon("close"), "Revoke"),
  ];
  const head = h("header.run-head", h("div", h("h1", { dir: "auto", class: title.length > 90 && "long" }, title), about), h(".row", actions));
  show(h(".view.finished", head, resultParts(publication, quoteReader(result))));
}
