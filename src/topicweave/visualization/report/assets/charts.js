// Bars and line charts.

/** Create a bar that fills `fraction` of its track, in front of a grey bar of `overallFraction`. */
function createBar(fraction, overallFraction = 0) {
  return createElement(
    "span.bar",
    overallFraction > 0 && createElement("i.overall", { style: `width: ${toCssPercent(overallFraction)}` }),
    createElement("i", { style: `width: ${toCssPercent(fraction)}` }),
  );
}

/** Create a bar that starts at the middle of its track, for a `value` in [-1, 1]. */
function createSignedBar(value) {
  const style = `left: ${toCssPercent((1 + Math.min(value, 0)) / 2)}; width: ${toCssPercent(Math.abs(value) / 2)}`;
  return createElement("span.bar.signed", createElement(value < 0 ? "i.negative" : "i", { style }));
}

/** Return about `tickCount` round `values` within a domain, and the decimal `digits` that they need. */
function computeTicks([min, max], tickCount, minStep = 0) {
  const rawStep = Math.max((max - min) / tickCount, minStep);
  const magnitude = 10 ** Math.floor(Math.log10(rawStep));
  const step = magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= rawStep);
  const start = Math.ceil(min / step);
  const values = range(Math.floor(max / step) - start + 1).map((index) => (start + index) * step);
  return { values, digits: Math.max(0, -Math.floor(Math.log10(step) + 1e-9)) };
}

/** Return the SVG path of a polyline, without its missing values. */
function buildLinePath(xs, ys, scaleX, scaleY) {
  return `M${xs.flatMap((x, index) => (ys[index] == null ? [] : `${scaleX(x)},${scaleY(ys[index])}`)).join("L")}`;
}

/** Return the SVG path of the area between `low` and `high`. */
function buildBandPath(xs, { low, high }, scaleX, scaleY) {
  const indices = range(xs.length).filter((index) => low[index] != null && high[index] != null);
  const buildPoints = (ys) => indices.map((index) => `${scaleX(xs[index])},${scaleY(ys[index])}`);
  return indices.length ? `M${[...buildPoints(high), ...buildPoints(low).reverse()].join("L")}Z` : "";
}

const makeDomain = (min, max) => (max > min ? [min, max] : [min - 0.5, max + 0.5]);

/** Return a function that maps the domain [min, max] linearly to the pixels from `start` to `stop`. */
function makeLinearScale([min, max], start, stop) {
  return (value) => (start + ((value - min) / (max - min)) * (stop - start)).toFixed(1);
}

/** Return the [x, label] pairs that fit on an axis of `width` pixels without overlapping. */
function selectAxisLabels(xs, labels, scaleX, width) {
  const labelWidth = 24 + 7 * findMax(labels.map((label) => `${label}`.length));
  const ticks = [];
  xs.forEach((x, index) => {
    const overlaps = ticks.length && scaleX(x) - scaleX(ticks.at(-1)[0]) < labelWidth;
    if (!overlaps && (!index || scaleX(x) < width - labelWidth / 2 + 12)) ticks.push([x, labels[index]]);
  });
  return ticks;
}

/**
 * Create a line chart that is redrawn when its width changes.
 * @param {object} options
 * @param {number[]} options.xs Ascending x values.
 * @param {string[]} [options.labels] A label for each of `xs`. By default, the axis has numeric ticks.
 * @param {Array<{values: number[], colour: string, low?: number[], high?: number[], dashes?: string}>} options.series
 * @param {(value: number, digits: number) => string} [options.formatValue]
 */
function createLineChart({
  title,
  xs,
  labels,
  series,
  formatValue = formatDecimal,
  includesZero = false,
  height = 240,
}) {
  const ys = series.flatMap(({ values, low = [], high = [] }) => [...values, ...low, ...high]);
  if (includesZero) ys.push(0);
  const [xDomain, yDomain] = [makeDomain(xs[0], xs.at(-1)), makeDomain(findMin(ys), findMax(ys))];
  const yTicks = computeTicks(yDomain, 5);
  const left = 12 + 7 * findMax(yTicks.values.map((y) => formatValue(y, yTicks.digits).length));

  function drawChart(width) {
    const [scaleX, scaleY] = [makeLinearScale(xDomain, left, width - 12), makeLinearScale(yDomain, height - 26, 10)];
    const xTicks = labels
      ? selectAxisLabels(xs, labels, scaleX, width)
      : computeTicks(xDomain, width / 90, 1).values.map((x) => [x, x]);
    const drawGridline = (y) => [
      createSvgElement(y ? "line.gridline" : "line.gridline.zero", {
        x1: left,
        x2: width - 12,
        y1: scaleY(y),
        y2: scaleY(y),
      }),
      createSvgElement(
        "text",
        { x: left - 6, y: scaleY(y), dy: 4, "text-anchor": "end" },
        formatValue(y, yTicks.digits),
      ),
    ];
    const drawPoint = (y, index, colour) =>
      createSvgElement(
        "circle",
        { cx: scaleX(xs[index]), cy: scaleY(y), r: xs.length > 40 ? 0 : 2.5, fill: colour },
        createSvgElement("title", `${labels?.[index] ?? xs[index]}: ${formatValue(y, yTicks.digits + 1)}`),
      );
    const drawSeries = ({ values, colour, low, high, dashes }) => [
      low && createSvgElement("path.band", { fill: colour, d: buildBandPath(xs, { low, high }, scaleX, scaleY) }),
      createSvgElement("path.line", {
        stroke: colour,
        "stroke-dasharray": dashes,
        d: buildLinePath(xs, values, scaleX, scaleY),
      }),
      values.map((y, index) => y != null && drawPoint(y, index, colour)),
    ];
    return createSvgElement(
      "svg",
      { width, height, role: "img", "aria-label": title },
      yTicks.values.map(drawGridline),
      xTicks.map(([x, label]) =>
        createSvgElement("text", { x: scaleX(x), y: height - 6, "text-anchor": "middle" }, label),
      ),
      series.map(drawSeries),
    );
  }

  const element = createElement("div.chart", { style: `height: ${height}px` });
  new ResizeObserver(
    ([{ contentRect }]) => contentRect.width && setChildren(element, drawChart(contentRect.width)),
  ).observe(element);
  return element;
}
