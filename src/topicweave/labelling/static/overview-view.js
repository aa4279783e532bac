// The overview: a card for each topic, with its most typical documents.
import { createElement, createTopicBadge, formatCount, formatInteger, getTopicClass } from "/dom.js";
import { sendRequest } from "./api.js";
import { buildViewHash, createFocusBindings } from "./components.js";
import { createDocumentRow, createSearchForm } from "./document-list.js";

/** Fetch each topic's words, counts and first documents. */
export const loadData = () => sendRequest("overview");

function createTopicCard({ topic, words, total, labelled_count: labelledCount, documents }) {
  return createElement(
    `section.card.topic-card.${getTopicClass(topic)}`,
    createElement("h3", createTopicBadge(topic), createElement("bdi", words)),
    documents.map((summary) => createDocumentRow(summary, false)),
    createElement(
      "footer",
      createElement("a.focus-target", { href: buildViewHash("documents", { topic }) }, formatCount(total, "document")),
      createElement("progress", { max: total, value: labelledCount, "aria-hidden": "true" }),
      createElement("span.muted", `${formatInteger(labelledCount)} labelled`),
    ),
  );
}

/** Render the search form and the grid of topic cards. */
export function renderView({ topics }) {
  const { form, keyBindings } = createSearchForm();
  const title = createElement(
    "div",
    createElement("h2", "Documents by topic"),
    createElement("p.muted", "The most typical documents come first. Open one to label it."),
  );
  const root = createElement(
    "div",
    createElement("div.heading", title, form),
    createElement("div.topic-grid", topics.map(createTopicCard)),
  );
  return { root, keyBindings: { ...keyBindings, ...createFocusBindings(root) } };
}
