// The interactive canvas plot of the documents and their links.

const HIT_RADIUS = 14; // The maximum distance in pixels from the pointer to the node that it selects.
const SELECTION_COLOUR = "#1b2330";

/** Return, for each topic with at least three nodes, its node of highest Gaussian kernel density. */
function findTopicCentres(nodes) {
  return topicIndices.flatMap((topic) => {
    const members = nodes.filter((node) => node.topic === topic).slice(0, 300);
    const densities = members.map((a) =>
      members.reduce((sum, b) => sum + Math.exp(-50 * ((a.x - b.x) ** 2 + (a.y - b.y) ** 2)), 0),
    );
    return members.length >= 3 ? [members[densities.indexOf(findMax(densities))]] : [];
  });
}

function createZoomControls(camera) {
  const createButton = (label, text, onclick) =>
    createElement("button", { "aria-label": label, title: label, onclick }, text);
  return createElement(
    "div.zoom-controls",
    createButton("Zoom in", "+", () => camera.zoomBy(1.6)),
    createButton("Zoom out", "−", () => camera.zoomBy(1 / 1.6)),
    createButton("Show the whole network", "Fit", () => camera.setTransform(0, 0, 1)),
  );
}

function createNetworkCaption(nodeCount, edgeCount) {
  const isolatedCount = data.sample_size - nodeCount;
  return createHint(
    `The plot shows ${formatCount(nodeCount, "document")} and ${formatCount(edgeCount, "link")}. A document has the colour of its largest topic. `,
    data.network.is_thinned && "The network is dense, so only a few random links of each document are drawn. ",
    isolatedCount > 0 && `It omits ${formatCount(isolatedCount, "document")} with no link on this page. `,
    "Drag to move, scroll or pinch to zoom, and click a dot to see its document.",
  );
}

