// The embedded data, the view registry, and the navigation state, which the URL fragment mirrors.

/** Decode the base64, gzip and JSON encoding of the text of `element`. */
async function decodeEmbeddedData(element) {
  const binary = atob(element.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// builder.py assembles the data. A document is identified by its index in `documents`, not by its corpus row.
const data = await decodeEmbeddedData(document.getElementById("data"));
const { topics, documents } = data;
const topicIndices = range(topics.length);

/**
 * The views by name, in tab order. `create` runs when a view is first opened, and its `update` after each navigation.
 * @type {Map<string, {label: string, isUnavailable?: boolean, create: () => {element: Element, update: Function}}>}
 */
const views = new Map();

/** The current view, topic and document, and the topic by which documents are filtered. */
const state = { view: "topics", topic: 0, document: null, filter: null };

// A notebook's srcdoc iframe has no URL that the history API can change.
const hasUrl = location.protocol !== "about:";

function buildHash(changes) {
  const { view, topic, document, filter } = { ...state, ...changes };
  const parameters = { view, topic, document: documents[document]?.id, filter };
  return `#${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null))}`;
}

/** Return the state that the URL fragment encodes. Invalid parameters take their defaults. */
function parseHash() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const parseTopic = (name) => topicIndices.find((topic) => `${topic}` === parameters.get(name));
  const documentIndex = documents.findIndex(({ id }) => id === parameters.get("document"));
  return {
    view: views.has(parameters.get("view")) ? parameters.get("view") : "topics",
    topic: parseTopic("topic") ?? 0,
    document: documentIndex >= 0 ? documentIndex : null,
    filter: parseTopic("filter") ?? null,
  };
}

/** Apply `changes` to the state, add a history entry and dispatch `statechange`. */
function navigateTo(changes) {
  if (hasUrl && buildHash(changes) !== location.hash) history.pushState(null, "", buildHash(changes));
  Object.assign(state, changes);
  dispatchEvent(new Event("statechange"));
}

/** Create a link that applies `changes` to the state. A click with a modifier key opens a new tab, as usual. */
function createLink(selector, changes, ...children) {
  const onclick = (event) => {
    if (hasUrl && (event.ctrlKey || event.metaKey || event.shiftKey)) return;
    event.preventDefault();
    navigateTo(changes);
  };
  return createElement(selector, { href: buildHash(changes), onclick }, children);
}
