import { runAddress } from "../address.js";
import { get, runPath } from "../api.js";
import { fill, h } from "../dom.js";

const link = (row) => h("dd", h("a.one-line", { href: runAddress(row.run_id), dir: "auto" }, row.question));

/** Links to the run that this one follows up, and to its own follow-ups. The page does not wait for them. */
export function threadLinks(run) {
  const list = h("dl.thread");
  const draw = ({ earlier, earlier_is_deleted: isDeleted, follow_ups: later }) =>
    fill(
      list,
      earlier && [h("dt", "Follows"), link(earlier)],
      isDeleted && [h("dt", "Follows"), h("dd", "A run that has been deleted")],
      later.length > 0 && [h("dt", "Followed by"), later.map(link)],
    );
  get(`${runPath(run.run_id)}/thread`).then(draw, () => list.remove());
  return list;
}
