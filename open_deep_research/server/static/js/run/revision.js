// A report's versions: what this one changed, and the links to the others.

import { runAddress } from "../address.js";
import { get, runPath } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { capital, clip, count } from "../format.js";
import { notice } from "../parts.js";

const TONES = { added: "good", removed: "bad", changed: "live" };
const TAGS = { added: "ins", removed: "del", kept: "span" };
const MOST_LINES_UNFOLDED = 14;

export const isRevisable = (run) => run.kind === "report" && Boolean(run.result.report);

const tokens = (text) => text.match(/\[\d+\]|[\p{L}\p{N}]+|\s+|./gu) ?? [];
const wordsOf = (text) => new Set(tokens(text).filter((token) => /^[\p{L}\p{N}]/u.test(token)));

/** Marks the words of a line that its closest rival lacks, if it has one that shares most of them. */
function marked(text, rivals) {
  const own = wordsOf(text);
  const shared = (words) => [...own].filter((word) => words.has(word)).length / Math.max(own.size, words.size);
  const [closest] = rivals.map((rival) => wordsOf(rival.text)).sort((a, b) => shared(b) - shared(a));
  if (!closest || !(shared(closest) >= 0.5)) return text;
  return tokens(text).map((token) => (own.has(token) && !closest.has(token) ? h("b", token) : token));
}

function diff(lines) {
  const isChanged = (index) => lines[index] && lines[index].change !== "kept";
  const rows = [];
  let skipped = 0;
  const flush = () => {
    if (skipped) rows.push(h("li.skipped", count(skipped, "unchanged line")));
    skipped = 0;
  };
  lines.forEach(({ change, text }, index) => {
    if (![index - 1, index, index + 1].some(isChanged)) return skipped++;
    flush();
    const rivals = change === "kept" ? [] : lines.filter((line) => ![change, "kept"].includes(line.change));
    rows.push(h(`li.${change}`, h(TAGS[change], { dir: "auto" }, marked(text, rivals))));
  });
  flush();
  return h("ul.diff", rows);
}

function section({ heading, change, lines }) {
  const title = h("h3", h("span.badge", { "data-tone": TONES[change] }, capital(change)), heading || "The opening");
  // The title says as much as the heading's own line, unless that was reworded.
  const isHeading = heading && (change !== "changed" || lines[0]?.change === "kept") && lines[0]?.text.startsWith("#");
  return h("section", title, diff(lines.slice(isHeading ? 1 : 0)));
}

function changes({ revision, report }, earlier) {
  const changed = revision.sections.filter(({ change }) => change !== "kept");
  if (revision.earlier_title !== report.title) {
    const lines = [
      { change: "removed", text: revision.earlier_title },
      { change: "added", text: report.title },
    ];
    changed.unshift({ heading: "The title", change: "changed", lines });
  }
  const size = changed.flatMap(({ lines }) => lines).filter(({ change }) => change !== "kept").length;
  return h(
    "details.fold.card.changes",
    { open: size <= MOST_LINES_UNFOLDED },
    h("summary", icon("right"), h("h2", `Changes in version ${revision.version}`), h("span.muted", revision.summary)),
    changed.map(section),
    earlier,
  );
}

/** The links are filled in when the server has named them. */
export function versionParts(run) {
  if (!isRevisable(run)) return [];
  const { revision } = run.result;
  const [later, earlier] = [h("div"), h("p.earlier.small")];
  const laterNotice = ({ run_id, version, instruction }) =>
    notice(
      "live",
      `This report was revised: “${clip(instruction, 120)}”`,
      h("a.button", { href: runAddress(run_id) }, `Open version ${version}`),
    );
  get(`${runPath(run.run_id)}/versions`).then(
    (versions) => {
      fill(later, versions.later.map(laterNotice));
      if (!revision) return;
      const link = versions.earlier && h("a", { href: runAddress(versions.earlier) }, `Open version ${revision.version - 1}`);
      fill(earlier, link || h("span.muted", `Version ${revision.version - 1} is no longer stored here.`));
    },
    (error) => fill(later, notice("warn", `The other versions could not be listed. ${error.message}`)),
  );
  return [later, revision && changes(run.result, earlier)];
}
