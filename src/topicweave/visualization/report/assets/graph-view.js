// The graph view: the correlations and partial correlations between the topics of a correlated topic model.

const MAX_CAPTIONED_TOPICS = 40;
// Edges are curved, because a straight edge that passes behind a third topic would appear to end there.
const EDGE_CURVATURE = 0.15;

function createGraphView() {
  const { circles, correlations } = data.graph;
  const edges = data.graph.edges.toSorted((a, b) => b[2] - a[2]); // [topic, topic, partial correlation]
  const edgeLayer = createSvgElement("g.edges");
  const map = createTopicMap("Graph of the topics", circles, {
    background: edgeLayer,
    aspectRatio: isNarrowScreen() ? 1 : 1.5,
    hasCaptions: topics.length <= MAX_CAPTIONED_TOPICS,
  });
  const initialEdgeCount = Math.min(edges.length, Math.round(1.5 * topics.length));
  const slider = createElement("input", {
    type: "range",
    min: 0,
    max: edges.length,
    value: initialEdgeCount,
    "aria-label": "Number of edges",
    oninput: drawEdges,
  });
  const [edgeCountOutput, correlationList] = [createElement("output"), createElement("div.scroll-y")];
  const topicSelect = createTopicSelect((topic) => navigateTo({ topic }));

  function createEdge([source, target, weight]) {
    const [[x1, y1], [x2, y2]] = [map.getCentre(source), map.getCentre(target)];
    const controlPoint = [(x1 + x2) / 2 + EDGE_CURVATURE * (y2 - y1), (y1 + y2) / 2 - EDGE_CURVATURE * (x2 - x1)];
    return createSvgElement(
      [source, target].includes(state.topic) ? "path.selected" : "path",
      { d: `M${x1},${y1}Q${controlPoint} ${x2},${y2}`, "stroke-width": 0.5 + (3.5 * weight) / edges[0][2] },
      createSvgElement(
        "title",
        `Topics ${source} and ${target} have a partial correlation of ${formatDecimal(weight)}.`,
      ),
    );
  }

  function drawEdges() {
    setChildren(edgeLayer, edges.slice(0, slider.value).map(createEdge));
    edgeCountOutput.value = `${slider.value} of ${edges.length}`;
  }

  function update() {
    const values = correlations[state.topic];
    const otherTopics = topicIndices.filter((topic) => topic !== state.topic).sort((a, b) => values[b] - values[a]);
    const maxValue = findMax(otherTopics.map((topic) => Math.abs(values[topic]))) || 1;
    const createRow = (topic) =>
      createLink(
        `a.topic-row.correlation.${getTopicClass(topic)}`,
        { topic },
        createTopicLabel(topic),
        createSignedBar(values[topic] / maxValue),
        createElement("span.number", formatDecimal(values[topic])),
      );
    topicSelect.value = state.topic;
    map.selectTopic(state.topic);
    setChildren(correlationList, otherTopics.map(createRow));
    drawEdges();
  }

  const sidebar = createElement(
    "section.card.sidebar",
    createElement("div.controls", createElement("h2", "Correlations with"), topicSelect),
    correlationList,
  );
  const hint = edges.length
    ? "An edge joins two topics that co-occur after controlling for all other topics. Its width shows their partial correlation."
    : "No two topics co-occur after controlling for all other topics.";
  const control =
    edges.length > 0 && createElement("div.slider", createElement("span", "Strongest edges"), slider, edgeCountOutput);
  const graphCard = createCard("Topics that co-occur", control, map.element, createHint(hint));
  return { element: createElement("div.sidebar-layout.sidebar-last", sidebar, graphCard), update };
}

views.set("graph", { label: "Graph", isUnavailable: !data.graph, create: createGraphView });
