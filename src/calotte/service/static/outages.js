// The descriptions and the list of outages.

import { formatDayAndMonth, formatDuration, formatTime } from "./dates.js";
import { createHtml } from "./dom.js";

const CAUSE_LABELS = {
  stopped: "Service not running",
  no_frames: "No frames from the sensor",
  bad_frames: "Unusable frames",
  frozen: "Sensor frozen",
  frame_rate: "Frame rate too low",
  blocked: "View blocked",
  no_mount: "Floor not found",
  moved: "Sensor moved",
  redraw: "Lines need redrawing",
  settings: "Wrong sensor settings",
};

/** Return the times and the cause, such as "5 Jan 14:10–14:40 (30 min): View blocked". */
export function formatOutage({ start, end, local_start: localStart, local_end: localEnd, cause }) {
  const startText = `${formatDayAndMonth(localStart)} ${formatTime(localStart)}`;
  const endDay = localStart.slice(0, 10) === localEnd.slice(0, 10) ? "" : `${formatDayAndMonth(localEnd)} `;
  return `${startText}–${endDay}${formatTime(localEnd)} (${formatDuration(end - start)}): ${CAUSE_LABELS[cause] ?? cause}`;
}

/** Fill the <details> element `container` with the outages of a response of /api/totals/view. */
export function drawOutageList(container, { outages, outage_count: outageCount }) {
  const limitNote = outageCount > outages.length ? `, of which the ${outages.length} longest are shown` : "";
  container.hidden = outageCount === 0;
  container.querySelector("summary").textContent = `${outageCount} outage${outageCount === 1 ? "" : "s"}${limitNote}`;
  container.querySelector("ul").replaceChildren(...outages.map((outage) =>
    createHtml("li", {}, formatOutage(outage), createHtml("small", { class: "muted" }, outage.message))));
}
