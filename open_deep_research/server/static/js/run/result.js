// A finished run: its text, sources and audit, and what can be done with it.

import { runAddress } from "../address.js";
import { apiAddress, post, runPath } from "../api.js";
import { h, icon, isWeb } from "../dom.js";
import { count, domainOf, percent, shortAddress } from "../format.js";
import { attempt, dot, menu, nameOf, notice, questionBox, segments, toneOf } from "../parts.js";
import { WORST_FIRST } from "./claims.js";
import { isRevisable } from "./revision.js";
import { dataView, hasData } from "./table.js";
import { limitsInWords } from "./ways-on.js";

const SHEETS = { xlsx: "Excel", csv: "CSV" };
const FORMATS = { pdf: "PDF", docx: "Word", md: "Markdown", html: "Web page", json: "JSON", bib: "BibTeX" };

function marker(element, number, result, reader) {
  const statuses = result.claims.filter((claim) => claim.citations.includes(number)).map((claim) => claim.status);
  const worst = WORST_FIRST.find((status) => statuses.includes(status));
  const { title = "", url = "" } = result.citations[number - 1] ?? {};
  element.textContent = element.dataset.citation = number;
  element.dataset.tone = ["bad", "warn"].includes(toneOf(worst)) ? toneOf(worst) : "live";
  element.title = title || shortAddress(url);
  element.ariaLabel = `Citation ${number}${worst ? `, ${worst}` : ""}`;
  element.addEventListener("click", () => reader.openMarker(element));
  return element;
}

/** A line may break on either side of a button, which would strand the marker or the full stop after it. */
function keepWithWord(cite) {
  const [before, after] = [cite.previousSibling, cite.nextSibling];
  const word = before instanceof Text ? before.splitText(before.data.search(/\S{0,20} ?$/)) : "";
  const stop = after instanceof Text && /^\p{P}/u.test(after.data) ? after.splitText(1).previousSibling : "";
  const group = h("span.cited-word");
  cite.replaceWith(group);
  group.append(word, cite, stop);
}

