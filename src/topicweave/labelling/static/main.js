// The entry point: routing by URL fragment, sign-in and keyboard shortcuts.
//
// A view module exports `loadData(query)`, which resolves to a response, and `renderView(response, updateView)`.
// That returns the view's `root` element and, optionally, `keyBindings`, `onMount` (called once `root` is in the
// document) and `onCharacter` (called when a printable key is pressed outside a text field).
import { annotatorName, sendWriteRequest, setAnnotatorName, showStatus } from "./api.js";
import { promptForName } from "./dialogs.js";
import * as documents from "./documents-view.js";
import * as label from "./label-view.js";
import * as labels from "./labels-view.js";
import * as links from "./links-view.js";
import * as overview from "./overview-view.js";

const VIEWS = new Map(Object.entries({ label, overview, documents, labels, links }));
const REPEATABLE_KEYS = ["ArrowUp", "ArrowDown", "PageUp", "PageDown"];
const tabs = [...document.querySelectorAll("nav a")];
const container = document.getElementById("view");
const undoButton = document.getElementById("undo");
let currentView = {};
// Incremented by each navigation, so that a late response cannot replace a newer view.
let latestNavigationId = 0;

function mountView(name, response) {
  const navigationId = ++latestNavigationId;
  const updateView = (nextResponse) =>
    nextResponse && navigationId === latestNavigationId && replaceView(name, nextResponse);
  currentView = VIEWS.get(name).renderView(response, updateView);
  container.replaceChildren(currentView.root);
  scrollTo(0, 0);
  for (const tab of tabs) tab.ariaCurrent = tab.hash === `#${name === "documents" ? "overview" : name}` ? "page" : null;
  currentView.onMount?.();
}

function replaceView(name, response) {
  history.replaceState(null, "", `#${name}`);
  mountView(name, response);
}

async function loadViewFromHash() {
  const [requestedName, query] = location.hash.slice(1).split("?");
  const name = VIEWS.has(requestedName) ? requestedName : "label";
  const navigationId = ++latestNavigationId;
  // The previous view stays visible while this one loads, and must not accept input.
  currentView = {};
  showStatus("");
  container.inert = true;
  const response = await VIEWS.get(name).loadData(Object.fromEntries(new URLSearchParams(query)));
  container.inert = false;
  if (navigationId !== latestNavigationId) return;
  if (response) mountView(name, response);
  else container.replaceChildren();
}

async function undoLastAction() {
  const response = !undoButton.disabled && (await sendWriteRequest("undo"));
  if (response) replaceView(response.document ? "label" : response.pair ? "links" : "labels", response);
}

async function signIn() {
  do {
    const name = await promptForName({
      title: "Who is labelling?",
      explanation: "Your name is saved with your labels. Use the same name each time to continue where you stopped.",
      value: annotatorName,
      submitText: "Start",
      canCancel: Boolean(annotatorName),
    });
    if (name) setAnnotatorName(name);
  } while (!annotatorName);
  loadViewFromHash();
}

const showShortcuts = () => document.getElementById("shortcuts").showModal();

/** Return the function that a key press triggers, or a falsy value to leave the event to the browser. */
function resolveKeyHandler({ key, target, ctrlKey, metaKey, altKey }) {
  const isTyping = target.matches("input");
  if (ctrlKey || metaKey) return key === "z" && !(isTyping && target.value) && undoLastAction;
  if (altKey) return null;
  if (isTyping) {
    if (key === "Escape") return () => target.blur();
    return (REPEATABLE_KEYS.includes(key) || (key === "ArrowRight" && !target.value)) && currentView.keyBindings?.[key];
  }
  if (target.matches("a, button") && (key === "Enter" || key === " ")) return null;
  if (key === "?") return showShortcuts;
  if (/^[1-4]$/.test(key)) return () => tabs[key - 1].click();
  if (/^\S$/u.test(key)) currentView.onCharacter?.();
  return currentView.keyBindings?.[key.length === 1 ? key.toLowerCase() : key];
}

document.addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.isComposing || document.querySelector("dialog[open]")) return;
  const handler = resolveKeyHandler(event);
  if (!handler) return;
  event.preventDefault();
  // Auto-repeat of a key must not answer one document after another.
  if (!event.repeat || REPEATABLE_KEYS.includes(event.key)) handler();
});
addEventListener("hashchange", loadViewFromHash);
for (const tab of tabs) tab.onclick = () => void (location.hash === tab.hash && loadViewFromHash());
undoButton.onclick = undoLastAction;
document.getElementById("annotator").onclick = signIn;
document.getElementById("help").onclick = showShortcuts;
if (annotatorName) loadViewFromHash();
else signIn();
