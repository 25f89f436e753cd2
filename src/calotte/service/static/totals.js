// The section #totals: the selection of a range, an interval and a region, and the requests for its view.

import { addActionListener, pollEndpoint, requestJson } from "./api.js";
import { Chart } from "./chart.js";
import { computeRange, countDays } from "./dates.js";
import { createHtml, createSvg, getElement } from "./dom.js";
import { drawHeatMap } from "./heat_map.js";
import { drawOutageList } from "./outages.js";
import "./today.js";
import { drawSummary } from "./totals_summary.js";

const POLL_INTERVAL_MS = 3000;
const MAX_AGE_PER_DAY_MS = 1000; // A longer range is refreshed less often.
const MIN_YEAR = 1972;
const UNITS = { day: "Day", week: "Week", month: "Month", year: "Year" };
// The longest range, in days, for which each interval is the default.
const MAX_DAY_COUNTS = { hour: 2, day: 62, week: 190, month: Infinity };

let selection = { interval: "hour" }; // The query. Without dates, it follows today in the site's time zone.
let requestedSelection = selection;
let view = null;
let viewTimeMs = 0;
let chart = null;
let selectedIndex = null;

const createButton = (attributes, text) => createHtml("button", { type: "button", ...attributes }, text);
const createDateInput = (id, label) => createHtml("input", { id, type: "date", "aria-label": label });
const createLegendItem = (className, text) => createHtml("span", {}, createHtml("i", { class: className }), text);

getElement("totals").append(
  createHtml("div", { class: "row" },
    createHtml("h2", { class: "grow" }, "Totals"),
    createHtml("select", { id: "region", "aria-label": "Line or zone", hidden: "" }),
    createHtml("a", { id: "csv" }, "Download CSV")),
  createHtml("div", { id: "range-controls" },
    createHtml("div", { id: "range-units" },
      ...Object.entries(UNITS).map(([unit, label]) => createButton({ id: `current-${unit}` }, label)),
      createHtml("select", { id: "interval", "aria-label": "Interval" },
        ...Object.keys(MAX_DAY_COUNTS).map((value) => createHtml("option", { value }, `By ${value}`)))),
    createHtml("div", { id: "range-dates" },
      createButton({ id: "previous-range", "aria-label": "Previous period" }, "‹"),
      createDateInput("first-day", "First day"),
      createDateInput("last-day", "Last day"),
      createButton({ id: "next-range", "aria-label": "Next period" }, "›"))),
  createHtml("p", { id: "totals-empty", class: "muted", hidden: "" }, "Draw a line or a zone to start counting."),
  createHtml("div", { id: "totals-view", hidden: "" },
    createHtml("div", { id: "totals-summary" }),
    createHtml("div", { id: "chart-panel" },
      createSvg("svg", { id: "chart", role: "img", tabindex: 0, "aria-label": "People in and out over time" }),
      createHtml("p", { id: "chart-legend", class: "muted" },
        createLegendItem("in", "In"), createLegendItem("out", "Out"), createLegendItem("previous", "In, period before"),
        createLegendItem("outage", "Outage"), createLegendItem("gap", "Not counted")),
      createHtml("p", { id: "chart-details" }),
      createHtml("details", { id: "outages", open: "" }, createHtml("summary", {}), createHtml("ul", {}))),
    createHtml("div", { id: "heat-map-panel" },
      createHtml("h3", {}, "People in per hour, on average"),
      createHtml("table", { id: "heat-map" }))),
);

function drawControls() {
  const { range, regions } = view;
  for (const [id, day] of [["first-day", range.first_day], ["last-day", range.last_day]]) {
    if (getElement(id) !== document.activeElement) getElement(id).value = day;
  }
  for (const unit of Object.keys(UNITS)) {
    const unitRange = computeRange(unit, range.first_day);
    const isSelected = unitRange.first_day === range.first_day && unitRange.last_day === range.last_day;
    getElement(`current-${unit}`).setAttribute("aria-pressed", isSelected);
  }
  getElement("interval").value = selection.interval;
  getElement("next-range").disabled = view.next_range.first_day > view.today;
  getElement("csv").href = `api/totals/spreadsheet?${new URLSearchParams({ ...range, interval: selection.interval })}`;

  const select = getElement("region");
  const labels = regions.map(({ name, kind }) => `${name} (${kind})`);
  // Replacing the options would close an open list.
  if (labels.join() !== [...select.options].map((option) => option.textContent).join()) {
    select.replaceChildren(...labels.map((label) => createHtml("option", {}, label)));
  }
  select.selectedIndex = view.region_index;
  select.hidden = regions.length < 2;
}

