// The mount: its display, the preview of a calibration, and the form for a measured one.

import { addActionListener, formatSentence, requestJson, showMessage } from "./api.js";
import { getElement, setListItems } from "./dom.js";
import { hasUnsavedChanges } from "./drawing.js";
import { drawStaticPlan } from "./plan.js";
import { addSiteListener, getSite, setSite } from "./site.js";

const CALIBRATION_TIMEOUT_MS = 90_000; // A calibration may wait for further frames.
const REDRAW_NOTE = "The shapes could not be kept at their positions in the room. After accepting, check and save them.";

const dialog = getElement("calibration");

let previewId = null;

function formatMount({ height, tilt, roll }) {
  return `${height.toFixed(2)} m high, tilt ${Math.round(tilt)}°, roll ${Math.round(roll)}°`;
}

function checkDrawingIsSaved() {
  if (hasUnsavedChanges()) throw new Error("Save or discard your drawing first: a calibration can move the shapes.");
}

function showPreview({ id, picture, notes, site }) {
  previewId = id;
  const oldMount = getSite().mount;
  getElement("floor-picture").src = picture;
  getElement("new-mount").textContent = `New: ${formatMount(site.mount)}`;
  getElement("old-mount").textContent = oldMount ? `Now: ${formatMount(oldMount)}` : "";
  setListItems("calibration-notes", site.needs_redraw ? [...notes, REDRAW_NOTE] : notes);
  dialog.showModal();
  drawStaticPlan(getElement("new-plan"), site);
}

addSiteListener(({ mount }) => { getElement("mount").textContent = mount ? formatMount(mount) : ""; });

addActionListener("calibrate", "click", async ({ target: button }) => {
  checkDrawingIsSaved();
  const label = button.textContent;
  button.disabled = true;
  button.textContent = "Searching…";
  setListItems("calibration-error", []);
  try {
    showPreview(await requestJson("api/calibrate/preview", "POST", undefined, CALIBRATION_TIMEOUT_MS));
  } catch (error) {
    setListItems("calibration-error", [formatSentence(error.message)]);
    getElement("manual-mount").open = true;
  } finally {
    button.disabled = false;
    button.textContent = label;
  }
});

addActionListener("cancel-calibration", "click", () => dialog.close());

addActionListener("accept-calibration", "click", async () => {
  dialog.close();
  setSite(await requestJson("api/calibrate/accept", "POST", { id: previewId }, CALIBRATION_TIMEOUT_MS));
  showMessage("The calibration is saved. Check the positions of the lines.");
});

addActionListener("mount-form", "submit", async (event) => {
  checkDrawingIsSaved();
  const fields = [...new FormData(event.target)];
  const mount = Object.fromEntries(fields.map(([name, value]) => [name, Number(value)]));
  setSite(await requestJson("api/site/mount", "PUT", mount, CALIBRATION_TIMEOUT_MS));
  setListItems("calibration-error", []);
  showMessage("The mount is saved. Check the positions of the lines.");
});
