// Numbers, times and readings in words.

const UNITS = [["d", 86400], ["h", 3600], ["min", 60]];

/**
 * Times are in the browser's zone, unless `timeZone` names another.
 * `dates` says whether the stream on screen has dates in place of times, if there is one.
 */
export const display = { timeZone: undefined, dates: undefined };

export const isVector = (value) => value?.constructor === Object;

/** To four digits, or as it was sent if that is short, or with enough to tell `spread` apart. */
export function figure(x, spread) {
  if (x == null) return "–";
  if (typeof x === "string") return x;
  const size = (y) => Math.floor(Math.log10(Math.abs(y)));
  const needed = x && spread > 0 ? size(x) - size(spread) + 2 : 0;
  const digits = Math.min(Math.max(+x.toPrecision(6) === x ? 6 : 4, needed), 15);
  if (x && (Math.abs(x) >= 1e12 || Math.abs(x) < 1e-4)) return x.toExponential(Math.min(Math.max(needed - 1, 2), 15));
  return x.toLocaleString("en", { maximumSignificantDigits: Math.max(digits, x ? size(x) + 1 : 1) });
}

export const fromTo = (low, high) => `${figure(low, high - low)} to ${figure(high, high - low)}`;

/** A simulated probability is never quite 0 or 1. */
export const likelihood = (p) => (p == null ? "–" : p < 0.01 ? "under 1%" : p > 0.99 ? "over 99%" : percent(p));

export const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);

export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export function duration(seconds) {
  const [unit, size] = UNITS.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.round(seconds / size).toLocaleString("en")} ${unit}`;
}

export const secondsOf = (ts) => Date.parse(ts) / 1000;

export function age(ts, now) {
  const seconds = secondsOf(now) - secondsOf(ts);
  return Number.isNaN(seconds) ? "–" : seconds < 2 ? "just now" : `${duration(seconds)} ago`;
}

export const isMidnight = (ts, timeZone) => new Date(ts).toLocaleTimeString("en-GB", { timeZone }) === "00:00:00";

/** Midnight in the feed's `zone` is a date, and the same date wherever it is read. */
export function moment(ts, zone) {
  const date = new Date(ts), { timeZone, dates } = display;
  const dateZone = dates !== false && [zone ?? timeZone, "UTC"].find((own) => own && isMidnight(ts, own));
  if (dateZone) return date.toLocaleDateString([], { dateStyle: "medium", timeZone: dateZone });
  return date.toLocaleString([], { dateStyle: "medium", timeStyle: "medium", timeZone });
}

/** When something happened to a stream, which may have no times. */
export const when = ({ ts, seq, timezone }) => (ts ? moment(ts, timezone) : `observation ${seq}`);

/** A vector's part for one feature, by default its first; anything else as it is. */
export function part(value, feature) {
  return isVector(value) ? value[feature ?? Object.keys(value)[0]] : value;
}

/** A forecast as a headline and its uncertainty. */
export function outlook(forecast, feature) {
  if (!forecast) return ["–", ""];
  if (forecast.probabilities) {
    const [symbol, p] = Object.entries(forecast.probabilities).sort((a, b) => b[1] - a[1])[0];
    return [symbol, `${percent(p)} likely`];
  }
  const own = (isVector(forecast.mean) ? part(forecast.quantiles, feature) : forecast.quantiles) ?? {};
  const ends = Object.values(own).filter((x) => x != null).sort((a, b) => a - b);
  const range = ends.length > 1 ? fromTo(ends[0], ends.at(-1)) : "";
  // The mean of an appliance that is either on or off is a value that it never takes.
  return [figure(own[0.5] ?? part(forecast.mean, feature), ends.at(-1) - ends[0]), range];
}
