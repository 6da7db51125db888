import { choices, nothingYet, refreshable, rowButton, section, table, textField } from "../account/parts.js";
import { get, put, remove } from "../api.js";
import { confirmDialog, formDialog } from "../dialog.js";
import { fill, h, icon } from "../dom.js";
import { capital } from "../format.js";
import { attempt, button } from "../parts.js";
import { groupPath } from "../session.js";

const keyPath = (name) => `${groupPath()}/keys/${encodeURIComponent(name)}`;

function choicePart({ allowed, offered }) {
  const [problems, saved, send] = [h("div"), h("span.muted", { role: "status" }), h("button.button.primary", "Save")];
  async function save() {
    const data = new FormData(form);
    // With all of them ticked, whatever is offered later is allowed too.
    const chosen = (kind) => (data.getAll(kind).length === offered[kind].length ? null : data.getAll(kind));
    await put(`${groupPath()}/policy`, { models: chosen("models"), efforts: chosen("efforts") });
    fill(saved, "Saved");
  }
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(send, problems, save);
  };
  const form = h(
    "form.card.policy",
    { onsubmit, oninput: () => fill(saved) },
    choices("Models", "checkbox", "models", offered.models.map((id) => [id, id]), allowed.models),
    choices("Efforts", "checkbox", "efforts", offered.efforts.map((each) => [each, capital(each)]), allowed.efforts),
    problems,
    h(".row", send, saved),
  );
  return section("Models and efforts", "What members can choose, here and in the groups below. The server's operator decides what is on offer.", null, form);
}

function setKey(name, onSaved) {
  const naming = { name: "name", value: name, readonly: Boolean(name), required: true, placeholder: "OPENAI_API_KEY", spellcheck: "false" };
  const value = { name: "value", type: "password", required: true, maxlength: 500, autocomplete: "new-password", autofocus: Boolean(name) };
  const fields = [textField("Name", naming), textField("Key", value), h("p.muted.small", "It is stored encrypted, and never shown again.")];
  const save = (data) => put(keyPath(data.get("name").trim()), { value: data.get("value") });
  formDialog({ title: name ? "Replace the key" : "Add a key", fields, action: "Save the key", save, onSaved });
}

function keyPart({ keys }, refresh) {
  const drop = (name) =>
    confirmDialog("Remove this key?", `New runs use the ${name} of a group above or of the server, if there is one.`, "Remove", () => remove(keyPath(name)), refresh);
  const columns = [
    { title: "Name", cell: (name) => h("code", name) },
    { kind: "actions", cell: (name) => [rowButton("Replace", name, () => setKey(name, refresh)), rowButton("Remove", name, () => drop(name))] },
  ];
  return section(
    "Provider keys",
    "This group and those below it use these in place of the server's keys.",
    button("", () => setKey("", refresh), icon("plus"), "Add a key"),
    keys.length ? table("Keys", columns, keys) : nothingYet("The owners have set no key."),
  );
}

export async function policyTab(signal) {
  const load = () => get(`${groupPath()}/policy`, signal);
  const [policy, keys] = await Promise.all([load(), refreshable(load, keyPart)]);
  return [choicePart(policy), keys];
}
