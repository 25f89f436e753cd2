// The bar chart of inward and outward counts, with the period before as a line, and outages shaded.

import {
  countDays, formatDate, formatDayAndMonth, formatMonth, formatMonthAndYear, formatTime, formatWeekdayAndDay,
  parseLocalTime,
} from "./dates.js";
import { createHtml, createSvg } from "./dom.js";
import { MIN_FULL_COVERAGE, formatCompactCount, formatCount, formatCoverage } from "./numbers.js";
import { formatOutage } from "./outages.js";

const MARGIN_PX = { left: 36, top: 44, bottom: 22 };
const CHARACTER_WIDTH_PX = 6.5;
const VALUE_CHARACTER_WIDTH_PX = 6;
const LABEL_GAP_PX = 14;
const MIN_VALUE_SPACING_PX = 8.5;
const MIN_OUTAGE_WIDTH_PX = 2;
const MAX_GRID_STEP_COUNT = 4;
const MAX_DESCRIBED_OUTAGES = 3;
// As fractions of the width of one interval.
const BAR_WIDTH = 0.4;
const BAR_OFFSETS = { in: 0.1, out: 0.5 };

/** Return the index in the previous series of each interval. Hours match by local time, across a change of offset. */
function matchPreviousIndices(view, interval) {
  if (interval !== "hour") return [...view.series.in.keys()];
  const listOffsets = ({ local_start: starts }) => starts.map((start) => parseLocalTime(start) - parseLocalTime(starts[0]));
  const indicesByOffset = new Map(listOffsets(view.previous_series).map((offset, index) => [offset, index]));
  return listOffsets(view.series).map((offset) => indicesByOffset.get(offset));
}

const hasData = (series, index) => series.coverage[index] > 0 || series.in[index] + series.out[index] > 0;

function computeGridStep(maxCount) {
  const minStep = Math.max(maxCount / MAX_GRID_STEP_COUNT, 1);
  const magnitude = 10 ** Math.floor(Math.log10(minStep));
  return magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= minStep);
}

function selectAxisFormat(interval, dayCount) {
  if (interval === "hour" && dayCount === 1) return formatTime;
  if (dayCount > 366) return formatMonthAndYear;
  if (interval === "month") return formatMonth;
  return dayCount <= 7 ? formatWeekdayAndDay : formatDayAndMonth;
}

function formatInterval(localStart, interval) {
  if (interval === "hour") return `${formatDate(localStart)}, ${formatTime(localStart)}`;
  if (interval === "week") return `Week from ${formatDate(localStart)}`;
  return interval === "month" ? formatMonthAndYear(localStart) : formatDate(localStart);
}

/** The chart of one response of /api/totals/view. Each series is one path, because a year has 8,760 hours. */
export class Chart {
  constructor(svg, view, interval) {
    const { width, height } = svg.getBoundingClientRect();
    Object.assign(this, { svg, view, interval, width, series: view.series });
    this.indices = [...view.series.in.keys()];
    this.previousIndices = matchPreviousIndices(view, interval);
    this.previousCounts = this.previousIndices.map((index) =>
      hasData(view.previous_series, index) ? view.previous_series.in[index] : null);
    this.baselineY = height - MARGIN_PX.bottom;
    this.intervalWidth = (width - MARGIN_PX.left) / this.indices.length;
    this.maxCount = [this.series.in, this.series.out, this.previousCounts].flat()
      .reduce((maximum, count) => Math.max(maximum, count), 2);
  }

  computeX = (index) => MARGIN_PX.left + index * this.intervalWidth;
  computeY = (count) => this.baselineY - (this.baselineY - MARGIN_PX.top) * count / this.maxCount;

  /** Return the index of the interval at the viewport coordinate `clientX`, or the nearest. */
  findIndex(clientX) {
    const x = clientX - this.svg.getBoundingClientRect().left;
    return Math.min(Math.max(Math.floor((x - MARGIN_PX.left) / this.intervalWidth), 0), this.indices.length - 1);
  }

  draw() {
    this.svg.replaceChildren(
      ...this.#createShading(), ...this.#createGrid(), ...this.#createBars(), this.#createPreviousLine(),
      ...this.#createValueLabels(), ...this.#createAxisLabels(), createSvg("path", { class: "cursor" }),
    );
  }

  /** Outline the interval `index`, and return the elements that describe it. */
  selectInterval(index) {
    const { series, view } = this;
    this.svg.querySelector(".cursor").setAttribute("d", this.#formatColumn(index, index + 1));
    const [start, end] = series.boundaries.slice(index, index + 2);
    const parts = [];
    if (hasData(series, index)) parts.push(`${formatCount(series.in[index])} in, ${formatCount(series.out[index])} out`);
    if (start > view.now) parts.push("Not started");
    else if (series.coverage[index] < MIN_FULL_COVERAGE) parts.push(`${formatCoverage(series.coverage[index])} counted`);
    if (this.previousCounts[index] !== null) parts.push(`period before: ${formatCount(this.previousCounts[index])} in`);
    const outages = view.outages.filter((outage) => outage.start < end && outage.end > start);
    return [
      createHtml("b", {}, formatInterval(series.local_start[index], this.interval)),
      createHtml("span", {}, parts.join(" · ")),
      ...outages.slice(0, MAX_DESCRIBED_OUTAGES).map((outage) => createHtml("span", {}, formatOutage(outage))),
    ];
  }

  /** Return the fractional interval index of a timestamp within the range. */
  #locateTime(timestamp) {
    const { boundaries } = this.series;
    const index = Math.min(boundaries.findLastIndex((boundary) => boundary <= timestamp), this.indices.length - 1);
    return index + (timestamp - boundaries[index]) / (boundaries[index + 1] - boundaries[index]);
  }

