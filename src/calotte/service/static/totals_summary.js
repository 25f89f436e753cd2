// The totals of the selected range, beside those of the period before.

import { formatDuration, formatRange } from "./dates.js";
import { createHtml } from "./dom.js";
import { MIN_FULL_COVERAGE, formatChange, formatCount, formatCoverage } from "./numbers.js";

const MIN_COMPARABLE_COVERAGE = 0.9;

function createTotal(heading, total, kind, change = "") {
  const hasData = total.coverage > 0 || total.in + total.out > 0;
  const createCount = (direction, label) => createHtml("span", {},
    createHtml("b", { class: direction }, formatCount(total[direction])), createHtml("small", {}, label));
  const counts = kind === "line" ? [createCount("in", "in"), createCount("out", "out")] : [createCount("in", "visits")];
  const notes = [change];
  if (total.mean_dwell !== null) notes.push(`mean stay ${formatDuration(total.mean_dwell)}`);
  if (total.coverage < MIN_FULL_COVERAGE) notes.push(`${formatCoverage(total.coverage)} counted`);
  return createHtml("div", {},
    createHtml("h3", {}, heading),
    createHtml("div", { class: "counts" }, ...(hasData ? counts : [createHtml("b", { class: "muted" }, "–")])),
    createHtml("p", { class: "muted" }, hasData ? notes.filter(Boolean).join(" · ") : "Nothing was counted"));
}

/** Fill `container` from a response of /api/totals/view. */
export function drawSummary(container, view) {
  const { total, previous_total: previousTotal } = view;
  const { kind } = view.regions[view.region_index];
  // With a large gap in either period, the change would measure the outage.
  const isComparable = previousTotal.in > 0 && Math.min(total.coverage, previousTotal.coverage) >= MIN_COMPARABLE_COVERAGE;
  const change = isComparable ? `${formatChange(total.in / previousTotal.in - 1)} vs. before` : "";
  const isInProgress = view.range.first_day <= view.today && view.today <= view.range.last_day;
  container.replaceChildren(
    createTotal(formatRange(view.range) + (isInProgress ? ", so far" : ""), total, kind, change),
    createTotal(formatRange(view.previous_range) + (isInProgress ? ", to the same point" : ""), previousTotal, kind),
  );
}
