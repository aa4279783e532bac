// The time view: a dynamic model's topic proportions, top words and correlations by time slice.

const DASH_PATTERNS = [null, "7 3", "2 3", "9 3 2 3"];

/** Create a small area chart of a topic's mean proportion, scaled to that topic's maximum. */
function createSparkline(topic) {
  const { times, means } = data.time;
  const path = buildLinePath(
    times,
    means[topic],
    makeLinearScale([0, 1], 0, 100),
    makeLinearScale([0, findMax(means[topic]) || 1], 22, 1),
  );
  return createSvgElement(
    "svg.sparkline",
    { viewBox: "0 0 100 22", preserveAspectRatio: "none", "aria-hidden": "true" },
    createSvgElement("path.band", { d: `${path}V22H0Z` }),
    createSvgElement("path.line", { d: path }),
  );
}

/** Create a column of top words for each of up to `maxColumns` evenly spaced slices. Hovering highlights a word. */
function createWordColumns(topic, maxColumns) {
  const { labels, word_slices: wordSlices, words } = data.time;
  const columnCount = Math.min(maxColumns, wordSlices.length);
  const indices = range(columnCount).map((column) =>
    Math.round((column * (wordSlices.length - 1)) / Math.max(columnCount - 1, 1)),
  );
  function highlightWord(word) {
    for (const item of element.querySelectorAll("li")) item.classList.toggle("highlighted", item.textContent === word);
  }
  const columns = indices.map((index, column) => {
    const isNew = (word) => column > 0 && !words[topic][indices[column - 1]].includes(word);
    const items = words[topic][index].map((word) =>
      createElement(isNew(word) ? "li.new" : "li", { onpointerenter: () => highlightWord(word) }, word),
    );
    return createElement("div", createElement("h3", labels[wordSlices[index]]), createElement("ol", items));
  });
  const element = createElement(
    `div.slice-columns.scroll-x.${getTopicClass(topic)}`,
    { tabindex: 0, onpointerleave: () => highlightWord(null) },
    columns,
  );
  return element;
}

function createProportionCard(topic) {
  const { times, labels, means, low, high, omitted_count: omittedCount } = data.time;
  const series = [{ values: means[topic], low: low[topic], high: high[topic], colour: getTopicColour(topic) }];
  const formatValue = (value, digits) => formatPercent(value, Math.max(digits - 2, 0));
  return createCard(
    createTopicLabel(topic),
    createLineChart({
      title: "Mean proportion over time",
      xs: times,
      labels,
      series,
      formatValue,
      includesZero: true,
      height: 200,
    }),
    createHint(
      "The line is the topic's mean proportion in each period, and the band is its 95% confidence interval.",
      omittedCount > 0 && ` The chart omits ${formatCount(omittedCount, "period")} with too few documents.`,
    ),
  );
}

function createCorrelationCard(topic) {
  const { times, labels, correlations } = data.time;
  const series = correlations[topic].map(([otherTopic, values], index) => ({
    otherTopic,
    values,
    colour: getTopicColour(otherTopic),
    dashes: DASH_PATTERNS[index],
  }));
  if (!series.length) return null;
  const legend = series.map(({ otherTopic, colour, dashes }) => {
    const line = createSvgElement("path.line", { d: "M0,2H30", stroke: colour, "stroke-dasharray": dashes });
    return createLink(
      "a.chip",
      { topic: otherTopic },
      createTopicLabel(otherTopic),
      createSvgElement("svg", { width: 30, height: 4 }, line),
    );
  });
  const chart = createLineChart({
    title: "Correlations over time",
    xs: times,
    labels,
    series,
    includesZero: true,
    height: 220,
  });
  return createCard("Most correlated topics", createElement("div.chips", legend), chart);
}

function createTimeView() {
  const rows = topicIndices.map((topic) =>
    createLink(`a.topic-row.trend.${getTopicClass(topic)}`, { topic }, createTopicLabel(topic), createSparkline(topic)),
  );
  const header = createElement(
    "div.topic-row.trend.header",
    createElement("span", "Topic"),
    createElement("span", "Mean proportion"),
  );
  const [detail, wordColumns] = [createElement("div.stack"), createElement("div")];
  const defaultColumnCount = isNarrowScreen() ? 3 : 7;
  const expandCheckbox = createElement("input", { type: "checkbox", onchange: renderWords });
  const expandControl =
    data.time.word_slices.length > defaultColumnCount &&
    createElement("label.inline", expandCheckbox, "Show more periods");

  function renderWords() {
    setChildren(wordColumns, createWordColumns(state.topic, expandCheckbox.checked ? Infinity : defaultColumnCount));
  }

  function update() {
    markCurrent(rows, state.topic);
    renderWords();
    const wordsCard = createCard(
      "Top words",
      expandControl,
      wordColumns,
      createHint("Bold words are not in the previous column."),
    );
    setChildren(detail, createProportionCard(state.topic), wordsCard, createCorrelationCard(state.topic));
  }

  const sidebar = createElement("section.card.sidebar", header, createElement("div.scroll-y", rows));
  return { element: createElement("div.sidebar-layout", sidebar, detail), update };
}

views.set("time", { label: "Time", isUnavailable: !data.time, create: createTimeView });
