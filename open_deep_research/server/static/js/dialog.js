import { fill, h } from "./dom.js";
import { attempt, button } from "./parts.js";

/** Opens a modal dialog, which is removed when it closes or the view changes. */
export function openDialog(title, content) {
  const dialog = h("dialog.card.dialog", { "aria-label": title, onclose: () => dialog.remove() }, content);
  document.querySelector("main").append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Asks for `fields`, and calls `save` with their FormData. If that gives a list of elements, they replace the fields.
 * `onSaved` is called once the dialog has closed after that.
 */
export function formDialog({ title, fields, action, isDestructive, save, onSaved }) {
  const problems = h("div");
  const send = h(`button.button.${isDestructive ? "danger" : "primary"}`, action);
  const close = () => dialog.close();
  async function submit() {
    const outcome = await save(new FormData(form));
    const isOpen = dialog.open;
    if (Array.isArray(outcome)) {
      fill(form, h("h2", title), outcome, h(".row.choices", button("", close, "Done"))).onsubmit = () => false;
      // What is shown only once must not be lost to an Escape while it was on its way.
      const shown = isOpen ? dialog : (dialog = openDialog(title, form));
      shown.addEventListener("close", () => onSaved?.());
      form.querySelector("button").focus();
    } else {
      close();
      onSaved?.();
    }
  }
  const form = h("form", h("h2", title), fields, problems, h(".row.choices", button("", close, "Cancel"), send));
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(send, problems, submit);
  };
  let dialog = openDialog(title, form);
}

/** Asks before something that cannot be undone. Cancel has the focus. */
export function confirmDialog(title, text, action, work, onDone) {
  const save = async () => void (await work());
  formDialog({ title, fields: h("p.subject", text), action, isDestructive: true, save, onSaved: onDone });
}