  #formatColumn(startIndex, endIndex, topY = 0) {
    return `M${this.computeX(startIndex)} ${this.baselineY}V${topY}H${this.computeX(endIndex)}V${this.baselineY}z`;
  }

  /** Shade the fraction of each interval without coverage, and the exact time of each outage. */
  #createShading() {
    const { coverage, boundaries } = this.series;
    const gaps = this.indices
      .filter((index) => coverage[index] < MIN_FULL_COVERAGE && boundaries[index] < this.view.now)
      .map((index) => this.#formatColumn(index, index + 1, coverage[index] * this.baselineY));
    const outages = this.view.outages.map((outage) => {
      const startIndex = this.#locateTime(outage.start);
      const endIndex = Math.max(this.#locateTime(outage.end), startIndex + MIN_OUTAGE_WIDTH_PX / this.intervalWidth);
      const attributes = { class: "outage", d: this.#formatColumn(startIndex, endIndex) };
      return createSvg("path", attributes, createSvg("title", {}, formatOutage(outage)));
    });
    return [createSvg("path", { class: "gap", d: gaps.join("") }), ...outages];
  }

  #createGrid() {
    const step = computeGridStep(this.maxCount);
    const counts = Array.from({ length: Math.floor(this.maxCount / step) + 1 }, (_, index) => index * step);
    return counts.flatMap((count) => [
      createSvg("path", { class: "grid", d: `M${MARGIN_PX.left} ${this.computeY(count)}H${this.width}` }),
      createSvg("text", { x: MARGIN_PX.left - 5, y: this.computeY(count) + 4, "text-anchor": "end" },
        formatCompactCount(count)),
    ]);
  }

  #createBars() {
    return Object.entries(BAR_OFFSETS).map(([direction, offset]) => {
      const counts = this.series[direction];
      const bars = this.indices.filter((index) => counts[index] > 0)
        .map((index) => this.#formatColumn(index + offset, index + offset + BAR_WIDTH, this.computeY(counts[index])));
      return createSvg("path", { class: direction, d: bars.join("") });
    });
  }

  #createPreviousLine() {
    const steps = this.previousCounts.map((count, index) => {
      if (count === null) return "";
      const command = (this.previousCounts[index - 1] ?? null) === null ? "M" : "L";
      return `${command}${this.computeX(index)} ${this.computeY(count)}H${this.computeX(index + 1)}`;
    });
    return createSvg("path", { class: "previous", d: steps.join("") });
  }

  /** Label the inward counts: all if they fit, rotated if necessary, and otherwise the highest. */
  #createValueLabels() {
    const { in: ins, out: outs } = this.series;
    const peakIndex = this.indices.reduce((peak, index) => (ins[index] > ins[peak] ? index : peak));
    const labelWidth = VALUE_CHARACTER_WIDTH_PX * formatCount(ins[peakIndex]).length;
    const isDense = this.intervalWidth < MIN_VALUE_SPACING_PX;
    const isRotated = !isDense && this.intervalWidth < labelWidth + 2;
    return (isDense ? [peakIndex] : this.indices).filter((index) => ins[index] > 0).map((index) => {
      const x = Math.min(this.computeX(index + 0.5), this.width - (isRotated ? 0 : labelWidth / 2));
      const y = this.computeY(Math.max(ins[index], outs[index])) - 4;
      const layout = isRotated
        ? { transform: `translate(${x + 3.5} ${y}) rotate(-90)` }
        : { x, y, "text-anchor": "middle" };
      const format = isRotated && ins[peakIndex] >= 100_000 ? formatCompactCount : formatCount;
      return createSvg("text", { class: "value", ...layout }, format(ins[index]));
    });
  }

  #createAxisLabels() {
    const starts = this.series.local_start;
    const dayCount = countDays(this.view.range);
    const formatLabel = selectAxisFormat(this.interval, dayCount);
    const isDayStart = (index) => starts[index].slice(0, 10) !== starts[index - 1]?.slice(0, 10);
    const labelWidth = CHARACTER_WIDTH_PX * (formatLabel(starts.at(-1)).length + 1);
    const labels = [];
    let minX = 0;
    for (const index of dayCount > 1 ? this.indices.filter(isDayStart) : this.indices) {
      // An hour is labelled at its start, and a longer interval at its center.
      const x = this.computeX(this.interval === "hour" ? index : index + 0.5);
      if (x < minX || x + labelWidth / 2 > this.width + CHARACTER_WIDTH_PX) continue;
      labels.push(createSvg("text", { x, y: this.baselineY + 16, "text-anchor": "middle" }, formatLabel(starts[index])));
      minX = x + labelWidth + (this.intervalWidth < labelWidth - CHARACTER_WIDTH_PX ? LABEL_GAP_PX : -LABEL_GAP_PX / 2);
    }
    return labels;
  }
}
