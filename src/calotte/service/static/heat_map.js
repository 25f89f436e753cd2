// The heat map of the mean inward count by weekday and hour: a table with a column per weekday.

import { createHtml } from "./dom.js";
import { formatCompactCount } from "./numbers.js";

const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const MAX_COLOR_PERCENT = 60; // Keeps the text legible in both color schemes.

function createCell(mean, maxMean) {
  if (mean === null) return createHtml("td", { class: "muted" }, "–");
  const cell = createHtml("td", {}, formatCompactCount(mean));
  cell.style.setProperty("--intensity", `${MAX_COLOR_PERCENT * mean / maxMean}%`);
  return cell;
}

/** Fill `table` with `means`, indexed by weekday and hour, from the first to the last hour with a count. */
export function drawHeatMap(table, means) {
  const hours = [...means[0].keys()];
  const hasCount = (hour) => means.some((weekdayMeans) => weekdayMeans[hour] > 0);
  const shownHours = hours.slice(hours.findIndex(hasCount), hours.findLastIndex(hasCount) + 1);
  const maxMean = Math.max(...means.flat());
  const headers = WEEKDAYS.map((weekday) => createHtml("th", { scope: "col" }, weekday));
  const rows = shownHours.map((hour) => createHtml("tr", {},
    createHtml("th", { scope: "row" }, `${String(hour).padStart(2, "0")}:00`),
    ...means.map((weekdayMeans) => createCell(weekdayMeans[hour], maxMean))));
  table.replaceChildren(createHtml("tr", {}, createHtml("td", {}), ...headers), ...rows);
}