function data(result, reader) {
  // A table's explanation is plain text with Markdown's escapes.
  const summary = result.table && result.explanation.replace(/\\([!-/:-@[-`{-~])/g, "$1");
  const open = (number, claim) => reader.openCitation(number, claim);
  return [summary && h("p.table-summary", summary), dataView(result, open)];
}

function prose({ html, result }, reader) {
  if (hasData(result)) return data(result, reader);
  const text = h(".prose", { lang: /^[a-z]{2,3}(-\w+)*$/.exec(result.report?.language ?? "")?.[0] });
  // The one place where a string becomes markup: the server builds this body from escaped text.
  text.innerHTML = html;
  if (!result.report && result.answer)
    text.firstElementChild.classList.add(result.answer.length > 90 ? "long-answer" : "answer");
  for (const cite of text.querySelectorAll("button.cite")) {
    marker(cite, Number(cite.dataset.citation), result, reader);
    // A passage can bear out one sentence and not another. Here the audit's marks say which.
    cite.dataset.tone = "live";
    keepWithWord(cite);
  }
  for (const mark of text.querySelectorAll("mark.audit")) mark.textContent = mark.textContent.replace(/^\[|\]$/g, "");
  for (const link of text.querySelectorAll("a")) {
    if (isWeb(link.getAttribute("href"))) link.target = "_blank";
    else link.replaceWith(...link.childNodes);
  }
  return text;
}

function audit({ claims: checked, fields, report, attempts, agreement, confidence }) {
  const claims = checked.length ? checked : Object.values(fields);
  const removed = report?.removed_claims ?? 0;
  const groups = Map.groupBy(claims, (claim) => claim.status);
  const statuses = WORST_FIRST.filter((status) => groups.has(status)).reverse();
  const slice = (status) => {
    const element = h("span", { "data-tone": toneOf(status) });
    element.style.flexGrow = groups.get(status).length;
    return element;
  };
  const line = (status) => h("li", dot(toneOf(status)), nameOf(status), h("span", groups.get(status).length));
  return [
    claims.length + removed > 0 &&
      h(
        "section",
        h("h2.label", checked.length ? "Claims" : "Values", h("span", claims.length)),
        h(".tally", { "aria-hidden": "true" }, statuses.map(slice)),
        h("ul.legend", statuses.map(line), removed > 0 && h("li", "Removed as unsupported", h("span", removed))),
      ),
    attempts.length > 0 &&
      h(
        "section",
        h("h2.label", "Attempts", agreement !== null && h("span", `${percent(agreement)} agree`)),
        h(
          "ul.legend",
          attempts.map((answer) => h("li.clamp", answer || "No answer")),
        ),
      ),
    confidence !== null && h("section", h("h2.label", "Reader's confidence", h("span", percent(confidence)))),
  ];
}

function citedSources(result, reader) {
  const works = Map.groupBy(result.citations.keys(), (index) => result.citations[index].source_id);
  const item = (indexes) => {
    const { title, url } = result.citations[indexes[0]];
    return h(
      "li",
      h(
        "button.title.clamp",
        { type: "button", onclick: () => reader.openCitation(indexes[0] + 1) },
        title || shortAddress(url),
      ),
      h(
        ".row",
        h("span.one-line", isWeb(url) ? domainOf(url) : shortAddress(url)),
        indexes.map((index) => marker(h("button.cite", { type: "button" }), index + 1, result, reader)),
      ),
    );
  };
  return h(
    "section",
    h("h2.label", "Cited sources", h("span", works.size)),
    works.size
      ? h("ul.cited", [...works.values()].map(item))
      : h("p.muted.small", "Nothing is cited, so check this yourself."),
  );
}

/** What a follow-up or a revision keeps of the run, and what it cannot. */
function inheritance(run, config) {
  const lower = ([name, cap]) => [name, Math.min(cap ?? Infinity, config.limits[name] ?? Infinity)];
  const limits = Object.entries(run.limits).map(lower).filter(([, cap]) => cap < Infinity);
  const missing = run.missing_documents.join(", ");
  return h(
    "p.muted.small",
    limits.length > 0 && `It has ${limitsInWords(Object.fromEntries(limits))} of its own. `,
    missing && `It cannot search ${missing}, which this server was not given.`,
  );
}

export function followUp(run, config) {
  // It keeps the run's model, if this server offers it.
  const model = config.models.find(({ id }) => id === run.model)?.id;
  const question = questionBox("Follow-up question", "Ask a follow-up…");
  const send = h("button.button.primary", { "aria-label": "Ask the follow-up" }, icon("arrow"));
  const problems = h("div");
  const about = h("p.muted.small", `It builds on this ${run.kind === "report" ? "report" : "answer"} and what was read for it.`);
  const asking = ["Follow-up question", "Ask a follow-up…", "Ask the follow-up", about.textContent];
  const revising = [
    "What to change",
    "Say what to change, add or remove…",
    "Revise the report",
    "The rest is kept word for word, and this version stays.",
  ];
  let revises = false;
  const choose = (step) => {
    revises = step === "revise";
    [question.ariaLabel, question.placeholder, send.ariaLabel, about.textContent] = revises ? revising : asking;
  };
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(send, problems, async () => {
      const text = question.value.trim();
      const { run_id } = await (revises
        ? post(`${runPath(run.run_id)}/revise`, { instruction: text, model })
        : post("/research", { question: text, follows: run.run_id, model }));
      location.hash = runAddress(run_id);
    });
  };
  const steps = isRevisable(run) && segments("next step", { ask: "Ask a follow-up", revise: "Revise" }, "ask", choose);
  return h(".next-step", steps, h("form.follow-up.card", { onsubmit }, question, send), about, inheritance(run, config), problems);
}

/** `path` is the route of a run or of a publication. */
export function exportMenu(path, result, formats, signal) {
  const link = (format) =>
    h(
      "li",
      h(
        "a",
        { href: apiAddress(`${path}/export?format=${format}`), download: true },
        SHEETS[format] ?? FORMATS[format] ?? format,
        h("span.muted", `.${format}`),
      ),
    );
  const summary = h("summary.button", icon("download"), "Export");
  const sheets = hasData(result) ? Object.keys(SHEETS) : [];
  const offered = [...sheets, ...formats.filter((format) => !(format in SHEETS))];
  return menu(summary, offered.map(link), signal);
}

/** `before` and `after` go round the text, and `files` leads the column beside it. */
export function resultParts({ html, result }, reader, { before, after, files } = {}) {
  reader.citations = result.citations.length;
  const warnings = result.warnings.map((text) => notice("warn", text));
  const folded = h(
    "details.fold.warnings",
    h("summary", icon("right"), count(warnings.length - 2, "more warning")),
    warnings.slice(2),
  );
  return h(
    result.table ? ".result.tabular" : ".result",
    h(
      "article",
      warnings.slice(0, 2),
      warnings.length > 2 && folded,
      before,
      prose({ html, result }, reader),
      after,
    ),
    h("aside", files, audit(result), citedSources(result, reader)),
  );
}
