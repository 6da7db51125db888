import { remember } from "../address.js";
import { get } from "../api.js";
import { fill, h, icon, setText, sync } from "../dom.js";
import { count } from "../format.js";
import { keepPlace, returnTo, savedPlace } from "../history/place.js";
import { batchAddress, batchRow, KINDS, runRow } from "../history/rows.js";
import { attempt, button, empty, nameOf, notice, viewHead } from "../parts.js";
import { deleteOldButton } from "../run/delete.js";
import { hasAccounts, hasRole } from "../session.js";

const PAGE = 50;
const LARGEST_PAGE = 200;
const REFRESH_MS = 2000;
const TYPING_MS = 200;
const STATES = ["running", "queued", "waiting", "answered", "partial", "unanswered", "interrupted", "failed", "unreadable"];

function filterForm(query) {
  const select = (name, label, options) =>
    h(
      "select.field",
      { name, "aria-label": nameOf(name) },
      [["", label], ...options].map(([value, text]) => h("option", { value, selected: value === query.get(name) }, text)),
    );
  const date = (name, label) =>
    h("label", label, h("input.field", { type: "date", name, max: "9999-12-31", value: query.get(name) }));
  const search = { type: "search", name: "q", "aria-label": "Search", maxlength: 500, value: query.get("q") };
  const states = STATES.map((state) => [state, nameOf(state)]);
  return h(
    "form.filters",
    { role: "search", onsubmit: (event) => event.preventDefault() },
    h(".search", icon("search"), h("input.field", { ...search, placeholder: "Search questions and answers" })),
    select("state", "Any state", states),
    select("kind", "Any kind", Object.entries(KINDS).filter(([kind]) => kind !== "batch" || hasRole("researcher"))),
    date("since", "From"),
    date("until", "To"),
  );
}

/** Gets the first `wanted` rows. A date means a day on the reader's own clock. */
async function load(filters, wanted, signal) {
  const query = new URLSearchParams({ ...filters, fold: !filters.batch });
  if (filters.since) query.set("since", new Date(`${filters.since}T00:00`).toISOString());
  if (filters.until) query.set("until", new Date(`${filters.until}T23:59:59.999`).toISOString());
  const runs = [];
  for (;;) {
    query.set("limit", Math.min(LARGEST_PAGE, wanted - runs.length));
    const page = await get(`/history?${query}`, signal);
    runs.push(...page.runs);
    if (!page.next || runs.length >= wanted) return { ...page, runs };
    query.set("before", page.next);
  }
}

function nothing(isFiltered) {
  if (isFiltered) {
    const clear = h("a.button", { href: "#/history" }, "Show all runs");
    return h(".card", empty("search", "No run matches", "Try fewer words, or take a filter away.", clear));
  }
  const whose = hasRole("researcher") ? "The runs of everyone in this group appear here." : "Your runs in this group appear here.";
  const about = hasAccounts() ? whose : "Runs appear here, whether you start them on this page or in a terminal.";
  return h(".card", empty("clock", "No runs yet", about, h("a.button.primary", { href: "#/" }, "Ask a question")));
}

function batchNotice(batch) {
  const links = [h("a", { href: batchAddress(batch) }, "Scores"), h("a", { href: "#/history" }, "All runs")];
  return notice("plain", `The runs of the batch ${batch.name}.`, links);
}

export async function historyView({ show, query, signal }) {
  const [form, place] = [filterForm(query), savedPlace()];
  const [list, scope, blank, problems] = [h("ul.entries.card.history"), h("div"), h("div"), h("div")];
  const head = viewHead("History", "", hasRole("owner") && deleteOldButton(refresh));
  const more = button(".more", () => attempt(more, problems, showMore), "Show older runs");
  const fields = () => Object.fromEntries(new FormData(form));
  let [wanted, drawn, situation] = [Math.max(PAGE, place?.rows ?? 0), new Map()];
  let loading, typing;

  /** Only the rows that have changed are made again, so the others keep the focus. */
  function draw(page, filters) {
    const previous = drawn;
    drawn = new Map();
    for (const run of page.runs) {
      const isFolded = run.batch && !filters.batch;
      const content = JSON.stringify([run, isFolded && filters]);
      const row = previous.get(content) ?? (isFolded ? batchRow(run, filters) : runRow(run, refresh));
      row.dataset.key = isFolded ? run.batch.batch_id : run.run_id;
      drawn.set(content, row);
    }
    sync(list, [...drawn.values()]);
    const isFiltered = Object.keys(filters).length > 0;
    setText(head.querySelector("p"), `${count(page.total, isFiltered ? "matching run" : "run")}, the newest first.`);
    list.hidden = !page.total;
    more.hidden = !page.next;
    const shown = JSON.stringify([isFiltered, list.hidden]);
    if (shown === situation) return;
    situation = shown;
    fill(scope, filters.batch && page.total > 0 && batchNotice(page.runs[0].batch));
    fill(blank, list.hidden && nothing(isFiltered));
  }

  /** A newer update replaces one that is under way. */
  async function update() {
    loading?.abort();
    const own = (loading = new AbortController());
    const chosen = Object.entries({ ...fields(), batch: query.get("batch") });
    const filters = Object.fromEntries(chosen.filter(([, value]) => value));
    try {
      draw(await load(filters, wanted, AbortSignal.any([signal, own.signal])), filters);
      fill(problems);
    } finally {
      if (loading === own) loading = null;
    }
  }

  function refresh() {
    update().catch((error) => {
      if (error.name === "AbortError") return;
      fill(problems, notice("warn", `This list may be out of date. ${error.message}`));
    });
  }

  async function showMore() {
    const firstNew = list.children.length;
    wanted += PAGE;
    await update();
    list.children[firstNew]?.querySelector("a").focus();
  }

  form.addEventListener("input", () => {
    remember(fields());
    wanted = PAGE;
    clearTimeout(typing);
    typing = setTimeout(refresh, TYPING_MS);
  });
  await update();
  show(h(".view", head, form, scope, problems, list, blank, more));
  returnTo(place, list);
  keepPlace(list, signal);
  const clock = setInterval(() => loading || document.hidden || refresh(), REFRESH_MS);
  signal.addEventListener("abort", () => clearInterval(clock));
}
