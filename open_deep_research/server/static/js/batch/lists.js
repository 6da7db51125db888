// Lists that change while they are read.

import { remember } from "../address.js";
import { h, setText, sync } from "../dom.js";
import { button, segments } from "../parts.js";

const PAGE = 100;

/** Returns a function that shows items in `list`. One that has not changed keeps its element, and so its focus. */
export function liveList(list, render) {
  let made = new Map();
  return (items) => {
    const keys = items.map((item) => JSON.stringify(item));
    made = new Map(keys.map((key, index) => [key, made.get(key) ?? render(items[index])]));
    sync(list, [...made.values()]);
  };
}

/**
 * Questions, a page at a time, under filters that say how many they hold. `filters` maps a name to `[label, test]`.
 * The first is the default, and an empty one is hidden unless it is the first or is chosen.
 */
export function questionList(filters, query, render) {
  const [usual] = Object.keys(filters);
  let chosen = Object.hasOwn(filters, query.get("show")) ? query.get("show") : usual;
  let [rows, most] = [[], PAGE];
  const counters = Object.fromEntries(Object.keys(filters).map((name) => [name, h("span")]));
  const list = h("ul.entries.card");
  const showRows = liveList(list, render);
  const nothing = h("p.loading", "No question fits this filter.");
  const more = button(".more", showMore, "Show more");
  const choices = segments("outcome", counters, chosen, (name) => {
    remember({ show: name !== usual && name });
    [chosen, most] = [name, PAGE];
    update(rows);
  });

  function showMore() {
    most += PAGE;
    update(rows);
    list.children[most - PAGE].querySelector("a")?.focus();
  }

  function update(latest) {
    rows = latest;
    for (const [name, [label, test]] of Object.entries(filters)) {
      const size = rows.filter(test).length;
      setText(counters[name], `${label} ${size}`);
      counters[name].parentElement.hidden = !size && name !== usual && name !== chosen;
    }
    const found = rows.filter(filters[chosen][1]);
    showRows(found.slice(0, most));
    [list.hidden, nothing.hidden, more.hidden] = [!found.length, found.length > 0, found.length <= most];
  }

  return { element: h("section.questions", choices, list, nothing, more), update };
}
