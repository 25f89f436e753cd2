// Arithmetic and formats for the site's local dates. They are handled as UTC, so the browser's time zone has no effect.

const DAY_MS = 86_400_000;
const DAYS_PER_WEEK = 7;

/** Parse "YYYY-MM-DD" or an ISO 8601 local time, ignoring its UTC offset. */
export const parseLocalTime = (text) => new Date(text.length > 10 ? `${text.slice(0, 19)}Z` : text);
const formatIsoDay = (date) => date.toISOString().slice(0, 10);
const addDays = (day, dayCount) => formatIsoDay(new Date(Date.parse(day) + dayCount * DAY_MS));

export const countDays = (range) => (Date.parse(range.last_day) - Date.parse(range.first_day)) / DAY_MS + 1;

/** Return the calendar day, week, month or year that contains `day`. */
export function computeRange(unit, day) {
  const date = parseLocalTime(day);
  const year = date.getUTCFullYear();
  if (unit === "week") {
    const monday = addDays(day, -((date.getUTCDay() + DAYS_PER_WEEK - 1) % DAYS_PER_WEEK));
    return { first_day: monday, last_day: addDays(monday, DAYS_PER_WEEK - 1) };
  }
  if (unit === "month") {
    const lastDate = new Date(Date.UTC(year, date.getUTCMonth() + 1, 0));
    return { first_day: `${day.slice(0, 8)}01`, last_day: formatIsoDay(lastDate) };
  }
  if (unit === "year") return { first_day: `${year}-01-01`, last_day: `${year}-12-31` };
  return { first_day: day, last_day: day };
}

function createFormatter(options) {
  const format = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
  return (start, end = start) => format.formatRange(parseLocalTime(start), parseLocalTime(end));
}

// Each takes one local time, or the first and the last of a range.
export const formatDate = createFormatter({ weekday: "short", day: "numeric", month: "short", year: "numeric" });
export const formatDays = createFormatter({ day: "numeric", month: "short", year: "numeric" });
export const formatDayAndMonth = createFormatter({ day: "numeric", month: "short" });
export const formatWeekdayAndDay = createFormatter({ weekday: "short", day: "numeric" });
export const formatMonthAndYear = createFormatter({ month: "short", year: "numeric" });

export const formatMonth = (day) => parseLocalTime(day).toLocaleString("en", { timeZone: "UTC", month: "short" });
export const formatTime = (localTime) => localTime.slice(11, 16);

export function formatRange({ first_day: firstDay, last_day: lastDay }) {
  return firstDay === lastDay ? formatDate(firstDay) : formatDays(firstDay, lastDay);
}

export function formatDuration(durationS) {
  const minuteCount = Math.round(durationS / 60);
  if (durationS < 60) return `${Math.round(durationS)} s`;
  if (minuteCount < 60) return `${minuteCount} min`;
  if (minuteCount < 48 * 60) return `${Math.floor(minuteCount / 60)} h ${minuteCount % 60} min`;
  return `${Math.round(1000 * durationS / DAY_MS)} days`;
}
