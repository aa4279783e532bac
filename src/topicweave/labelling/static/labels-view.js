// The table of labels, in which they are renamed and merged, the table of annotators, and the export links.
import { createElement, createHint, formatCount, formatInteger } from "/dom.js";
import { sendRequest, sendWriteRequest } from "./api.js";
import { buildViewHash, createEmptyState, createFocusBindings, createKeyCap } from "./components.js";
import { promptForLabel, promptForName } from "./dialogs.js";
import { normalizeSpelling } from "./label-picker.js";

/** Fetch the labels and the annotators, with their counts. */
export const loadData = () => sendRequest("labels");

function createTable(headers, rows) {
  const headerRow = createElement(
    "tr",
    headers.map(([selector, text]) => createElement(selector, text)),
  );
  return createElement("table", createElement("thead", headerRow), createElement("tbody", rows));
}

function createAnnotatorCard(annotators) {
  const rows = annotators.map(({ annotator, label_count, verdict_count }) =>
    createElement(
      "tr",
      createElement("td", createElement("bdi", annotator)),
      [label_count, verdict_count].map((count) => createElement("td.numeric", formatInteger(count))),
    ),
  );
  const headers = [
    ["th", "Annotator"],
    ["th.numeric", "Labels"],
    ["th.numeric", "Verdicts"],
  ];
  return createElement("section.card.annotator-table", createTable(headers, rows));
}

/** Render both tables. The row of `focusedLabel`, or else the first row, receives the focus. */
export function renderView({ labels, annotators, focusedLabel }, updateView) {
  const getOtherLabels = (label) => labels.filter((entry) => entry.label !== label);

  async function replaceLabel(route, label, newLabel) {
    const response = newLabel && (await sendWriteRequest(route, { label, new_label: newLabel }));
    updateView(response && { ...response, focusedLabel: newLabel });
  }

  async function mergeLabel(label, query) {
    const targets = getOtherLabels(label).map((entry) => [entry.label, entry.document_count]);
    const explanation = "Its documents get the label that you choose, for all annotators. You can undo this.";
    replaceLabel(
      "merge",
      label,
      await promptForLabel({ title: `Merge “${label}” into…`, explanation, labels: targets, query }),
    );
  }

  async function renameLabel(label) {
    const explanation = "The name changes for all annotators. You can undo this.";
    const name = await promptForName({ title: `Rename “${label}”`, explanation, value: label, submitText: "Rename" });
    const hasConflict =
      name && getOtherLabels(label).some((entry) => normalizeSpelling(entry.label) === normalizeSpelling(name));
    return hasConflict ? mergeLabel(label, name) : replaceLabel("rename", label, name);
  }

  function createLabelRow({ label, document_count: count, annotators: names }) {
    const bar = createElement("progress", { max: labels[0].document_count, value: count, "aria-hidden": "true" });
    return createElement(
      "tr",
      { "data-label": label },
      createElement(
        "td",
        createElement("a.focus-target", { href: buildViewHash("documents", { label }) }, createElement("bdi", label)),
      ),
      createElement("td.count", createElement("div", createElement("span", formatInteger(count)), bar)),
      createElement(
        "td.annotator-names",
        { title: names.join(", ") },
        names.length > 2 ? formatCount(names.length, "annotator") : names.join(", "),
      ),
      createElement(
        "td.actions",
        createElement("button.rename", { onclick: () => renameLabel(label) }, "Rename"),
        createElement("button.merge", { onclick: () => mergeLabel(label), disabled: labels.length < 2 }, "Merge"),
      ),
    );
  }

  const rows = labels.map(createLabelRow);
  const hint = createHint(
    ["↑", "↓"].map(createKeyCap),
    " select ",
    createKeyCap("R"),
    " rename ",
    createKeyCap("M"),
    " merge",
  );
  const title = createElement(
    "div",
    createElement("h2", formatCount(labels.length, "label")),
    labels.length > 0 && hint,
  );
  const exportLinks = ["labels", "verdicts"].map((name) =>
    createElement("a.button", { href: `/${name}.csv`, download: true }, `Export ${name}`),
  );
  const headers = [
    ["th", "Label"],
    ["th", "Documents"],
    ["th.annotator-names", "Annotators"],
    ["td", ""],
  ];
  const root = createElement(
    "div.narrow",
    createElement("div.heading", title, createElement("div.buttons", exportLinks)),
    labels.length
      ? createElement("section.card.label-table", createTable(headers, rows))
      : createEmptyState(
          "There are no labels yet",
          createElement("a", { href: "#label" }, "Label a document"),
          ", and its label will be listed here.",
        ),
    annotators.length > 0 && createAnnotatorCard(annotators),
  );
  const clickInFocusedRow = (selector) => document.activeElement.closest("tr")?.querySelector(selector)?.click();
  return {
    root,
    onMount: () => (rows.find((row) => row.dataset.label === focusedLabel) ?? rows[0])?.querySelector("a").focus(),
    keyBindings: {
      ...createFocusBindings(root),
      r: () => clickInFocusedRow(".rename"),
      m: () => clickInFocusedRow(".merge"),
    },
  };
}
