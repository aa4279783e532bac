// Modal dialogs. Each returns a promise of the entered value, or of null if the dialog is cancelled.
import { createElement } from "/dom.js";
import { createLabelPicker, MAX_NAME_LENGTH } from "./label-picker.js";

function openDialog(title, explanation, createContent) {
  const { promise, resolve } = Promise.withResolvers();
  const dialog = createElement(
    "dialog",
    { "aria-label": title },
    createElement("h2", title),
    createElement("p.muted", explanation),
  );
  const closeDialog = (value) => {
    dialog.close();
    dialog.remove();
    resolve(value);
  };
  const cancelButton = createElement("button", { type: "button", onclick: () => closeDialog(null) }, "Cancel");
  dialog.onclose = () => closeDialog(null);
  dialog.append(...createContent(closeDialog, cancelButton));
  document.body.append(dialog);
  dialog.showModal();
  dialog.querySelector("input").select();
  return promise;
}

/** Prompt for a non-blank name. The text field starts with `value`. */
export function promptForName({ title, explanation, value, submitText, canCancel = true }) {
  return openDialog(title, explanation, (closeDialog, cancelButton) => {
    const input = createElement("input", { value, required: true, maxlength: MAX_NAME_LENGTH, "aria-label": title });
    const onsubmit = (event) => {
      event.preventDefault();
      if (input.value.trim()) closeDialog(input.value.trim());
    };
    const buttons = createElement(
      "div.buttons",
      canCancel && cancelButton,
      createElement("button.primary", submitText),
    );
    return [createElement("form", { onsubmit }, input, buttons)];
  });
}

/** Prompt for one of `labels`, which are [label, document count] pairs. The list starts filtered by `query`. */
export function promptForLabel({ title, explanation, labels, query }) {
  return openDialog(title, explanation, (closeDialog, cancelButton) => {
    const { input, list } = createLabelPicker({
      idPrefix: "target",
      labels,
      query,
      placeholder: "Find a label",
      onSelect: closeDialog,
    });
    return [input, list, createElement("div.buttons", cancelButton)];
  });
}
