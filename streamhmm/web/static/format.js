// Numbers, times and readings in words.

const FOUR_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const UNITS = [["d", 86400], ["h", 3600], ["min", 60]];

/** Times are in the browser's zone, unless this names another. */
export const display = { timeZone: undefined };

export const isVector = (value) => value?.constructor === Object;

export function figure(x) {
  if (x == null) return "–";
  if (typeof x === "string") return x;
  if (x && (Math.abs(x) >= 1e12 || Math.abs(x) < 1e-4)) return x.toExponential(2);
  return Math.abs(x) >= 1000 ? Math.round(x).toLocaleString("en") : FOUR_DIGITS.format(x);
}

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

export function moment(ts) {
  const date = new Date(ts), timeZone = display.timeZone ?? "UTC";
  const isPlainDate = date.toLocaleTimeString("en-GB", { timeZone }) === "00:00:00";
  if (isPlainDate) return date.toLocaleDateString([], { dateStyle: "medium", timeZone });
  return date.toLocaleString([], { dateStyle: "medium", timeStyle: "medium", ...display });
}

/** When something happened to a stream, which may have no times. */
export const when = ({ ts, seq }) => (ts ? moment(ts) : `observation ${seq}`);

/** A vector's part for one feature, by default its first; anything else as it is. */
export function part(value, feature) {
  return isVector(value) ? (value[feature] ?? Object.values(value)[0]) : value;
}

/** A forecast as a headline and its uncertainty. */
export function outlook(forecast, feature) {
  if (!forecast) return ["–", ""];
  if (forecast.probabilities) {
    const [symbol, p] = Object.entries(forecast.probabilities).sort((a, b) => b[1] - a[1])[0];
    return [symbol, `${percent(p)} likely`];
  }
  const own = isVector(forecast.mean) ? part(forecast.quantiles, feature) : forecast.quantiles;
  const ends = Object.values(own).filter((x) => x != null).sort((a, b) => a - b);
  const range = ends.length > 1 ? `${figure(ends[0])} to ${figure(ends.at(-1))}` : "";
  // The mean of an appliance that is either on or off is a value that it never takes.
  return [figure(own[0.5] ?? part(forecast.mean, feature)), range];
}
