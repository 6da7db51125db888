// The files that a run's code made, as downloads.

import { apiAddress, runPath } from "../api.js";
import { h } from "../dom.js";

const SIZE = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

function size(bytes) {
  const step = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 3);
  return `${SIZE.format(bytes / 1000 ** step)} ${["B", "kB", "MB", "GB"][step]}`;
}

export function madeFiles({ run_id, result: { files } }) {
  const item = (file) => {
    const href = apiAddress(`${runPath(run_id)}/files/${file.name.split("/").map(encodeURIComponent).join("/")}`);
    return h("li", h("a.one-line", { href, download: true, title: file.name }, file.name), h("span", size(file.size)));
  };
  return (
    files.length > 0 &&
    h("section", h("h2.label", "Files", h("span", files.length)), h("ul.legend.made", files.map(item)))
  );
}
