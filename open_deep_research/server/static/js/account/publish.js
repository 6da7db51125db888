// Publishing a run's result, and revoking a publication.

import { groupAddress } from "../address.js";
import { get, post, remove } from "../api.js";
import { confirmDialog, formDialog } from "../dialog.js";
import { fill, h, icon } from "../dom.js";
import { clip, count } from "../format.js";
import { button, notice } from "../parts.js";
import { hasAccounts, session } from "../session.js";
import { choices, copyField, name, shownOnce } from "./parts.js";

export const AUDIENCES = { group: "The group", link: "Anyone with the link" };
export const publicationPath = (id) => `/publications/${encodeURIComponent(id)}`;
export const publicationAddress = (id) => `#/published/${encodeURIComponent(id)}`;

function publish(run, onSaved) {
  const { group } = session;
  const audiences = [
    ["group", AUDIENCES.group, ["Every member of ", name(group.name), ", requesters too, finds it under Published."]],
    ["link", AUDIENCES.link, "The link needs no sign-in, and works until it is revoked."],
  ];
  async function save(data) {
    const { link, publication_id: id } = await post("/publications", { run_id: run.run_id, audience: data.get("audience") });
    if (link) return shownOnce("Link", location.origin + link, "Whoever has this link can read it. You can revoke it under Published.");
    const address = location.origin + groupAddress(group.group_id, publicationAddress(id));
    return [h("p.subject", "It is now under Published. This link works for members only."), copyField("Link", address)];
  }
  const about = "Readers get a frozen copy with its quotes. They do not get the whole sources, the run's files or its steps.";
  const fields = [h("p.subject", about), choices("Who can read it", "radio", "audience", audiences, ["group"])];
  formDialog({ title: "Publish", fields, action: "Publish", save, onSaved });
}

/** The Publish button, and a line that says whether the run is published already. The page does not wait for that. */
export function publishParts(run, signal) {
  if (!hasAccounts() || !run.can_publish) return {};
  const status = h(".published-status");
  function draw({ publications }) {
    const links = publications.filter(({ audience }) => audience === "link").length;
    const ways = [links < publications.length && "for the group", links > 0 && `under ${count(links, "link")}`].filter(Boolean);
    const list = h("a", { href: `#/published?${new URLSearchParams({ run: run.run_id })}` }, "See or revoke");
    fill(status, ways.length > 0 && notice("plain", `This is published ${ways.join(" and ")}.`, list));
  }
  const refresh = () => get(`/publications?${new URLSearchParams({ run_id: run.run_id, limit: 200 })}`, signal).then(draw, () => fill(status));
  refresh();
  return { control: button("", () => publish(run, refresh), icon("share"), "Publish"), status };
}

export function revoke({ publication_id: id, title, audience }, onDone) {
  const effect = audience === "link" ? "Its link stops working at once." : "The group can no longer read this copy.";
  const text = ["“", name(clip(title, 200)), `” is withdrawn. ${effect} The run stays.`];
  confirmDialog("Revoke this publication?", text, "Revoke", () => remove(publicationPath(id)), onDone);
}
