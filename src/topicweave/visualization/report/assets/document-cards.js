// The cards of one document: its topics, its words in their topics' colours, its links and its suggestions.

const INITIAL_LINK_COUNT = 4;
const MIN_SHARED_PROPORTION = 0.1;

function createColouredWord(topic, ...children) {
  if (topic === null) return createElement("span", children);
  const onpointerenter = ({ target }) => (target.title = `Topic ${getNumberedName(topic)}`);
  return createElement(`mark.${getTopicClass(topic)}`, { "data-topic": topic, onpointerenter }, children);
}

function createColouredText({
  text,
  token_spans: [gaps, lengths, tokenTopics] = [[], [], []],
  omitted_count: omittedCount,
}) {
  // The spans count code points, whereas JavaScript indexes strings by UTF-16 code unit.
  const characters = Array.from(text);
  let offset = 0;
  const readCharacters = (length) => characters.slice(offset, (offset += length)).join("");
  const tokens = gaps.map((gap, index) => [
    readCharacters(gap),
    createColouredWord(tokenTopics[index], readCharacters(lengths[index])),
  ]);
  return [
    createElement("div.document-text", { dir: "auto" }, tokens, readCharacters(Infinity)),
    omittedCount > 0 &&
      createHint(`To stay small, this page omits the last ${formatCount(omittedCount, "character")}.`),
  ];
}

function createColouredWordCounts({ word_counts: [words, counts, wordTopics], omitted_count: omittedCount }) {
  const items = words.map((word, index) => [
    createColouredWord(wordTopics[index], word, counts[index] !== 1 && createElement("small", ` ×${counts[index]}`)),
    " ",
  ]);
  return [
    createElement("div.document-text.word-counts", items),
    createHint(
      "The model was fitted on word counts without texts.",
      omittedCount > 0 && ` This document has ${formatCount(omittedCount, "more word")}.`,
    ),
  ];
}

/** Create a stacked bar and a chip for each topic. Pressing a chip dims the other topics' words in `content`. */
function createTopicProportions(entry, content) {
  if (!entry.topics.length)
    return createHint("This document has no word in the model's vocabulary, so it has no topics.");
  function toggleTopic(topic, clickedChip) {
    const isIsolated = clickedChip.ariaPressed !== "true";
    for (const chip of chips) chip.ariaPressed = isIsolated && chip === clickedChip;
    for (const mark of content.querySelectorAll("mark"))
      mark.classList.toggle("dimmed", isIsolated && mark.dataset.topic !== `${topic}`);
  }
  const hasColouredWords = content.querySelector("mark") !== null;
  const chips = entry.topics.map(([topic, proportion]) => {
    const label = [createTopicLabel(topic), createElement("b", formatPercent(proportion))];
    if (!hasColouredWords) return createLink("a.chip", { view: "topics", topic }, label);
    const onclick = ({ currentTarget }) => toggleTopic(topic, currentTarget);
    return createElement(
      "button.chip",
      { "aria-pressed": "false", title: "Colour only this topic's words", onclick },
      label,
    );
  });
  const segments = entry.topics.map(([topic, proportion]) =>
    createElement(`i.${getTopicClass(topic)}`, { style: `width: ${toCssPercent(Math.abs(proportion))}` }),
  );
  return [createElement("div.proportion-bar", segments), createElement("div.chips", chips)];
}

function createLinksCard(index) {
  const [linked, degree] = [neighbours[index], data.network.degrees[index]];
  const list = createElement("div");
  function renderLinks(limit) {
    const moreButton =
      limit < linked.length &&
      createElement(
        "button.more",
        { onclick: () => renderLinks(Infinity) },
        `Show ${formatInteger(linked.length - limit)} more`,
      );
    setChildren(
      list,
      linked.slice(0, limit).map((neighbour) => createDocumentLink(neighbour)),
      moreButton,
    );
  }
  renderLinks(INITIAL_LINK_COUNT);
  return createCard(
    degree ? formatCount(degree, "link") : "No links",
    list,
    linked.length < degree && createHint(`This page contains ${formatInteger(linked.length)} of them.`),
    isSampled(index) &&
      linked.some(isSampled) &&
      createLink("a.more", { view: "network", document: index }, "Show in the network"),
  );
}

/** Create the explanation of a suggestion: the shared topics, the shared words and the connecting documents. */
function createReasons(index, { document: target, words, via }) {
  const sharedTopics = documents[index].topics.filter(([topic, proportion]) => {
    const targetProportion = getProportion(target, topic);
    // LSI's proportions are signed, and a shared topic needs the same sign in both documents.
    return (
      proportion * targetProportion > 0 &&
      Math.min(Math.abs(proportion), Math.abs(targetProportion)) >= MIN_SHARED_PROPORTION
    );
  });
  const reasons = {
    Topics: sharedTopics.slice(0, 2).map(([topic]) => createTopicLabel(topic)),
    Words: words,
    Via: via,
  };
  return Object.entries(reasons).map(
    ([name, content]) =>
      content.length > 0 &&
      createElement("span.reason", createElement("span.muted", name), createElement("span", content)),
  );
}

function formatSuggestionScore(score) {
  if (!data.network) return formatDecimal(score);
  return score < 0.001 ? "<0.1%" : formatPercent(score, score < 0.1 ? 1 : 0);
}

function createSuggestionsCard(index) {
  const { suggestions = [] } = documents[index];
  const viaLegend =
    suggestions.some(({ via }) => via) &&
    " “Via” lists neighbours of the suggestion that are linked to this document or resemble it.";
  const legend = data.network
    ? ["The percentage is the probability of a link.", viaLegend]
    : "The score is the similarity of their words and topics, and is at most 1.";
  return createCard(
    data.network ? "Suggested links" : "Similar documents",
    suggestions.map((suggestion) =>
      createDocumentLink(suggestion.document, {
        valueText: formatSuggestionScore(suggestion.score),
        details: createReasons(index, suggestion),
      }),
    ),
    createHint(suggestions.length ? legend : "There are none."),
  );
}

function createDocumentCards(index) {
  const entry = documents[index];
  const content = createElement("div", entry.word_counts ? createColouredWordCounts(entry) : createColouredText(entry));
  const fields = [["id", entry.id], ...data.columns.map((name, column) => [name, entry.cells[column]])];
  const metadata = fields.map(([name, value]) =>
    value ? createElement("div", createElement("dt", name), createElement("dd", value)) : null,
  );
  return [
    createElement(
      "article.card",
      createElement("h2", { dir: "auto" }, entry.title || entry.id),
      createElement("dl.metadata", metadata),
      createTopicProportions(entry, content),
      content,
    ),
    data.network && createLinksCard(index),
    isSampled(index)
      ? createSuggestionsCard(index)
      : createHint("This document is outside the sample, so the page has no suggestions for it."),
  ];
}
