import { getQuota, inPageWords, quotaLine, withinPlan } from "../account/quota.js";
import { runAddress } from "../address.js";
import { get, post, upload } from "../api.js";
import { fill, h, icon } from "../dom.js";
import { capital } from "../format.js";
import { attempt, badge, button, dot, field, notice, questionBox, segments, setTitle } from "../parts.js";
import { hasRole, ownKey } from "../session.js";
import { tableFields } from "./table-fields.js";

const EFFORTS = {
  quick: "Quick: one short search and a cited answer.",
  standard: "Standard: researchers search and read side by side.",
  deep: "Deep: longer research, and the key claims are challenged.",
  heavy: "Heavy: the most research and checking, at the highest cost.",
};
const TABLE_EFFORTS = {
  quick: "Quick: each row is filled from a search or two.",
  standard: "Standard: a researcher looks for what a search leaves open.",
};
const LONG_TABLE_EFFORT = "Researchers look at length for every cell that a search leaves open.";
const PROMPT = "Ask a question, or name a topic for a report or a table";
const DRAFT = "odr-draft";
const CHOICES = "odr-choices";
/** The form as it was left. Files cannot be put in storage, so only this keeps them. */
let kept;

const options = (values, chosen, name = capital) =>
  values.map((value) => h("option", { value, selected: value === chosen }, name(value)));

/** `unit` is how many of the API's units make one of the field's. */
function limitField(label, name, cap, unit = 1, step = "any") {
  const max = cap && cap / unit;
  const placeholder = max ? `Up to ${+max.toFixed(2)}` : "No limit";
  const min = step === "any" ? 0.001 : step;
  return field(label, h("input.field", { type: "number", name, min, max, step, placeholder, "data-unit": unit }));
}

function attachments(config, problems) {
  const files = new Set();
  const list = h("ul.files");
  const chip = (file) => {
    const remove = () => {
      files.delete(file);
      draw();
      control.focus();
    };
    const label = `Remove ${file.name}`;
    return h(
      "li",
      icon("page"),
      h("span.one-line", file.name),
      h("button", { type: "button", "aria-label": label, onclick: remove }, icon("close")),
    );
  };
  const draw = () => fill(list, [...files].map(chip));
  function add(chosen) {
    fill(problems);
    for (const file of chosen) {
      if (file.size <= config.max_upload_bytes) files.add(file);
      else
        problems.append(
          notice("bad", `${file.name} is larger than ${Math.round(config.max_upload_bytes / 2 ** 20)} MB.`),
        );
    }
    draw();
  }
  const input = h("input", { type: "file", multiple: true, hidden: true });
  input.addEventListener("change", () => {
    add(input.files);
    input.value = "";
  });
  const control = button(".quiet", () => input.click(), icon("clip"), "Attach");
  const send = () => Promise.all([...files].map(async (file) => (await upload(file)).upload_id));
  return { list, controls: [control, input], add, send };
}

