// A page of streams, as a table or as a file.

import { alertLink } from "./alerts.js";
import { h } from "./dom.js";
import { age, counted, figure, isVector, outlook, part, percent } from "./format.js";
import { link, route } from "./route.js";
import { sparkline } from "./sparkline.js";
import { alertBadge, currentState } from "./widgets.js";

// Each with the key that it sorts by, and the way in which that runs.
const HEADINGS = [
  ["Stream", "name", "ascending"], ["Hidden state", "state", "ascending"], ["Recent readings"], ["Last value"],
  ["Next expected"], ["Risk", "risk", "descending"], ["Heard", "heard", "descending"],
];

export function streamTable(streams, now) {
  const risky = streams.some((stream) => stream.risk);
  return h("table.streams",
    h("thead", h("tr", HEADINGS.filter(([, key]) => risky || key !== "risk").map(heading))),
    h("tbody", streams.map((stream) => streamRow(stream, now, risky))));
}

function heading([text, key, way]) {
  if (!key) return h("th", { scope: "col", "data-key": text }, text);
  const { sort } = route(), opposite = way === "ascending" ? "descending" : "ascending";
  const href = link({ ...route(), sort: sort === key ? `-${key}` : key, page: null });
  const sorted = sort === key ? way : sort === `-${key}` && opposite;
  return h("th", { scope: "col", "data-key": text, "aria-sort": sorted }, h("a", { href, tabindex: -1 }, text));
}

function streamRow(stream, now, risky) {
  const { open_alerts: alerts, value, risk } = stream;
  const cell = (label, main, detail) => h("td", { "data-label": label }, h("div", main), h("small", detail));
  return h(alerts.length ? "tr.alarming" : "tr", { "data-key": stream.stream },
    h("td", h("a.whole-row", { href: link({ stream: stream.stream }) }, stream.stream),
      alerts.length > 0 && h("small", h("a", { href: alertLink(alerts[0]) }, alertBadge(alerts[0].kind)), alerts[0].message,
        alerts.length > 1 && ` And ${counted(alerts.length - 1, "other alert")}.`)),
    cell("State", ...currentState(stream)),
    h("td", sparkline(stream.recent)),
    cell("Last", figure(part(value)), isVector(value) && Object.keys(value)[0]),
    cell("Next", ...outlook(stream.forecast)),
    risky && (risk ? cell("Risk", percent(risk.chance), limitInWords(risk)) : h("td.none")),
    h("td.muted", age(stream.heard, now)));
}

const limitInWords = ({ feature, side, limit, steps }) =>
  `${feature ?? ""} ${side} ${figure(limit)} ${steps > 1 ? `in ${steps} steps` : "next"}`.trim();

/** With a row for each feature of a vector, and the numbers unrounded. */
export function streamRows(streams) {
  const headings = ["stream", "feature", "ts", "heard", "value", "state", "probability", "expected", "low", "high", "risk", "limit", "alerts"];
  return [headings, ...streams.flatMap((one) => (isVector(one.value) ? Object.keys(one.value) : [null]).map((feature) => [
    one.stream, feature, one.ts, one.heard, feature ? one.value[feature] : one.value, one.state, one.belief?.[one.state],
    ...expected(one.forecast, feature), one.risk?.chance, one.risk?.limit, one.open_alerts.map((alert) => alert.kind).join(", "),
  ]))];
}

function expected(forecast, feature) {
  if (!forecast?.quantiles) return [forecast && outlook(forecast)[0], null, null];
  const [mean, quantiles] = [forecast.mean, forecast.quantiles].map((all) => (feature ? all[feature] : all));
  const ends = Object.values(quantiles).filter((x) => x != null).sort((a, b) => a - b);
  return [quantiles[0.5] ?? mean, ends[0], ends.at(-1)];
}
