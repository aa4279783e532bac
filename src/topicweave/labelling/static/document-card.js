// The card that shows a document in full, with its keywords highlighted.
import { createElement, createTopicBadge, formatPercent } from "/dom.js";
import { buildViewHash } from "./components.js";

const MAX_HIGHLIGHTS = 400;
const SCROLL_FRACTION = 0.85;
// These scripts have no spaces between words, so their keywords match without word boundaries.
const UNSPACED_SCRIPT = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;

function buildKeywordPattern(keyword) {
  const pattern = keyword.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replaceAll("_", "[\\s_]+");
  return UNSPACED_SCRIPT.test(keyword) ? pattern : `(?<![\\p{L}\\p{N}])${pattern}(?![\\p{L}\\p{N}])`;
}

function highlightKeywords(text, keywords) {
  if (!keywords.length) return text;
  const nodes = [];
  let offset = 0;
  for (const match of text.matchAll(new RegExp(keywords.map(buildKeywordPattern).join("|"), "giu"))) {
    nodes.push(text.slice(offset, match.index), createElement("mark", match[0]));
    offset = match.index + match[0].length;
    if (nodes.length >= 2 * MAX_HIGHLIGHTS) break;
  }
  return [...nodes, text.slice(offset)];
}

function createContent({ text, word_counts: wordCounts }, keywords) {
  if (wordCounts?.length) {
    const items = wordCounts.map(([word, count]) =>
      createElement(
        "li",
        keywords.includes(word) ? createElement("mark", word) : word,
        count > 1 && createElement("small", `×${count}`),
      ),
    );
    return [
      createElement("p.muted.note", "This document has word counts but no text."),
      createElement("ul.word-counts", items),
    ];
  }
  if (!text?.trim()) return createElement("p.muted", "This document has no text.");
  return createElement(
    "p.document-text",
    { dir: "auto" },
    highlightKeywords(text.trim().replace(/\n\s*\n/g, "\n\n"), keywords),
  );
}

function createTopicLink({ topic, words, proportion }) {
  const attributes = { href: buildViewHash("documents", { topic }), title: words };
  return createElement(
    "a.topic-link",
    attributes,
    createTopicBadge(topic),
    createElement("span", words),
    createElement("small", formatPercent(proportion)),
  );
}

/** Create the card of `content`, a document as the server serializes it, and highlight `keywords` in it. */
export function createDocumentCard(content, keywords) {
  const metadata = content.metadata.map(([name, value]) =>
    createElement("span", `${name}: `, createElement("bdi", value)),
  );
  return createElement(
    "article.card.document",
    { "data-id": content.id },
    createElement(
      "div.document-body",
      { tabindex: 0 },
      createElement("p.metadata", createElement("code", content.id), metadata),
      content.title && createElement("h2", { dir: "auto" }, content.title),
      createContent(content, keywords),
    ),
    content.topics.length > 0 && createElement("footer", content.topics.map(createTopicLink)),
  );
}

/** Return key bindings with which Page Up and Page Down scroll the documents in `root`, wherever the focus is. */
export function createScrollBindings(root) {
  const scrollByPages = (pages) =>
    root.querySelectorAll(".document-body").forEach((body) => body.scrollBy(0, pages * body.clientHeight));
  return { PageDown: () => scrollByPages(SCROLL_FRACTION), PageUp: () => scrollByPages(-SCROLL_FRACTION) };
}
