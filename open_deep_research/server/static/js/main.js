import { drawShell } from "./account/shell.js";
import { current, groupAddress, onAddressChange, redraw } from "./address.js";
import { onSignedOut, signInMethods } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { button, empty, setTitle } from "./parts.js";
import { hasAccounts, hasRole, loadSession, session } from "./session.js";
import { accountView } from "./views/account.js";
import { askView } from "./views/ask.js";
import { batchesView, batchView } from "./views/batches.js";
import { comparisonView } from "./views/comparison.js";
import { historyView } from "./views/history.js";
import { invitationView } from "./views/invitation.js";
import { libraryView } from "./views/library.js";
import { manageView } from "./views/manage.js";
import { noteSourceView, noteView } from "./views/note.js";
import { publicationView, publishedView } from "./views/published.js";
import { replayView } from "./views/replay.js";
import { runView } from "./views/run.js";
import { signInPage } from "./views/sign-in.js";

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
  [/^\/published$/, publishedView, "#/published"],
  [/^\/published\/([^/]+)$/, publicationView, "#/published"],
  [/^\/manage(?:\/([^/]+))?$/, manageView, "#/manage"],
  [/^\/account$/, accountView],
  [/^\/invitation\/([^/]+)$/, invitationView],
];

const main = document.querySelector("main");
let visit;
let [mustCheckSession, wasSignedIn] = [true, false];

/** The page that takes a view's place when the group or the role rules it out. The server refuses these too. */
function refusal(section) {
  const page = (title, text, link) => {
    setTitle(title);
    return h(".view", { role: "alert" }, empty("people", title, text, link));
  };
  if (!session.group) {
    const [first] = session.groups;
    const link = h("a.button", { href: groupAddress(first.group_id) }, "Go to your own group");
    return page("You are not in this group", "This address belongs to a group that you are not in, or that is gone. Its owners can invite you.", link);
  }
  const needed = section && document.querySelector(`.top nav a[href="${section}"]`).dataset.role;
  if (!needed || hasRole(needed)) return null;
  const link = h("a.button", { href: "#/" }, "Ask a question");
  return page(`This page is for ${needed}s`, `You are a ${session.group.role} in this group. An owner can change that.`, link);
}

function failure(error) {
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

  function show(element) {
    signal.throwIfAborted();
    fill(main, element);
    scrollTo(0, 0);
    (main.querySelector("[data-focus]") ?? (first ? null : main))?.focus({ preventScroll: true });
  }

  fill(main, h("p.loading", "Loading…"));
  try {
    // With accounts, roles and groups change while a page is open.
    if (mustCheckSession || !session?.group || hasAccounts()) await loadSession(signal);
    const methods = session ? null : await signInMethods(signal);
    mustCheckSession = false;
    wasSignedIn ||= Boolean(session?.signed_in);
    drawShell(section, (session ?? methods).has_accounts, signal);
    if (view !== invitationView) {
      const instead = session ? refusal(section) : signInPage(methods, wasSignedIn);
      if (instead) return show(instead);
    }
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
onSignedOut(() => {
  mustCheckSession = true;
  redraw();
});
// Back can restore the page of a person who has since signed out.
addEventListener("pageshow", ({ persisted }) => persisted && hasAccounts() && redraw());
route();
