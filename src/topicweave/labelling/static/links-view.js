// The view in which an annotator accepts or rejects the link between two documents.
import { createElement, formatPercent } from "/dom.js";
import { sendRequest, sendWriteRequest } from "./api.js";
import { createEmptyState, createKeyCap } from "./components.js";
import { createDocumentCard, createScrollBindings } from "./document-card.js";

const POLL_INTERVAL_MILLISECONDS = 500;

/** Fetch the next pair to judge. */
export const loadData = () => sendRequest("pair");

/** Render the pair, or poll for one while the server fits its link model. */
export function renderView({ pair, is_searching: isSearching, shared_keywords: keywords, prediction }, updateView) {
  if (isSearching) {
    const root = createEmptyState(
      "Looking for uncertain links…",
      "The app is fitting a model of the links. This can take a minute for a large corpus, and you can label documents meanwhile.",
    );
    root.append(createElement("progress", { "aria-label": "Fitting" }));
    return {
      root,
      onMount: () =>
        setTimeout(async () => root.isConnected && updateView(await loadData()), POLL_INTERVAL_MILLISECONDS),
    };
  }
  if (!pair) return { root: createEmptyState("No links are left to judge", "More labels may produce new pairs.") };

  const saveVerdict = async (verdict) =>
    updateView(await sendWriteRequest("judge", { document: pair[0].handle, other: pair[1].handle, verdict }));
  const [acceptLink, rejectLink, skipPair] = ["accept", "reject", "pass"].map((verdict) => () => saveVerdict(verdict));
  const predictionText =
    prediction &&
    `They are ${prediction.is_linked ? "" : "not "}linked now. The model's probability of a link is ${formatPercent(prediction.probability)}.`;
  const keywordText = keywords.length
    ? ["Both use ", keywords.map((word, index) => [index > 0 && ", ", createElement("mark", word)]), "."]
    : "They have no word in common.";
  const root = createElement(
    "div.links-view",
    createElement(
      "div.pair-prompt",
      createElement("h2", "Should these two documents be linked?"),
      createElement("p.muted", predictionText),
      createElement("p.muted", keywordText),
    ),
    createElement(
      "div.buttons",
      createElement("button.primary", { onclick: acceptLink }, "Accept", createKeyCap("A")),
      createElement("button.danger", { onclick: rejectLink }, "Reject", createKeyCap("R")),
      createElement("button", { onclick: skipPair }, "Skip", createKeyCap("→")),
    ),
    pair.map((content) => createDocumentCard(content, keywords)),
  );
  return { root, keyBindings: { ...createScrollBindings(root), a: acceptLink, r: rejectLink, ArrowRight: skipPair } };
}
