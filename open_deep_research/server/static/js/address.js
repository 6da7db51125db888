// What is on screen is named after the #, so that it survives a reload and can be bookmarked.

export function current() {
  const [path, query] = location.hash.slice(1).split("?");
  return { path: path || "/", query: new URLSearchParams(query) };
}

// The group is named before the #. So every link within the page keeps it, each tab has its own, and a change of group
// loads the page afresh, with nothing of the other group left in memory.
export const chosenGroup = () => new URLSearchParams(location.search).get("group");
export const groupAddress = (id, view = "#/") => `/?${new URLSearchParams({ group: id })}${view}`;
export const pinGroup = (id) => history.replaceState(history.state, "", groupAddress(id, location.hash));

export const runAddress = (id) => `#/runs/${encodeURIComponent(id)}`;

/** Notes a change within a view, without drawing it again. Empty values are removed. */
export function remember(values) {
  history.replaceState(history.state, "", changed(values));
}

/** The same as a step in the browser's history, which Back undoes. `state` marks that step. */
export function stepTo(values, state) {
  history.pushState(state, "", changed(values));
}

function changed(values) {
  const { path, query } = current();
  for (const [name, value] of Object.entries(values)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  return `#${path}${query.size ? `?${query}` : ""}`;
}

let queryListener;

/** Until `signal` aborts, a change of the query alone calls `listener`, and the view is not drawn again. */
export function onQueryChange(listener, signal) {
  if (signal.aborted) return;
  queryListener = listener;
  signal.addEventListener("abort", () => (queryListener = null));
}

const viewOf = (address) => new URL(address).hash.split("?")[0];

export function onAddressChange(drawView) {
  addEventListener("hashchange", ({ oldURL, newURL }) => {
    const isSameView = oldURL !== "" && viewOf(oldURL) === viewOf(newURL);
    if (isSameView && queryListener) queryListener(current().query);
    else drawView();
  });
}

export function redraw() {
  dispatchEvent(new HashChangeEvent("hashchange"));
}
