// Topics as circles on a plane, for the topics view and the graph view.

const MAP_SCALE = 200; // SVG units per unit of the layout.

/**
 * Create the map.
 * @param {Array<[number, number, number]>} circles Each topic's x, y and radius, within the square from -1 to 1.
 * @param {{background?: SVGElement, aspectRatio?: number, hasCaptions?: boolean}} [options]
 */
function createTopicMap(title, circles, { background = null, aspectRatio = 1, hasCaptions = false } = {}) {
  const getCentre = (topic) => [MAP_SCALE * aspectRatio * circles[topic][0], MAP_SCALE * circles[topic][1]];
  const markers = topicIndices.map((topic) => {
    const radius = MAP_SCALE * circles[topic][2];
    const tooltip = createSvgElement("title");
    return createSvgElement(
      `g.${getTopicClass(topic)}`,
      {
        transform: `translate(${getCentre(topic)})`,
        role: "button",
        tabindex: 0,
        "aria-label": `Topic ${topic}`,
        onclick: () => navigateTo({ topic }),
        onkeydown: ({ key }) => key === "Enter" && navigateTo({ topic }),
        onpointerenter: () =>
          setChildren(tooltip, `${getNumberedName(topic)} (${formatPercent(topics[topic].proportion, 1)})`),
      },
      tooltip,
      createSvgElement("circle.focus-ring", { r: radius + 3.5 }),
      createSvgElement("circle", { r: radius }),
      createSvgElement("text", { dy: "0.35em", "font-size": Math.min(14, 1.1 * radius) }, topic),
      hasCaptions && createSvgElement("text.caption", { y: radius + 12, "data-name": topic }, getTopicCaption(topic)),
    );
  });
  const [halfWidth, halfHeight] = [
    MAP_SCALE * aspectRatio + (hasCaptions ? 36 : 8),
    MAP_SCALE + (hasCaptions ? 16 : 8),
  ];
  const viewBox = `${-halfWidth} ${-halfHeight} ${2 * halfWidth} ${2 * halfHeight}`;
  return {
    element: createSvgElement("svg.topic-map", { viewBox, role: "group", "aria-label": title }, background, markers),
    selectTopic: (topic) => markCurrent(markers, topic),
    getCentre,
  };
}
