// Formats of counts and fractions.

export const formatCount = new Intl.NumberFormat("en").format;
export const formatCompactCount = new Intl.NumberFormat("en", { notation: "compact" }).format;
export const formatChange =
  new Intl.NumberFormat("en", { style: "percent", signDisplay: "exceptZero" }).format;
// Rounded down, so that an incomplete coverage is never shown as 100%.
export const formatCoverage = new Intl.NumberFormat("en", { style: "percent", roundingMode: "floor" }).format;

export const MIN_FULL_COVERAGE = 0.995;
