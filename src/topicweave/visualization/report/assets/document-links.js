// Document accessors, the link that represents a document in a list, and the note on the page's sample.

/** Each document's linked documents. */
const neighbours = documents.map(() => []);
data.network?.links?.[0].forEach((source, linkIndex) => {
  const target = data.network.links[1][linkIndex];
  neighbours[source].push(target);
  neighbours[target].push(source);
});

/** Return the document's largest topic, or undefined if it has no words. */
const getDominantTopic = (index) => documents[index].topics[0]?.[0];

/** Return the proportion of `topic`, or undefined if it is too small to be embedded. */
const getProportion = (index, topic) => documents[index].topics.find((pair) => pair[0] === topic)?.[1];

/** Documents after the sample are embedded only as the target of a link or a suggestion, and have no suggestions. */
const isSampled = (index) => index < data.sample_size;

/** Return the document's title, or else the start of its text, or else its id. */
function getDocumentTitle(index) {
  const { title, text = "", id } = documents[index];
  return title || text.trim().replace(/^(.{160}).+/su, "$1…") || id;
}

/** Create a list row that opens the document. `valueText` goes on its right, and `details` below its title. */
function createDocumentLink(index, { valueText, details } = {}) {
  const [{ id }, topic, title] = [documents[index], getDominantTopic(index), getDocumentTitle(index)];
  return createLink(
    "a.document-link",
    { view: "documents", document: index },
    topic === undefined ? createElement("span.badge", { title: "No words" }, "–") : createTopicBadge(topic),
    createElement(
      "span.summary",
      createElement("span.title", { dir: "auto" }, title),
      title !== id && createElement("small", id),
      details,
    ),
    valueText && createElement("span.number", valueText),
  );
}

/** Create a note that says which documents the page omits, or return null if it has all of them. */
function createSampleNote() {
  if (!data.includes_content) {
    return createElement(
      "p.note",
      createElement("b", "This page contains only aggregates. "),
      `It omits individual documents and links, and any word, group or period with fewer than ${data.min_source_count} documents.`,
    );
  }
  if (data.sample_size >= data.document_count) return null;
  return createElement(
    "p.note",
    createElement(
      "b",
      `This page contains a sample of ${formatInteger(data.sample_size)} of the ${formatInteger(data.document_count)} documents. `,
    ),
    `It has typical and random documents${data.network ? ", some with their neighbours" : ""}. `,
    "The topics and their proportions describe the whole corpus.",
  );
}
