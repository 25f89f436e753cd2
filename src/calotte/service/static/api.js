// API requests, polling, and the messages that report their results.

import { getElement } from "./dom.js";

const REQUEST_TIMEOUT_MS = 15_000;
const RETRY_DELAY_MS = 1000;
const PAUSED_POLL_INTERVAL_MS = 200;
const MESSAGE_BASE_DURATION_MS = 2000;
const MESSAGE_DURATION_PER_CHARACTER_MS = 60;

let isSignedOut = false;
let messageTimer;

/** Return an error whose `cause` is the JSON body of `response`, if it has one. */
async function readError(response) {
  // The body limit and reverse proxies respond with plain text or HTML.
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  if (!isJson) return new Error(`The request failed: ${response.status} ${response.statusText}`);
  const body = await response.json();
  return new Error(body.detail, { cause: body });
}

export async function sendRequest(path, method = "GET", body = undefined, timeoutMs = REQUEST_TIMEOUT_MS) {
  const response = await fetch(path, {
    method,
    headers: body ? { "Content-Type": "application/json" } : {},
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(timeoutMs),
  }).catch(() => {
    throw new Error("The service does not answer. Check the connection, and try again.");
  });
  if (response.status === 401) setSignedOut(true);
  // /health reports problems with status 503.
  if (!response.ok && response.status !== 503) throw await readError(response);
  return response;
}

export async function requestJson(path, method, body, timeoutMs) {
  const response = await sendRequest(path, method, body, timeoutMs);
  return response.json();
}

export function setSignedOut(value) {
  isSignedOut = value;
  getElement("sign-in").hidden = !isSignedOut;
  getElement("main").hidden = isSignedOut;
  getElement("session").hidden = isSignedOut;
}

/** Capitalize the first word of an error message unless it is a path or a key, and add a final period. */
export function formatSentence(text) {
  return text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase()).replace(/(?<![.?])$/, ".");
}

export function showMessage(text) {
  const message = getElement("message");
  message.textContent = text;
  message.hidden = false;
  clearTimeout(messageTimer);
  const durationMs = MESSAGE_BASE_DURATION_MS + MESSAGE_DURATION_PER_CHARACTER_MS * text.length;
  messageTimer = setTimeout(() => { message.hidden = true; }, durationMs);
}

/** Call `refresh` repeatedly. Calls do not overlap, so a slow connection lowers the rate and builds no backlog. */
export async function pollEndpoint(refresh, intervalMs) {
  while (true) {
    let delayMs = PAUSED_POLL_INTERVAL_MS;
    if (!isSignedOut && !document.hidden) {
      try {
        await refresh();
        delayMs = intervalMs;
      } catch {
        delayMs = RETRY_DELAY_MS;
      }
    }
    await new Promise((resolve) => setTimeout(resolve, delayMs));
  }
}

/** Add an event listener that replaces the default action, and shows any error as a message. */
export function addActionListener(id, eventType, handleEvent) {
  getElement(id).addEventListener(eventType, async (event) => {
    event.preventDefault();
    try {
      await handleEvent(event);
    } catch (error) {
      showMessage(formatSentence(error.message));
    }
  });
}