function composer(config, question, allowance) {
  const problems = h("div");
  const files = attachments(config, problems);
  const model = h(
    "select.field",
    { name: "model" },
    options(
      config.models.map(({ id }) => id),
      config.model,
      String,
    ),
  );
  const effort = h("select.effort", { name: "effort", "aria-label": "Effort" });
  const length = field(
    "Report length",
    h("select.field", { name: "length" }, options(["short", "medium", "long"], "medium")),
  );
  const language = field("Report language", h("input.field", { name: "language", placeholder: "As the topic" }));
  const more = h(
    ".options",
    { hidden: true, id: "options" },
    field("Model", model),
    limitField("Budget in dollars", "max_cost", config.limits.max_cost),
    limitField("Tokens", "max_tokens", config.limits.max_tokens, 1, 1),
    limitField("Minutes", "max_time", config.limits.max_time, 60),
    length,
    language,
  );
  const showMore = (shown) => {
    more.hidden = !shown;
    toggle.ariaExpanded = shown;
  };
  const toggle = button(".quiet", () => showMore(more.hidden), icon("sliders"), "Options");
  const review = h("label.row.review-plan", h("input", { type: "checkbox", name: "review_plan" }), "Check the plan first");
  const send = h("button.button.primary", "Research", icon("arrow"));
  const status = h(".model-status");
  const table = tableFields();
  const form = h(
    "form.composer.card",
    question,
    table.element,
    files.list,
    h(
      ".composer-bar",
      segments("output", { answer: "Answer", report: "Report", table: "Table" }, "answer"),
      effort,
      files.controls,
      toggle,
      review,
      send,
    ),
    more,
  );

  function update() {
    const chosen = config.models.find(({ id }) => id === model.value);
    const wanted = [effort.value, config.effort].find((each) => chosen.efforts.includes(each));
    if (effort.dataset.model !== chosen.id) fill(effort, options(chosen.efforts, wanted)).dataset.model = chosen.id;
    length.hidden = language.hidden = form.elements.output.value !== "report";
    // The embedded model makes no plan.
    review.hidden = length.hidden || chosen.id === "embedded";
    const isTable = form.elements.output.value === "table";
    table.show(isTable);
    question.placeholder = isTable ? "What are the rows? For example: bridges of Scotland" : PROMPT;
    const reach = [config.web && "the web", config.documents && "your documents"].filter(Boolean).join(" and ");
    fill(
      status,
      h(
        ".facts",
        h("span", isTable ? (TABLE_EFFORTS[effort.value] ?? LONG_TABLE_EFFORT) : EFFORTS[effort.value]),
        h(
          "span.row",
          dot(chosen.ready ? "good" : "bad"),
          `${chosen.id} ${chosen.ready ? "is set up" : "is not ready"}`,
          reach && ` · searches ${reach}`,
        ),
      ),
      !chosen.ready && notice("warn", chosen.problem),
    );
  }

  async function explain(error) {
    if (error.status !== 429) throw error;
    // The refusal gives the advice, so the line only has its figure renewed.
    fill(allowance, quotaLine(await getQuota().catch(() => null), {}));
    throw Object.assign(error, { message: inPageWords(error.message) });
  }

  async function start() {
    const { output, language } = form.elements;
    // `elements.length` is their number.
    const length = form.elements.namedItem("length");
    const [isTable, text] = [output.value === "table", question.value.trim()];
    const asked = isTable ? { topic: text, ...(await table.request()) } : { question: text };
    const request = { ...asked, model: model.value, effort: effort.value };
    if (output.value === "report") {
      Object.assign(request, { report: true, length: length.value, language: language.value.trim() || undefined });
      request.review_plan = !review.hidden && form.elements.review_plan.checked;
    }
    for (const input of form.querySelectorAll("[data-unit]")) {
      if (input.value) request[input.name] = input.value * input.dataset.unit;
    }
    const { run_id } = await post(isTable ? "/tables" : "/research", { ...request, uploads: await files.send() }).catch(explain);
    for (const key of [DRAFT, CHOICES]) sessionStorage.removeItem(ownKey(key));
    kept = null;
    location.hash = runAddress(run_id);
  }

  /** Brings back the choices from before a reload, as far as the server still offers them. */
  function restore() {
    const choices = JSON.parse(sessionStorage.getItem(ownKey(CHOICES))) ?? {};
    // The model comes first, since the efforts depend on it.
    for (const [name, value] of Object.entries({ model: config.model, ...choices })) {
      const control = form.elements.namedItem(name);
      if (control?.type === "checkbox") control.checked = true;
      else if (control && (!control.options || [...control.options].some((each) => each.value === value))) control.value = value;
      update();
    }
    showMore([...more.querySelectorAll("input")].some((input) => input.value));
  }

  form.addEventListener("change", update);
  form.addEventListener("input", () => sessionStorage.setItem(ownKey(CHOICES), JSON.stringify(Object.fromEntries(new FormData(form)))));
  // The browser cannot point at a wrong value in a hidden field.
  more.addEventListener("invalid", () => showMore(true), true);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(send, problems, start);
  });
  form.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  form.addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    files.add(event.dataTransfer.files);
  });
  restore();
  return [form, status, allowance, problems];
}

function suggestionList(suggestions, box) {
  const item = ({ question, reason }) => {
    const onclick = () => {
      box.value = question;
      box.focus();
    };
    return h(
      "li",
      h("button.card", { type: "button", onclick }, h("span.clamp", question), h("span.muted.small.clamp", reason)),
    );
  };
  return h(
    "section",
    h("h2.label", "Suggested by your library"),
    h("ul.suggestions", suggestions.slice(0, 4).map(item)),
  );
}

function recentList(runs) {
  const item = (run) =>
    h("li", h("a", { href: runAddress(run.run_id) }, h("span.one-line", run.question || run.run_id), badge(run.state)));
  return h("section", h("h2.label", "Recent"), h("ul.recent", runs.map(item)));
}

function draft(config) {
  const question = questionBox("Question", PROMPT);
  question.toggleAttribute("data-focus");
  question.value = sessionStorage.getItem(ownKey(DRAFT)) ?? "";
  question.addEventListener("input", () => sessionStorage.setItem(ownKey(DRAFT), question.value));
  const allowance = h("div");
  return { key: ownKey(JSON.stringify(config)), question, allowance, parts: composer(config, question, allowance) };
}

export async function askView({ show, signal }) {
  setTitle("Ask");
  const [offered, quota] = await Promise.all([get("/config", signal), getQuota(signal)]);
  const config = withinPlan(offered, quota);
  if (kept?.key !== ownKey(JSON.stringify(config))) kept = draft(config);
  const { question, allowance, parts } = kept;
  fill(allowance, quotaLine(quota, config.limits));
  const view = h(
    ".view.ask",
    h("h1", "What do you want to know?"),
    h("p.tagline", "Each citation leads to the passage that it rests on."),
    parts,
  );
  show(view);

  // Asking does not wait for these, nor depend on them.
  const [suggestions, history] = await Promise.allSettled([
    hasRole("researcher") && get("/suggestions", signal),
    get("/history?limit=4", signal),
  ]);
  if (suggestions.value?.length) view.append(suggestionList(suggestions.value, question));
  if (history.value?.runs.length) view.append(recentList(history.value.runs));
}
