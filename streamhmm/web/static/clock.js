// Between instants, in seconds, and what a clock on the wall says in some zone.

/** Like 2026-03-01T09:30:00. */
export const wallTime = (seconds, timeZone) => new Date(1000 * seconds).toLocaleString("sv", { timeZone }).replace(" ", "T");

export const isoTime = (seconds) => new Date(Math.round(1000 * seconds)).toISOString().replace(".000", "");

/** NaN if it is no time. A date is its first moment, or with `isEnd` its last. */
export function instantOf(text = "", timeZone, isEnd = false) {
  if (/(Z|:\d\d[+-]\d\d(:?\d\d)?)$/.test(text)) return Date.parse(text) / 1000;
  const isDate = /^\d{4}-\d\d-\d\d$/.test(text);
  const asUtc = Date.parse(`${text}${isDate ? "T00:00" : ""}Z`) / 1000 + (isDate && isEnd ? 86400 : 0);
  const offset = (seconds) => Date.parse(`${wallTime(seconds, timeZone)}Z`) / 1000 - Math.floor(seconds);
  return asUtc - offset(asUtc - offset(asUtc)) - (isDate && isEnd ? 0.001 : 0);
}
