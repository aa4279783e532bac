// The documents view: a searchable list beside the current document.

const RESULTS_PER_PAGE = 50;

/** Remove case and accents. */
const foldText = (text) =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();
const searchTextCache = [];

function getSearchTexts(index) {
  const { id, title, text, word_counts: wordCounts, cells } = documents[index];
  return (searchTextCache[index] ??= {
    heading: foldText(`${id} ${title}`),
    fullText: foldText([id, title, text, wordCounts?.[0], cells].flat().join(" ")),
  });
}

/**
 * Return the sampled documents that contain every term of `query`. With a `topic`, they are filtered and ranked by
 * its proportion. Otherwise an exact id ranks first, followed by matches in the id or title.
 */
function searchDocuments(query, topic) {
  const terms = foldText(query).split(/\s+/).filter(Boolean);
  const matchesField = (index, field) => terms.every((term) => getSearchTexts(index)[field].includes(term));
  function computeScore(index) {
    if (topic !== null) return getProportion(index, topic);
    return terms.length && documents[index].id === query.trim() ? 2 : Number(matchesField(index, "heading"));
  }
  return range(data.sample_size)
    .filter((index) => (topic === null || getProportion(index, topic) > 0) && matchesField(index, "fullText"))
    .map((index) => [computeScore(index), index])
    .sort((a, b) => b[0] - a[0])
    .map(([, index]) => index);
}

function createDocumentsView() {
  const [resultList, detail] = [createElement("div.scroll-y"), createElement("div.stack")];
  const status = createElement("p.hint", { role: "status" });
  const queryInput = createElement("input", {
    type: "search",
    placeholder: "Search texts, titles and ids",
    "aria-label": "Search",
    oninput: runSearch,
  });
  const topicSelect = createTopicSelect((filter) => navigateTo({ filter, document: null }), "All topics");
  let [results, rows] = [[], []];
  let appliedFilter, displayedIndex;

  function appendNextPage() {
    const createRow = (index) =>
      createDocumentLink(index, {
        valueText: appliedFilter !== null && formatPercent(getProportion(index, appliedFilter)),
      });
    rows.push(...results.slice(rows.length, rows.length + RESULTS_PER_PAGE).map(createRow));
    const { scrollTop } = resultList;
    setChildren(
      resultList,
      rows,
      rows.length < results.length && createElement("button.more", { onclick: appendNextPage }, "Show more"),
    );
    resultList.scrollTop = scrollTop;
  }

  function runSearch() {
    [results, rows] = [searchDocuments(queryInput.value, appliedFilter), []];
    resultList.scrollTop = 0;
    setChildren(status, results.length ? formatCount(results.length, "document") : "No document on this page matches.");
    appendNextPage();
    showCurrentDocument();
  }

  function showCurrentDocument() {
    const index = state.document ?? results[0];
    markCurrent(rows, results.indexOf(index));
    if (index === displayedIndex) return;
    displayedIndex = index;
    setChildren(detail, index !== undefined && createDocumentCards(index));
    const { top } = detail.getBoundingClientRect();
    if (state.document !== null && (top < 0 || top > innerHeight / 2)) scrollBy(0, top - 12);
  }

  function update() {
    if (state.filter === appliedFilter) return showCurrentDocument();
    appliedFilter = state.filter;
    topicSelect.value = appliedFilter ?? "";
    runSearch();
  }

  const sidebar = createElement(
    "section.card.sidebar",
    createElement("div.controls", queryInput, topicSelect, status),
    resultList,
  );
  return {
    element: createElement("div.stack", createSampleNote(), createElement("div.sidebar-layout", sidebar, detail)),
    update,
  };
}

views.set("documents", { label: "Documents", isUnavailable: !data.includes_content, create: createDocumentsView });
