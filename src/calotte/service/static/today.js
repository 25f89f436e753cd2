// The cards in #today, with today's counts of each line and zone.

import { pollEndpoint, requestJson } from "./api.js";
import { createHtml, getElement } from "./dom.js";

const POLL_INTERVAL_MS = 1000;

function createCount(count, className, label) {
  const output = createHtml("output", { class: className }, String(count ?? "–"));
  return createHtml("span", {}, output, createHtml("small", {}, label));
}

function createMetricCard(row, zoneOccupancy) {
  const counts = row.kind === "line"
    ? [createCount(row.in, "in", "in"), createCount(row.out, "out", "out")]
    : [createCount(zoneOccupancy[row.name], "", "now"), createCount(row.in, "in", "visits")];
  const heading = createHtml("h2", {}, `${row.name}, today`);
  return createHtml("div", { class: "card metric" }, heading, createHtml("div", { class: "counts" }, ...counts));
}

async function refreshToday() {
  const [{ zones }, rows] = await Promise.all([requestJson("api/occupancy"), requestJson("api/totals?interval=1d")]);
  getElement("today").replaceChildren(...rows.map((row) => createMetricCard(row, zones)));
}

pollEndpoint(refreshToday, POLL_INTERVAL_MS);
