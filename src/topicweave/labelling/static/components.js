// Small elements and keyboard helpers that several views use.
import { createElement } from "/dom.js";

/** Create a decorative key cap, which screen readers skip. */
export const createKeyCap = (key) => createElement("kbd", { "aria-hidden": "true" }, key);

/** Return the URL fragment that opens the view `viewName` with the parameters in `query`. */
export const buildViewHash = (viewName, query) => `#${viewName}?${new URLSearchParams(query)}`;

/** Create the card that a view shows when it has no content. */
export function createEmptyState(title, ...explanation) {
  return createElement("section.card.empty-state", createElement("h2", title), createElement("p.muted", explanation));
}

/** Return key bindings with which the up and down arrows move the focus among `root`'s `.focus-target` elements. */
export function createFocusBindings(root) {
  const moveFocus = (step) => {
    const targets = [...root.querySelectorAll(".focus-target")];
    const index = targets.findIndex((target) => (target.closest("tr") ?? target).contains(document.activeElement));
    targets[Math.min(Math.max(index + step, 0), targets.length - 1)]?.focus();
  };
  return { ArrowDown: () => moveFocus(1), ArrowUp: () => moveFocus(-1) };
}
