// A stream's past and future laid out on one axis, ready to draw.

import { isVector, part, secondsOf } from "./format.js";

const MOST_LANES = 12;

export function timeline(page, { feature, view, limit, at }) {
  const { history, model } = page;
  const forecast = history.later ? [] : page.forecast; // it carries on from the newest reading
  const last = (column) => column.slice(-limit);
  const seq = last(history.seq), ts = last(history.ts), values = last(part(history.value, feature));
  const seconds = ts.map(secondsOf), size = seq.length;
  // Readings that arrived in one message share a time, and would be drawn on top of each other.
  const timed = ts.every(Boolean) && size > 1 && new Set(seconds).size > 0.8 * size;
  const past = timed ? seconds : seq.map((_, i) => seq.at(-1) - size + 1 + i);
  const gaps = past.slice(1).map((x, i) => x - past[i]).sort((a, b) => a - b);
  const step = (timed && model?.step_seconds) || gaps[gaps.length >> 1] || 1;
  const x = [...past, ...forecast.map((_, i) => past.at(-1) + (i + 1) * step)];
  const across = (column, ofForecast) => [...last(column), ...forecast.map(ofForecast)];

  // Earlier models may have had states that this one lacks.
  const current = model?.states.map((state) => state.name) ?? [];
  const names = [...new Set([...current, ...Object.keys((view === "filtered" && history.belief) || {})])];
  const beliefs = names.map((name) => across(stateColumn(page, name, view), (f) => f.belief[name] ?? 0));
  const likeliest = x.map((_, i) => beliefs.reduce((best, own, k) => (own[i] > (beliefs[best]?.[i] ?? 0) ? k : best), -1));

  const { probabilities, quantiles, mean } = history.expected ?? {};
  const of = (all) => (isVector(mean) ? part(all, feature) : all);
  const quantile = (level) => across(of(quantiles)[level] ?? seq.map(() => null), (f) => of(f.quantiles)[level]);
  // A feed may publish other quantiles than those of the 90% range. Its outermost then stand in.
  const levels = Object.keys(quantiles ? of(quantiles) : {}).sort((a, b) => a - b).map(quantile);
  const edge = (level, inwards) => quantile(level).map((y, i) => y ?? inwards.find((own) => own[i] != null)?.[i] ?? null);
  const lanes = quantiles ? [] : commonest(values, Object.keys(probabilities ?? {}));
  const bands = quantiles
    ? [[edge(0.05, levels), edge(0.95, levels.toReversed())], [quantile(0.25), quantile(0.75)]]
    : lanes.flatMap((symbol, lane) => {
        if (!probabilities || !Object.hasOwn(probabilities, symbol)) return [];
        const chances = across(probabilities[symbol], (f) => f.probabilities[symbol] ?? null);
        return [[-0.45, 0.45].map((side) => chances.map((p) => (p == null ? null : lane + side * p)))];
      });
  const height = (value) => {
    if (!lanes.length) return typeof value === "number" ? value : null;
    return value != null && lanes.includes(`${value}`) ? lanes.indexOf(`${value}`) : null;
  };
  const place = (event) => (timed ? secondsOf(event.ts) : event.seq);
  return {
    x, size, timed, step, seq, ts, values, names, beliefs, likeliest, lanes, bands,
    published: last(history.published),
    marked: at && size ? nearest(seconds, secondsOf(at)) : null,
    y: x.map((_, i) => height(values[i])),
    median: quantiles ? quantile(0.5).map((y, i) => (i < size ? null : y)) : x.map(() => null),
    alerts: page.alerts.map((alert) => ({
      kind: alert.kind, from: place(alert), to: alert.ended ? place(alert.ended) : past.at(-1),
    })),
  };
}

/** A link gives whole seconds, so of two that are as near, the later one is meant. */
const nearest = (seconds, wanted) =>
  seconds.reduce((best, own, i) => (Math.abs(own - wanted) <= Math.abs(seconds[best] - wanted) ? i : best), 0);

function stateColumn({ history, states }, name, view) {
  if (view === "path") return (states.path ?? []).map((state) => +(state === name));
  return (view === "smoothed" ? states.smoothed?.[name] : history.belief?.[name]) ?? history.seq.map(() => null);
}

/** The symbols that get a lane; none if the readings are numbers. */
function commonest(values, known) {
  const counts = new Map(known.map((symbol) => [symbol, 0]));
  for (const value of values) {
    if (typeof value === "string") counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  return [...counts].sort((a, b) => b[1] - a[1]).slice(0, MOST_LANES).map(([symbol]) => symbol).sort();
}
