// The groups view: mean topic proportions by the values of a metadata column.

const formatGroupName = (value) => value || "(no value)";
const describeGroup = (value, size) => `${formatGroupName(value)}: ${formatCount(size, "document")}`;

/** Create a bar with a confidence interval for the mean proportion of `topic` in each group. */
function createGroupBars({ values, sizes, means, low, high }, topic, isSorted) {
  const axisMax = findMax(means.map((row) => row[topic])) * 1.15 || 1;
  const groups = range(values.length);
  if (isSorted) groups.sort((a, b) => means[b][topic] - means[a][topic]);
  return groups.map((group) => {
    const [mean, lowerBound, upperBound] = [means, low, high].map((table) => table[group][topic]);
    const bar = createBar(mean / axisMax);
    if (lowerBound !== null) {
      bar.append(
        createElement("i.interval", {
          style: `left: ${toCssPercent(lowerBound / axisMax)}; right: ${toCssPercent(1 - upperBound / axisMax)}`,
        }),
      );
    }
    return createElement(
      "div.bar-row",
      {
        title: `${describeGroup(values[group], sizes[group])}, ${formatPercent(lowerBound, 1)} to ${formatPercent(upperBound, 1)}`,
      },
      createElement("span", formatGroupName(values[group])),
      bar,
      createElement("span.number", formatPercent(mean, 1)),
    );
  });
}

/** Create a heatmap of groups by topics, and return it with its topic headers. */
function createGroupHeatmap({ column, values, sizes, means }) {
  const maxMean = findMax(means.flat()) || 1;
  const headers = topicIndices.map((topic) =>
    createElement(
      "th",
      { scope: "col" },
      createElement("button", { onclick: () => navigateTo({ topic }) }, createTopicLabel(topic)),
    ),
  );
  function createCell(mean, topic) {
    const opacity = (mean / maxMean) ** 0.7;
    const style = `background: rgb(8 81 156 / ${opacity.toFixed(2)}); color: ${opacity > 0.62 ? "#fff" : "inherit"}`;
    return createElement(
      "td",
      { style, title: `Topic ${topic}: ${formatPercent(mean, 1)}` },
      mean >= 0.015 && Math.round(100 * mean),
    );
  }
  const rows = values.map((value, group) =>
    createElement(
      "tr",
      createElement("th", { scope: "row", title: describeGroup(value, sizes[group]) }, formatGroupName(value)),
      means[group].map(createCell),
    ),
  );
  const headerRow = createElement("tr", createElement("th", column), headers);
  return {
    element: createElement("table.heatmap", createElement("thead", headerRow), createElement("tbody", rows)),
    headers,
  };
}

function createGroupsView() {
  const options = data.groups.map(({ column }, index) => createElement("option", { value: index }, column));
  const columnSelect = createElement("select", { "aria-label": "Column", onchange: renderColumn }, options);
  const topicSelect = createTopicSelect((topic) => navigateTo({ topic }));
  const sortCheckbox = createElement("input", { type: "checkbox", onchange: update });
  const [bars, heatmapContainer, omissionNote] = [
    createElement("div"),
    createElement("div.scroll-x"),
    createElement("span"),
  ];
  let heatmap;

  function renderColumn() {
    const groups = data.groups[columnSelect.value];
    heatmap = createGroupHeatmap(groups);
    setChildren(heatmapContainer, heatmap.element);
    setChildren(
      omissionNote,
      groups.omitted_count > 0 && ` The table omits ${formatCount(groups.omitted_count, "small group")}.`,
    );
    update();
  }

  function update() {
    if (!heatmap) return renderColumn();
    topicSelect.value = state.topic;
    markCurrent(heatmap.headers, state.topic);
    bars.className = `bar-chart compact ${getTopicClass(state.topic)}`;
    setChildren(bars, createGroupBars(data.groups[columnSelect.value], state.topic, sortCheckbox.checked));
  }

  const heatmapCard = createCard(
    ["Topics by ", columnSelect],
    createHint("Each cell is a topic's mean proportion in a group's documents, in per cent.", omissionNote),
    heatmapContainer,
  );
  const controls = createElement("div.inline", topicSelect, createElement("label", sortCheckbox, " Largest first"));
  const topicCard = createCard("One topic", controls, bars, createHint("The lines are 95% confidence intervals."));
  return { element: createElement("div.aside-layout", heatmapCard, topicCard), update };
}

views.set("groups", { label: "Groups", isUnavailable: !data.groups.length, create: createGroupsView });
