// The colours, names and labels of topics. Readers can rename topics and download the names.

// The index of the relevance weight 0.6, which distinguishes topics better than word probability alone.
const DEFAULT_RELEVANCE_STEP = 6;

const getTopicColour = (topic) => data.colours[topic % data.colours.length];

function formatTopWords(topic, wordCount) {
  const { words, rankings } = topics[topic];
  const ranking = rankings[DEFAULT_RELEVANCE_STEP] ?? rankings[0];
  return ranking
    .slice(0, wordCount)
    .map((index) => words[index][0])
    .join(", ");
}

const getTopicName = (topic) => topics[topic].name || formatTopWords(topic, 3) || "(words omitted)";
const getTopicCaption = (topic) => topics[topic].name || formatTopWords(topic, 1);
const getNumberedName = (topic) => `${topic}: ${getTopicName(topic)}`;

function createTopicLabel(topic) {
  const name = createElement("span.topic-name", { "data-name": topic, dir: "auto" }, getTopicName(topic));
  return createElement("span.topic-label", createTopicBadge(topic), name);
}

/** Set the name of `topic`, and update every element whose `data-name` refers to it. */
function renameTopic(topic, name) {
  topics[topic].name = name.trim();
  const formatterByTag = { option: getNumberedName, text: getTopicCaption };
  for (const element of document.querySelectorAll(`[data-name="${topic}"]`)) {
    element.textContent = (formatterByTag[element.localName] ?? getTopicName)(topic);
  }
}

/** Create a menu of the topics. `nullLabel` adds a first option, for which `onSelect` receives null. */
function createTopicSelect(onSelect, nullLabel) {
  const onchange = ({ target }) => onSelect(target.value === "" ? null : Number(target.value));
  return createElement(
    "select",
    { "aria-label": "Topic", onchange },
    nullLabel && createElement("option", { value: "" }, nullLabel),
    topicIndices.map((topic) => createElement("option", { value: topic, "data-name": topic }, getNumberedName(topic))),
  );
}

/** Download the CSV file that `topicweave topics MODEL --names` reads. */
function downloadTopicNames() {
  // A leading apostrophe prevents formula injection in spreadsheets. topicweave removes it when it reads the file.
  const quoteCell = (name) => `"${name.replace(/^'*[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const csv = `\ufefftopic,name\n${topics.map(({ name }, topic) => `${topic},${quoteCell(name)}\n`).join("")}`;
  createElement("a", { href: `data:text/csv;charset=utf-8,${encodeURIComponent(csv)}`, download: "names.csv" }).click();
}
