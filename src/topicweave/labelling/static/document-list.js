// The document rows and the search form, which the overview and the document list share.
import { createElement, createTopicBadge } from "/dom.js";
import { buildViewHash } from "./components.js";

/** Create a link that shows a document's summary and opens the document in the label view. */
export function createDocumentRow({ handle, id, excerpt, keywords, topic, labels }, showsTopic) {
  return createElement(
    "a.document-row.focus-target",
    { href: buildViewHash("label", { document: handle }) },
    showsTopic && createTopicBadge(topic),
    createElement(
      "span.summary",
      createElement("span.excerpt", { title: excerpt }, createElement("code", id), " ", createElement("bdi", excerpt)),
      createElement("span.keywords", keywords.join(", ")),
    ),
    labels.length > 0 &&
      createElement(
        "span.chips",
        labels.map((label) => createElement("bdi.chip", { title: label }, label)),
      ),
  );
}

/** Create the search form with the initial query `value`, and the key binding that focuses it. */
export function createSearchForm(value = "") {
  const placeholder = "Search the documents";
  const input = createElement("input", {
    type: "search",
    value,
    maxlength: 200,
    placeholder,
    "aria-label": placeholder,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = input.value.trim() ? buildViewHash("documents", { search: input.value.trim() }) : "#overview";
  };
  return {
    form: createElement("form", { role: "search", onsubmit }, input),
    keyBindings: { "/": () => input.select() },
  };
}
