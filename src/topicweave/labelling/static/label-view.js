// The view in which an annotator labels one document.
import { createElement, createHint } from "/dom.js";
import { sendRequest, sendWriteRequest } from "./api.js";
import { createEmptyState, createKeyCap } from "./components.js";
import { createDocumentCard, createScrollBindings } from "./document-card.js";
import { createLabelPicker } from "./label-picker.js";

/** Fetch the document with the handle `query.document`, or else the next one that active learning selects. */
export const loadData = (query) => (query.document ? sendRequest("document", query) : sendRequest("next"));

/** Render the document beside a label picker. */
export function renderView(response, updateView) {
  const { document: content, current_label: currentLabel, labels } = response;
  if (!content) {
    const link = createElement("a", { href: "#overview" }, "the overview");
    return {
      root: createEmptyState(
        "You have seen every document",
        "To change a label, or to label a skipped document, open the document from ",
        link,
        ".",
      ),
    };
  }
  const saveAction = async (route, fields) =>
    updateView(await sendWriteRequest(route, { document: content.handle, ...fields }));
  const skipDocument = async () => (currentLabel ? updateView(await sendRequest("next")) : saveAction("skip"));
  const { input, list, keyBindings } = createLabelPicker({
    idPrefix: "label",
    labels,
    proposals: response.proposals,
    newLabelCandidates: response.new_label_candidates,
    allowsNewLabel: true,
    placeholder: labels.length ? "Find a label, or type a new one" : "Type the first label",
    onSelect: (label) => saveAction("label", { label }),
  });
  const removeButton = createElement("button", { onclick: () => saveAction("unlabel") }, "Remove");
  const skipButton = createElement(
    "button",
    { onclick: skipDocument },
    currentLabel ? "Next" : "Skip",
    createKeyCap("→"),
  );
  const panel = createElement(
    "section.card.label-panel",
    { "aria-label": "Choose a label" },
    currentLabel &&
      createElement(
        "p.current-label",
        createElement("span", "Your label: ", createElement("b", currentLabel)),
        removeButton,
      ),
    createElement("div.input-row", input, skipButton),
    list,
    createHint(
      ["↑", "↓"].map(createKeyCap),
      " select ",
      createKeyCap("Enter"),
      " assign ",
      ["Ctrl", "Z"].map(createKeyCap),
      " undo",
    ),
  );
  const root = createElement("div.label-view", createDocumentCard(content, response.keywords), panel);
  return {
    root,
    // On a touch screen, focus would open a keyboard that covers the document.
    onMount: () => matchMedia("(pointer: fine)").matches && input.focus({ preventScroll: true }),
    onCharacter: () => input.focus(),
    keyBindings: { ...keyBindings, ...createScrollBindings(root), ArrowRight: skipDocument },
  };
}