function selectInterval(index) {
  selectedIndex = chart.indices[index] ?? null;
  const hint = createHtml("span", { class: "muted" }, "Tap the chart for the numbers of an interval.");
  getElement("chart-details").replaceChildren(...(selectedIndex === null ? [hint] : chart.selectInterval(index)));
}

function drawChart() {
  if (!view?.series) return;
  chart = new Chart(getElement("chart"), view, selection.interval);
  chart.draw();
  selectInterval(selectedIndex);
}

function drawView() {
  drawControls();
  getElement("totals-empty").hidden = Boolean(view.series);
  getElement("totals-view").hidden = !view.series;
  if (!view.series) return;
  drawSummary(getElement("totals-summary"), view);
  drawOutageList(getElement("outages"), view);
  drawHeatMap(getElement("heat-map"), view.heat_map);
  getElement("heat-map-panel").hidden = countDays(view.range) === 1 || !view.heat_map.flat().some(Boolean);
  drawChart();
}

/** Request and draw `newSelection`, unless a later one replaces it. After an error, the current selection stays. */
async function loadView(newSelection) {
  requestedSelection = newSelection;
  try {
    const newView = await requestJson(`api/totals/view?${new URLSearchParams(newSelection)}`);
    if (requestedSelection !== newSelection) return;
    if (selection !== newSelection) selectedIndex = null;
    selection = newSelection;
    view = newView;
    viewTimeMs = performance.now();
    drawView();
  } catch (error) {
    if (requestedSelection === newSelection) requestedSelection = selection;
    if (view) drawControls();
    throw error;
  }
}

async function refreshView() {
  const isFresh = view !== null && performance.now() - viewTimeMs < MAX_AGE_PER_DAY_MS * countDays(view.range);
  if (!isFresh && requestedSelection === selection) await loadView(selection);
}

function selectRange(range, interval = findDefaultInterval(range)) {
  const { first_day: _firstDay, last_day: _lastDay, ...query } = requestedSelection;
  const isToday = range.first_day === view.today && range.last_day === view.today;
  return loadView({ ...query, ...(isToday ? {} : range), interval });
}

function findDefaultInterval(range) {
  return Object.keys(MAX_DAY_COUNTS).find((interval) => countDays(range) <= MAX_DAY_COUNTS[interval]);
}

/** Select the entered dates. If they are in reverse order, the one that was not edited follows the other. */
async function selectEnteredDates({ target }) {
  const days = [getElement("first-day").value, getElement("last-day").value];
  // A date input reports a change for each digit of the year.
  if (!days.every((day) => parseInt(day, 10) >= MIN_YEAR)) return;
  const [firstDay, lastDay] = days[0] <= days[1] ? days : [target.value, target.value];
  await selectRange({ first_day: firstDay, last_day: lastDay });
}

for (const unit of Object.keys(UNITS)) {
  addActionListener(`current-${unit}`, "click", () => selectRange(computeRange(unit, view.today)));
}
addActionListener("previous-range", "click", () => selectRange(view.previous_range, selection.interval));
addActionListener("next-range", "click", () => selectRange(view.next_range, selection.interval));
addActionListener("first-day", "change", selectEnteredDates);
addActionListener("last-day", "change", selectEnteredDates);
addActionListener("interval", "change", ({ target }) => loadView({ ...requestedSelection, interval: target.value }));
addActionListener("region", "change", ({ target }) => {
  const { kind, id } = view.regions[target.selectedIndex];
  return loadView({ ...requestedSelection, kind, id });
});

for (const eventType of ["pointerdown", "pointermove"]) {
  getElement("chart").addEventListener(eventType, (event) => selectInterval(chart.findIndex(event.clientX)));
}
getElement("chart").addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step) selectInterval(((selectedIndex ?? -step) + step + chart.indices.length) % chart.indices.length);
});
new ResizeObserver(drawChart).observe(getElement("chart"));

pollEndpoint(refreshView, POLL_INTERVAL_MS);