/** Create the plot. Its `update(topic)` highlights one topic, or all of them for null. */
function createNetworkPlot() {
  const [indices, xs, ys] = data.network.nodes;
  const nodes = indices.map((index, position) => ({
    index,
    x: xs[position],
    y: ys[position],
    topic: getDominantTopic(index),
  }));
  const nodeByIndex = new Map(nodes.map((node) => [node.index, node]));
  const getNeighbours = (node) => neighbours[node.index].filter(isSampled).map((index) => nodeByIndex.get(index));
  const getEdges = (node) => getNeighbours(node).map((neighbour) => [node, neighbour]);
  const edges = nodes.flatMap(getEdges).filter(([source, target]) => source.index < target.index);
  const canvas = createElement("canvas", {
    tabindex: 0,
    role: "img",
    "aria-label": "The network. The arrow keys move it, and plus and minus zoom.",
  });
  const context = canvas.getContext("2d");
  const [tooltip, selectionPanel] = [
    createElement("div.tooltip", { hidden: true }),
    createElement("div.selected-document"),
  ];
  const badgeByCentre = new Map(findTopicCentres(nodes).map((node) => [node, createTopicBadge(node.topic)]));
  let selectedNode, animationFrame;
  let [highlightedTopic, pixelsPerUnit, aspectRatio] = [null, 1, 1];

  const isHighlighted = (node) => highlightedTopic === null || node.topic === highlightedTopic;
  const projectNode = (node) => [
    node.x * pixelsPerUnit * aspectRatio * camera.zoom + camera.x,
    node.y * pixelsPerUnit * camera.zoom + camera.y,
  ];
  const toCssPosition = ([x, y]) => `left: ${x + canvas.clientWidth / 2}px; top: ${y + canvas.clientHeight / 2}px`;

  function findNodeAt([x, y]) {
    const distances = nodes.map(projectNode).map(([nodeX, nodeY]) => Math.hypot(nodeX - x, nodeY - y));
    const minDistance = findMin(distances);
    return minDistance < HIT_RADIUS ? nodes[distances.indexOf(minDistance)] : undefined;
  }

  function drawEdges(subset, strokeStyle, lineWidth) {
    context.beginPath();
    for (const [source, target] of subset) {
      context.moveTo(...projectNode(source));
      context.lineTo(...projectNode(target));
    }
    Object.assign(context, { strokeStyle, lineWidth });
    context.stroke();
  }

  /** Draw circles that grow with the degree. Without a `fillColour`, each has its topic's colour. */
  function drawNodes(subset, radius, strokeStyle, fillColour) {
    Object.assign(context, { strokeStyle, lineWidth: radius / 5 });
    for (const node of subset) {
      const sizeFactor = Math.min(0.8 + 0.15 * Math.sqrt(neighbours[node.index].length), 2);
      context.beginPath();
      context.arc(...projectNode(node), radius * sizeFactor, 0, 2 * Math.PI);
      context.fillStyle = fillColour ?? (node.topic === undefined ? "#8993a4" : getTopicColour(node.topic));
      context.fill();
      context.stroke();
    }
  }

  /** Put each badge on its topic's centre, or as far below as it takes to avoid the earlier badges. */
  function positionBadges() {
    const occupied = [];
    for (const [node, badge] of badgeByCentre) {
      badge.hidden = !isHighlighted(node) || camera.zoom > 2.5;
      if (badge.hidden) continue;
      const point = projectNode(node);
      while (occupied.some(([x, y]) => Math.abs(x - point[0]) < 27 && Math.abs(y - point[1]) < 23)) point[1] += 4;
      occupied.push(point);
      badge.style = toCssPosition(point);
    }
  }

  function drawNetwork() {
    const { clientWidth: width, clientHeight: height } = canvas;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    pixelsPerUnit = Math.min(width, height) / 2 - 18;
    aspectRatio = Math.min((width / 2 - 18) / pixelsPerUnit, 1.5);
    if (pixelsPerUnit <= 0) return;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(width / 2, height / 2);
    const radius = Math.min((0.5 * pixelsPerUnit * camera.zoom ** 0.7) / Math.sqrt(nodes.length + 600), 8);
    const edgeOpacity = Math.min(0.8, 0.1 * camera.zoom + 700 / edges.length);
    drawEdges(
      edges.filter((edge) => edge.some(isHighlighted)),
      `rgb(90 101 119 / ${edgeOpacity})`,
      0.7,
    );
    drawNodes(
      nodes.filter((node) => !isHighlighted(node)),
      radius,
      "#fff",
      "#dfe3ea",
    );
    drawNodes(nodes.filter(isHighlighted), radius, "#fff");
    if (selectedNode) {
      drawEdges(getEdges(selectedNode), SELECTION_COLOUR, 1.3);
      drawNodes(getNeighbours(selectedNode), radius, SELECTION_COLOUR);
      drawNodes([selectedNode], radius + 3, SELECTION_COLOUR);
    }
    positionBadges();
  }

  function scheduleRedraw() {
    cancelAnimationFrame(animationFrame);
    animationFrame = requestAnimationFrame(drawNetwork);
  }

  const camera = createCamera(canvas, {
    onChange() {
      tooltip.hidden = true;
      scheduleRedraw();
    },
    onTap(point) {
      selectedNode = findNodeAt(point);
      navigateTo({ document: selectedNode?.index ?? null });
    },
    onHover(point) {
      const node = point && findNodeAt(point);
      tooltip.hidden = !node;
      canvas.classList.toggle("hovering", Boolean(node));
      if (!node) return;
      setChildren(tooltip, node.topic !== undefined && createTopicBadge(node.topic), " ", getDocumentTitle(node.index));
      tooltip.style = `${toCssPosition(point)}; translate: ${point[0] > 0 ? "-100%" : "0"} 16px`;
    },
  });
  new ResizeObserver(drawNetwork).observe(canvas);

  function update(topic) {
    const node = nodeByIndex.get(state.document);
    if (node && node !== selectedNode) {
      drawNetwork(); // This measures the canvas, so that the camera can centre on a node selected in another view.
      camera.setTransform(-3 * node.x * pixelsPerUnit * aspectRatio, -3 * node.y * pixelsPerUnit, 3);
    }
    [selectedNode, highlightedTopic] = [node, topic];
    setChildren(
      selectionPanel,
      node && createDocumentLink(node.index, { valueText: formatCount(data.network.degrees[node.index], "link") }),
    );
    scheduleRedraw();
  }

  const plot = createElement(
    "div.network-plot",
    canvas,
    [...badgeByCentre.values()],
    createZoomControls(camera),
    tooltip,
    selectionPanel,
  );
  return { element: createElement("section.card", plot, createNetworkCaption(nodes.length, edges.length)), update };
}
