// The network view: the topics by their link density, beside the plot of the network.

function createNetworkView() {
  const { lifts, coefficients } = data.network;
  const plot = data.includes_content ? createNetworkPlot() : null;
  const sortedTopics = topicIndices.toSorted((a, b) => lifts[b] - lifts[a]);
  const rows = sortedTopics.map((topic) =>
    createElement(
      `button.topic-row.${getTopicClass(topic)}`,
      { onclick: () => navigateTo({ filter: state.filter === topic ? null : topic }) },
      createTopicLabel(topic),
      createBar(lifts[topic] / (lifts[sortedTopics[0]] || 1)),
      createElement("span.number", formatFactor(lifts[topic])),
      createElement("span.number.muted", coefficients && formatDecimal(coefficients[topic], 1)),
    ),
  );
  const hint = createHint(
    "Pull is the link density within a topic, divided by the overall density. ",
    coefficients && "η is the model's link coefficient. ",
    plot && "Select a topic to highlight it.",
  );
  const sidebar = createElement(
    "section.card.sidebar",
    createElement("div.controls", createElement("h2", "Link density by topic"), hint),
    createElement(
      "div.topic-row.header",
      createElement("span", "Topic"),
      createElement("span.span-two", "Pull"),
      createElement("span.number", coefficients && "η"),
    ),
    createElement("div.scroll-y", rows),
  );
  function update() {
    markCurrent(rows, sortedTopics.indexOf(state.filter));
    plot?.update(state.filter);
  }
  const layout = plot ? createElement("div.sidebar-layout.sidebar-last", sidebar, plot.element) : sidebar;
  return { element: createElement("div.stack", createSampleNote(), layout), update };
}

views.set("network", { label: "Network", isUnavailable: !data.network, create: createNetworkView });
