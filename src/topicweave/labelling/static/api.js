// The client of the JSON API. It also displays the progress and the status message of each response.
import { formatInteger } from "/dom.js";

const STATUS_TIMEOUT_MILLISECONDS = 5000;
const ANNOTATOR_STORAGE_KEY = "annotator";
const statusElement = document.getElementById("status");
let statusTimer;
let isSaving = false;

/** The annotator's name, or null before the first sign-in. Each tab keeps its own after it has loaded. */
export let annotatorName = localStorage.getItem(ANNOTATOR_STORAGE_KEY);

/** Set the name that requests carry, and store it for the next visit. */
export function setAnnotatorName(name) {
  annotatorName = name;
  localStorage.setItem(ANNOTATOR_STORAGE_KEY, name);
}

/** Show a status message for a few seconds. An error stays until the next message or response. */
export function showStatus(text, isError = false) {
  clearTimeout(statusTimer);
  Object.assign(statusElement, { textContent: text, className: isError ? "error" : "" });
  if (!isError) statusTimer = setTimeout(() => (statusElement.textContent = ""), STATUS_TIMEOUT_MILLISECONDS);
}

function reportFailure(text) {
  showStatus(text, true);
  return null;
}

/**
 * Post `fields` and the annotator's name to `/api/${route}`.
 * @returns {Promise<?object>} The response body, or null after displaying the error.
 */
export async function sendRequest(route, fields = {}) {
  let body;
  try {
    const response = await fetch(`/api/${route}`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ annotator: annotatorName, ...fields }),
    });
    if (!response.ok) return reportFailure(await response.text());
    body = await response.json();
  } catch {
    return reportFailure(
      "The app is not responding, so your last step may not be saved. Restart it and repeat the step.",
    );
  }
  if (body.message || statusElement.className) showStatus(body.message ?? "");
  showProgress(body.progress);
  return body;
}

/** Send a request that writes. Resolve to null if another is in flight, so that a double press answers only once. */
export async function sendWriteRequest(route, fields) {
  if (isSaving) return null;
  isSaving = true;
  try {
    return await sendRequest(route, fields);
  } finally {
    isSaving = false;
  }
}

function showProgress({ annotator, document_count: total, labelled_count: labelledCount, can_undo: canUndo }) {
  Object.assign(document.getElementById("progress-bar"), { max: total, value: labelledCount });
  document.getElementById("progress-text").textContent =
    `${formatInteger(labelledCount)} of ${formatInteger(total)} labelled`;
  document.getElementById("annotator").textContent = annotator;
  document.getElementById("undo").disabled = !canUndo;
}
