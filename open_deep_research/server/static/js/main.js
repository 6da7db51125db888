import { current, onAddressChange, redraw } from "./address.js";
import { fill, h, icon } from "./dom.js";
import { button, empty, setTitle } from "./parts.js";
import { askView } from "./views/ask.js";
import { batchesView, batchView } from "./views/batches.js";
import { comparisonView } from "./views/comparison.js";
import { historyView } from "./views/history.js";
import { libraryView } from "./views/library.js";
import { noteSourceView, noteView } from "./views/note.js";
import { replayView } from "./views/replay.js";
import { runView } from "./views/run.js";
import { offerSignOut, signInForm } from "./views/sign-in.js";

// A view gets {show, id, query, signal}. The signal aborts when the reader leaves it.
const ROUTES = [
  [/^\/$/, askView, "#/"],
  [/^\/runs\/([^/]+)$/, runView, "#/history"],
  [/^\/runs\/([^/]+)\/replay$/, replayView, "#/history"],
  [/^\/history$/, historyView, "#/history"],
  [/^\/library$/, libraryView, "#/library"],
  [/^\/library\/notes\/([^/]+)$/, noteView, "#/library"],
  [/^\/library\/notes\/([^/]+)\/source$/, noteSourceView, "#/library"],
  [/^\/batches$/, batchesView, "#/batches"],
  [/^\/batches\/([^/]+)\/compare$/, comparisonView, "#/batches"],
  [/^\/batches\/(.+)$/, batchView, "#/batches"],
];

const main = document.querySelector("main");
let visit;

function failure(error) {
  if (error.status === 401) return signInForm();
  const missing = error.status === 404 || error instanceof URIError;
  const title = missing ? "Not found" : "This could not be loaded";
  setTitle(title);
  const action = missing ? h("a.button", { href: "#/history" }, "Go to history") : button("", redraw, "Try again");
  return h(".view", { role: "alert" }, empty("alert", title, error.message, action));
}

async function route() {
  const first = !visit;
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const { path, query } = current();
  const [pattern, view, section] = ROUTES.find(([each]) => each.test(path)) ?? [];
  for (const link of document.querySelectorAll(".top nav a")) {
    link.ariaCurrent = link.getAttribute("href") === section ? "page" : null;
  }

  function show(element) {
    signal.throwIfAborted();
    fill(main, element);
    scrollTo(0, 0);
    (main.querySelector("[data-focus]") ?? (first ? null : main))?.focus({ preventScroll: true });
  }

  fill(main, h("p.loading", "Loading…"));
  try {
    if (!view) throw Object.assign(new Error("There is no page at this address."), { status: 404 });
    await view({ show, id: decodeURIComponent(pattern.exec(path)[1] ?? ""), query, signal });
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === undefined && !(error instanceof URIError)) console.error(error);
    show(failure(error));
  }
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
  // Choosing what the system has means following the system again.
  if (dataset.theme === system) delete dataset.theme;
  try {
    localStorage.setItem("odr-theme", dataset.theme ?? "");
  } catch {
    // The choice then lasts until the page is closed.
  }
}

fill(document.getElementById("theme"), icon("theme")).addEventListener("click", switchTheme);
document.getElementById("skip").addEventListener("click", () => main.focus());
onAddressChange(route);
offerSignOut();
route();
