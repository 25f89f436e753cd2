// The form for the time zone, the nightly reset and the child height.

import { addActionListener, requestJson, showMessage } from "./api.js";
import { getElement } from "./dom.js";
import { addSiteListener, setSite } from "./site.js";

const BROWSER_TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;
const DEFAULT_RESET_TIME = "03:00";

const fields = getElement("settings").elements;

let shownSettings = null; // The values of the form before the user's edits.

function readForm() {
  return {
    time_zone: fields.time_zone.value,
    nightly_reset: fields.has_reset.checked ? fields.reset_time.value : "never",
    child_height: fields.child_height.valueAsNumber,
  };
}

function getChanges() {
  return Object.entries(readForm()).filter(([key, value]) => shownSettings && value !== shownSettings[key]);
}

function updateControls() {
  fields.reset_time.disabled = !fields.has_reset.checked;
  getElement("save-settings").disabled = getChanges().length === 0;
}

function fillForm({ time_zone: timeZone, nightly_reset: nightlyReset, child_height: childHeight }) {
  const names = new Set([timeZone ?? "", BROWSER_TIME_ZONE, "UTC", ...Intl.supportedValuesOf("timeZone")]);
  const labels = { "": "The server's time zone", [BROWSER_TIME_ZONE]: `${BROWSER_TIME_ZONE} (this device)` };
  fields.time_zone.replaceChildren(...[...names].map((name) => new Option(labels[name] ?? name, name)));
  fields.has_reset.checked = nightlyReset !== "never";
  fields.reset_time.value = nightlyReset === "never" ? DEFAULT_RESET_TIME : nightlyReset.padStart(5, "0");
  fields.child_height.value = childHeight;
  shownSettings = readForm();
  updateControls();
}

addSiteListener(({ settings }) => {
  const isInUse = getChanges().length > 0 || document.activeElement.matches("#settings :is(input, select)");
  if (!isInUse) fillForm(settings);
});

getElement("settings").addEventListener("input", updateControls);

addActionListener("settings", "submit", async () => {
  const changes = Object.fromEntries(getChanges());
  const question = `Change the time zone to ${changes.time_zone}?\n\n`
    + "The days and hours of all totals, past ones too, and the nightly reset will follow it.";
  if (changes.time_zone && !confirm(question)) return;
  const site = await requestJson("api/site/settings", "PATCH", changes);
  fillForm(site.settings);
  setSite(site);
  showMessage("The settings are saved.");
});
