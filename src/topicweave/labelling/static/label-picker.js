// A combobox of labels: typing filters the list, the arrow keys move the selection, and Enter confirms it.
import { createElement, formatInteger, setChildren } from "/dom.js";

const MAX_OPTIONS_PER_GROUP = 200;
export const MAX_NAME_LENGTH = 100;

/** Return a key under which names that differ only in case, spacing or Unicode form are equal. */
export const normalizeSpelling = (name) => name.normalize("NFKC").toLowerCase().trim().replace(/\s+/g, " ");

/**
 * Create the combobox.
 * @param {object} options
 * @param {Array<[string, number]>} options.labels The existing labels and their document counts.
 * @param {string[]} [options.proposals] Existing labels to list first.
 * @param {string[]} [options.newLabelCandidates] Labels to offer that do not exist yet.
 * @param {boolean} [options.allowsNewLabel] Whether the typed text itself can be selected.
 * @param {string} [options.query] The initial text of the input.
 * @param {(label: string) => void} options.onSelect
 * @returns {{input: HTMLInputElement, list: HTMLElement, keyBindings: object}}
 */
export function createLabelPicker({
  idPrefix,
  labels,
  proposals = [],
  newLabelCandidates = [],
  allowsNewLabel = false,
  query = "",
  placeholder,
  onSelect,
}) {
  const documentCounts = new Map(labels);
  const list = createElement("div.options", {
    id: `${idPrefix}-options`,
    role: "listbox",
    "aria-label": "Labels",
    tabindex: -1,
  });
  const input = createElement("input", {
    value: query,
    placeholder,
    maxlength: MAX_NAME_LENGTH,
    autocomplete: "off",
    autocapitalize: "off",
    enterkeyhint: "done",
    role: "combobox",
    "aria-label": placeholder,
    "aria-expanded": "true",
    "aria-controls": list.id,
    oninput: renderOptions,
  });
  let options = [];
  let selectedIndex = -1;

  /** Return [heading, labels] pairs. An exact match ranks first, and other matches by the position of `filter`. */
  function groupLabels(filter) {
    const names = [...documentCounts.keys()];
    if (!filter) {
      const otherLabels = names.filter((label) => !proposals.includes(label));
      return [
        ["Proposed", proposals],
        ["Ideas for a new label", newLabelCandidates],
        [proposals.length ? "Other labels" : "Labels", otherLabels],
      ];
    }
    const getRank = (label) => (normalizeSpelling(label) === filter ? -0.5 : normalizeSpelling(label).indexOf(filter));
    const matches = names.filter((label) => getRank(label) > -1).sort((a, b) => getRank(a) - getRank(b));
    const isNew = allowsNewLabel && !matches.some((label) => normalizeSpelling(label) === filter);
    return [
      ["New label", isNew ? [input.value.trim()] : []],
      ["Labels", matches],
    ];
  }

  function addOption(label) {
    const countText = documentCounts.has(label) ? formatInteger(documentCounts.get(label)) : "new";
    const attributes = { id: `${idPrefix}-${options.length}`, role: "option", onclick: () => onSelect(label) };
    options.push(
      createElement("div.option", attributes, createElement("bdi", label), createElement("span.count", countText)),
    );
    return options.at(-1);
  }

  function renderOptions() {
    const filter = normalizeSpelling(input.value);
    const createGroup = ([heading, names]) =>
      names.length > 0 &&
      createElement(
        "div",
        { role: "group", "aria-label": heading },
        createElement("h3", heading),
        names.slice(0, MAX_OPTIONS_PER_GROUP).map(addOption),
      );
    options = [];
    setChildren(list, groupLabels(filter).map(createGroup));
    // Enter alone confirms a match or a proposal, but never a label that is merely first in the list.
    selectOption(filter || proposals.length ? 0 : -1);
  }

  function selectOption(index) {
    selectedIndex = Math.min(index, options.length - 1);
    options.forEach((option, optionIndex) => option.setAttribute("aria-selected", optionIndex === selectedIndex));
    input.setAttribute("aria-activedescendant", options[selectedIndex]?.id ?? "");
  }

  function moveSelection(step) {
    selectOption(Math.max(selectedIndex + step, 0));
    options[selectedIndex]?.scrollIntoView({ block: "nearest" });
    input.focus({ preventScroll: true });
  }

  const keyBindings = {
    ArrowDown: () => moveSelection(1),
    ArrowUp: () => moveSelection(-1),
    Enter: () => options[selectedIndex]?.click(),
  };
  input.onkeydown = (event) => {
    if (!(event.key in keyBindings) || event.isComposing) return;
    event.preventDefault();
    if (!(event.repeat && event.key === "Enter")) keyBindings[event.key]();
  };
  renderOptions();
  return { input, list, keyBindings };
}
