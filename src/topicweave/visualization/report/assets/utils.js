// Array and element helpers of the report. page.py concatenates dom.js and all the scripts into one module scope.

const range = (length) => Array.from({ length }, (_, index) => index);
// These skip missing values and, unlike Math.max(...values), accept arrays of any length.
const findMax = (values) => values.reduce((max, value) => Math.max(max, value ?? -Infinity), -Infinity);
const findMin = (values) => values.reduce((min, value) => Math.min(min, value ?? Infinity), Infinity);

const formatFactor = (factor) => `${formatDecimal(factor, factor < 10 ? 1 : 0)}×`;
const toCssPercent = (fraction) => `${100 * Math.max(0, Math.min(fraction, 1))}%`;
const isNarrowScreen = () => innerWidth <= 820;

const createCard = (heading, ...children) => createElement("section.card", createElement("h2", heading), children);

/** Set `aria-current` on `elements[currentIndex]`, and scroll its list, but not the page, to reveal it. */
function markCurrent(elements, currentIndex) {
  elements.forEach((element, index) => element.setAttribute("aria-current", index === currentIndex));
  const list = elements[currentIndex]?.closest(".scroll-y");
  if (!list) return;
  const [itemBox, listBox] = [elements[currentIndex].getBoundingClientRect(), list.getBoundingClientRect()];
  list.scrollTop += Math.min(itemBox.top - listBox.top, 0) + Math.max(itemBox.bottom - listBox.bottom, 0);
}
