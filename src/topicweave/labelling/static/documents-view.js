// The paginated list of the documents of one topic, label or search.
import { createElement, createTopicBadge, formatCount } from "/dom.js";
import { sendRequest } from "./api.js";
import { createFocusBindings } from "./components.js";
import { createDocumentRow, createSearchForm } from "./document-list.js";

/** Fetch the first page of the documents that match `query.topic`, `query.label` or `query.search`. */
export async function loadData(query) {
  const filter = "topic" in query ? { topic: Number(query.topic) } : query;
  const response = await sendRequest("documents", filter);
  return response && { ...response, filter };
}

/** Render the first page, and a button that appends the next. */
export function renderView({ filter, total, documents, topic, words }) {
  const isTopic = "topic" in filter;
  const list = createElement("div.card.document-list", { hidden: !total });
  const moreButton = createElement("button.load-more.focus-target", { onclick: loadNextPage }, "Show more");

  function appendRows(summaries) {
    list.append(...summaries.map((summary) => createDocumentRow(summary, !isTopic)));
    moreButton.hidden = list.children.length >= total;
  }

  async function loadNextPage() {
    const start = list.children.length;
    const response = await sendRequest("documents", { ...filter, start });
    if (!response || start !== list.children.length) return;
    appendRows(response.documents);
    list.children[start]?.focus();
  }

  appendRows(documents);
  const { form, keyBindings } = createSearchForm(filter.search);
  const title = isTopic
    ? [createTopicBadge(topic), createElement("bdi", words)]
    : `${"label" in filter ? "Labelled" : "Search for"} “${filter.label ?? filter.search}”`;
  const backLink =
    "label" in filter
      ? createElement("a", { href: "#labels" }, "All labels")
      : createElement("a", { href: "#overview" }, "All topics");
  const heading = createElement(
    "div",
    createElement("h2", title),
    createElement("p.muted", formatCount(total, "document"), " · ", backLink),
  );
  const root = createElement("div.narrow", createElement("div.heading", heading, form), list, moreButton);
  return { root, keyBindings: { ...keyBindings, ...createFocusBindings(root) } };
}
