// The topics view: a list and a map of the topics, and the current topic's words and typical documents.

function createTopicList() {
  const maxProportion = findMax(topics.map(({ proportion }) => proportion));
  const rows = topics.map(({ proportion, coherence }, topic) =>
    createLink(
      `a.topic-row.${getTopicClass(topic)}`,
      { view: "topics", topic },
      createTopicLabel(topic),
      createBar(proportion / maxProportion),
      createElement("span.number", formatPercent(proportion, 1)),
      createElement("span.number.muted", formatDecimal(coherence)),
    ),
  );
  const header = createElement(
    "div.topic-row.header",
    createElement("span", "Topic"),
    createElement("span.span-two", "Token share"),
    createElement("span.number", "NPMI"),
  );
  return { element: createElement("section.card.sidebar", header, createElement("div.scroll-y", rows)), rows };
}

/** Create a bar for each top word. An entry is [word, P(word | topic), P(topic | word)], or for LSI [word, loading]. */
function createWordBars(topic, relevanceStep) {
  const { words, rankings } = topics[topic];
  if (!words.length) return createHint("The words are omitted, because they would describe very few documents.");
  const entries = (rankings[relevanceStep] ?? rankings[0]).map((index) => words[index]);
  const maxValue = findMax(entries.map(([, value]) => Math.abs(value))) || 1;
  if (!data.is_probabilistic) {
    return entries.map(([word, loading]) =>
      createElement(
        "div.bar-row",
        createElement("span", word),
        createSignedBar(loading / maxValue),
        createElement("span.number.muted", formatDecimal(loading)),
      ),
    );
  }
  // The corpus-wide bars may be clipped, so that the topic's bars stay readable.
  const axisMax =
    Math.min(findMax(entries.map(([, probability, fraction]) => probability / (fraction || 1))), 1.6 * maxValue) || 1;
  return entries.map(([word, probability, fraction]) =>
    createElement(
      "div.bar-row",
      {
        title: `This word is ${formatPercent(probability, 2)} of the topic, and ${formatPercent(fraction)} of its occurrences belong to the topic.`,
      },
      createElement("span", { dir: "auto" }, word),
      createBar(probability / axisMax, probability / (fraction || 1) / axisMax),
      createElement("span.number.muted", formatPercent(probability, probability < 0.001 ? 2 : 1)),
    ),
  );
}

function createWordsCard() {
  const [bars, weightOutput] = [createElement("div.bar-chart"), createElement("output")];
  const slider = createElement("input", {
    type: "range",
    min: 0,
    max: 10,
    value: DEFAULT_RELEVANCE_STEP,
    "aria-label": "Relevance",
    oninput: update,
  });
  function update() {
    weightOutput.value = `λ = ${formatDecimal(slider.value / 10, 1)}`;
    bars.className = `bar-chart ${getTopicClass(state.topic)}`;
    setChildren(bars, createWordBars(state.topic, slider.value));
  }
  const control = createElement(
    "div.slider",
    createElement("span", "Distinctive"),
    slider,
    createElement("span", "Frequent"),
    weightOutput,
  );
  const hint = data.is_probabilistic
    ? "The coloured bar is a word's frequency in this topic, and the grey bar is its frequency in the other topics."
    : "These words have the largest loadings. A component contrasts its positive words with its negative words.";
  return { element: createCard("Words", data.is_probabilistic && control, bars, createHint(hint)), update };
}

function createTopicHeading() {
  const [badgeSlot, statistics] = [createElement("span"), createElement("p.muted.topic-statistics")];
  const exportHint = createElement(
    "p.hint.name-export",
    { hidden: true },
    createElement("button", { onclick: downloadTopicNames }, "Download names"),
    createElement(
      "span",
      "Names are lost when the page closes. To keep them, run ",
      createElement("code", "topicweave topics MODEL --names names.csv"),
    ),
  );
  const oninput = ({ target }) => {
    renameTopic(state.topic, target.value);
    exportHint.hidden = false;
  };
  const nameInput = createElement("input", {
    "aria-label": "Name of the topic",
    title: "Type to name this topic",
    dir: "auto",
    oninput,
  });
  function update() {
    const { topic } = state;
    const { name, proportion, coherence } = topics[topic];
    const coherenceTooltip = "The NPMI of the top ten words is 0 if they co-occur by chance, and 1 if they always do.";
    setChildren(badgeSlot, createTopicBadge(topic));
    Object.assign(nameInput, { value: name, placeholder: formatTopWords(topic, 4) || getTopicName(topic) });
    setChildren(
      statistics,
      createElement(
        "span",
        createElement("b", formatPercent(proportion, 1)),
        data.is_probabilistic ? " of all words" : " of the variance",
      ),
      createElement("span", { title: coherenceTooltip }, "coherence ", createElement("b", formatDecimal(coherence))),
      data.network &&
        createElement(
          "span",
          "links ",
          createElement("b", formatFactor(data.network.lifts[topic])),
          " as dense as overall",
        ),
    );
  }
  const editor = createElement("label.name-editor", badgeSlot, nameInput, createElement("span.muted", "Rename"));
  return { element: createElement("section.card.topic-heading", editor, statistics, exportHint), update };
}

function createTopicsView() {
  const [list, heading, wordsCard] = [createTopicList(), createTopicHeading(), createWordsCard()];
  const map = createTopicMap("Map of the topics", data.topic_circles);
  const mapCard = createCard(
    "Map",
    map.element,
    createHint("Topics with similar words are close together. A circle's area shows the topic's size."),
  );
  const typicalList = createElement("div");
  const detail = createElement(
    "div.stack",
    heading.element,
    createElement("div.two-columns", wordsCard.element, mapCard),
    data.includes_content && createCard("Typical documents", typicalList),
  );
  function update() {
    const { topic } = state;
    markCurrent(list.rows, topic);
    map.selectTopic(topic);
    heading.update();
    wordsCard.update();
    setChildren(
      typicalList,
      topics[topic].typical_documents?.map((index) =>
        createDocumentLink(index, { valueText: formatPercent(getProportion(index, topic)) }),
      ),
      createLink("a.more", { view: "documents", filter: topic, document: null }, "More documents on this topic"),
    );
  }
  const layout = createElement("div.sidebar-layout", list.element, detail);
  return { element: data.includes_content ? layout : createElement("div.stack", createSampleNote(), layout), update };
}

views.set("topics", { label: "Topics", create: createTopicsView });
