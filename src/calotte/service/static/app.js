// The status, the live view, and the actions of the page.

import { addActionListener, pollEndpoint, requestJson, sendRequest, setSignedOut, showMessage } from "./api.js";
import "./calibration.js";
import { getElement, setListItems } from "./dom.js";
import { hasUnsavedChanges } from "./drawing.js";
import "./editor.js";
import { drawTracks } from "./plan.js";
import "./settings.js";
import { addSiteListener, getSite, refreshSite } from "./site.js";
import "./totals.js";

/** Show the sign-out button if the service needs a token. Scripts cannot read the session cookie. */
async function updateSignOutButton() {
  const response = await fetch("api/occupancy", { credentials: "omit" });
  getElement("sign-out").hidden = response.status !== 401;
}

function showStatus(text, className) {
  getElement("status").textContent = text;
  getElement("status").className = `badge ${className}`;
}

async function refreshPreview() {
  const [tracks, jpeg] = await Promise.all([
    requestJson("api/tracks"),
    sendRequest("api/picture.jpg").then((response) => response.blob()),
  ]);
  const image = getElement("preview");
  const previousUrl = image.src;
  image.src = URL.createObjectURL(jpeg);
  await image.decode().finally(() => URL.revokeObjectURL(previousUrl));
  drawTracks(tracks);
}

function showHealth(health) {
  if (!health.ok) showStatus("Needs attention", "error");
  else if (getSite().line.length + getSite().zone.length > 0) showStatus("Counting", "ok");
  else showStatus("No line yet", "");
  setListItems("problems", Object.values(health.problems));
  getElement("details").textContent = `${health.frames} frames, ${health.dropped_frames} dropped`;
}

async function refreshMetrics() {
  let health;
  try {
    health = await requestJson("health");
  } catch {
    showStatus("No connection", "error");
    return;
  }
  setSignedOut(false);
  if (!getSite().view.length) await refreshSite();
  showHealth(health);
  getElement("occupancy").textContent = (await requestJson("api/occupancy")).occupancy;
}

addActionListener("sign-in", "submit", async () => {
  await sendRequest("api/session", "POST", { token: getElement("token").value });
  getElement("token").value = "";
  setSignedOut(false);
});

addActionListener("sign-out", "click", async () => {
  if (hasUnsavedChanges() && !confirm("Your drawing is not saved. Sign out anyway?")) return;
  await sendRequest("api/session", "DELETE");
  setSignedOut(true);
});

addActionListener("reset", "click", async () => {
  const input = prompt("How many people are inside now?", "0")?.trim();
  if (input === undefined) return;
  if (!/^\d{1,5}$/.test(input)) throw new Error("Enter a whole number of people, such as 0 or 12.");
  await sendRequest("api/occupancy/reset", "POST", { to: Number(input) });
});

addSiteListener(({ warnings, notes }) => setListItems("warnings", [...warnings, ...notes]));

updateSignOutButton();
pollEndpoint(refreshMetrics, 1000);
pollEndpoint(refreshPreview, 100);
pollEndpoint(refreshSite, 10_000);
