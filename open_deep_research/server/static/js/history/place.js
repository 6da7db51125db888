// The reader's place in a list. It is kept with the browser's history entry, so Back and a reload find it.

const SETTLE_MS = 150;

/** `{rows, key, top}`: how many rows were loaded, the first one in view, and where on the screen that was. */
export const savedPlace = () => history.state?.place;

export function keepPlace(list, signal) {
  function save() {
    const first = [...list.children].find((row) => row.getBoundingClientRect().bottom > 0);
    const key = scrollY > 0 ? first?.dataset.key : null;
    history.replaceState({ place: { rows: list.children.length, key, top: first?.getBoundingClientRect().top } }, "");
  }
  let timer;
  const saveSoon = () => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || save(), SETTLE_MS);
  };
  addEventListener("scroll", saveSoon, { signal });
  addEventListener("click", save, { signal, capture: true });
}

export function returnTo(place, list) {
  const row = [...list.children].find((each) => each.dataset.key === place?.key);
  if (row) scrollBy(0, row.getBoundingClientRect().top - place.top);
}
