// DOM and formatting helpers of both pages. The labelling app imports this module, and the report inlines it.
// Strings are only ever appended as text nodes, so markup in a user's data is never interpreted.

const COLOUR_COUNT = Number(getComputedStyle(document.documentElement).getPropertyValue("--colour-count"));

function initializeElement(element, selectorClasses, content) {
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  if (selectorClasses.length) element.classList.add(...selectorClasses);
  return setChildren(element, content);
}

/** Replace the children of `element` and return it. Arrays are flattened; false, null and undefined are skipped. */
export function setChildren(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child !== false && child != null) element.append(child);
  return element;
}

/**
 * Create an HTML element, as in `createElement("p.muted", { title: "A tooltip" }, "Text")`.
 * @param {string} selector A tag name and its classes, separated by dots.
 * @param {...*} content An optional object of attributes, then the children. An attribute `onNAME` adds an event
 *   listener, true sets a boolean attribute, and false, null or undefined omits the attribute.
 * @returns {HTMLElement}
 */
export function createElement(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return initializeElement(document.createElement(tag), classes, content);
}

/** Create an SVG element, with the arguments of `createElement`. */
export function createSvgElement(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return initializeElement(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, content);
}

/** Return the CSS class that sets the variables `--topic` and `--on-topic` to the colours of `topic`. */
export const getTopicClass = (topic) => `topic-${topic % COLOUR_COUNT}`;

/** Create a badge that shows the number of `topic` on its colour. */
export const createTopicBadge = (topic) =>
  createElement(`span.badge.${getTopicClass(topic)}`, { title: `Topic ${topic}` }, topic);

/** Create a paragraph of secondary text. */
export const createHint = (...children) => createElement("p.hint", children);

/** Format 2000 as "2,000". */
export const formatInteger = (value) => value.toLocaleString("en");

/** Format a count and its noun as "1 link" or "2,000 links". */
export const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Format `value` with `digits` decimals and a typographic minus sign, and a missing value as a dash. */
export const formatDecimal = (value, digits = 2) => (value == null ? "–" : value.toFixed(digits).replace("-", "−"));

/** Format 0.25 as "25%", and a missing value as a dash. */
export const formatPercent = (fraction, digits = 0) =>
  fraction == null ? "–" : `${formatDecimal(100 * fraction, digits)}%`;
