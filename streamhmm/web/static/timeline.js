// A stream's past and future laid out on one axis, ready to draw.

import { isVector, part, secondsOf } from "./format.js";
import { lanesOf } from "./lanes.js";

export function timeline(page, { feature, view, at, ranged }) {
  const { history, model } = page, { seq, ts, after_gap: gaps } = history;
  const forecast = history.later || !seq.length ? [] : page.forecast; // it carries on from the newest reading
  const values = part(history.value, feature), seconds = ts.map(secondsOf), size = seq.length;
  // Readings that arrived in one message share a time, and would be drawn on top of each other.
  const timed = ts.every(Boolean) && (size > 1 ? new Set(seconds).size > 0.8 * size : ranged);
  const thinned = history.readings > size, hold = timed && history.hold;
  const past = timed ? seconds : thinned ? seq.toSorted((a, b) => a - b) : seq.map((_, i) => seq.at(-1) - size + 1 + i);
  const step = (timed && history.step_seconds) || 1;
  const due = (f, i) => (timed && secondsOf(f.ts) > past.at(-1) ? secondsOf(f.ts) : past.at(-1) + (i + 1) * step);
  const x = [...past, ...forecast.map(due)];
  const across = (column, ofForecast) => [...column, ...forecast.map(ofForecast)];

  // Earlier models may have had states that this one lacks.
  const current = model?.states.map((state) => state.name) ?? [];
  const names = [...new Set([...current, ...Object.keys((view === "filtered" && history.belief) || {})])];
  const beliefs = names.map((name) => across(stateColumn(page, name, view), (f) => f.belief[name] ?? 0));
  const means = { filtered: history.mean_belief, smoothed: page.states.mean_smoothed, path: page.states.mean_path }[view];
  const shares = names.map((name, k) => (means?.[name] ? across(means[name], (f) => f.belief[name] ?? 0) : beliefs[k]));
  const likeliest = x.map((_, i) => beliefs.reduce((best, own, k) => (own[i] > (beliefs[best]?.[i] ?? 0) ? k : best), -1));

  const { probabilities, quantiles, mean } = history.expected ?? {};
  const of = (all) => (isVector(mean) ? (part(all, feature) ?? {}) : all);
  const quantile = (level) => across(of(quantiles)[level] ?? seq.map(() => null), (f) => of(f.quantiles)[level]);
  // A feed may publish other quantiles than those of the 90% range. Its outermost then stand in.
  const levels = Object.keys(quantiles ? of(quantiles) : {}).sort((a, b) => a - b).map(quantile);
  const edge = (level, inwards) => quantile(level).map((y, i) => y ?? inwards.find((own) => own[i] != null)?.[i] ?? null);
  const { lanes, rare } = quantiles ? lanesOf([], []) : lanesOf(values, Object.keys(probabilities ?? {}));
  const bands = quantiles
    ? [[edge(0.05, levels), edge(0.95, levels.toReversed())], [quantile(0.25), quantile(0.75)]]
    : lanes.flatMap((symbol, lane) => {
        if (!probabilities || !Object.hasOwn(probabilities, symbol)) return [];
        const chances = across(probabilities[symbol], (f) => f.probabilities[symbol] ?? null);
        return [[-0.45, 0.45].map((side) => chances.map((p) => (p == null ? null : lane + side * p)))];
      });
  const height = (value) => {
    if (!lanes.length) return typeof value === "number" ? value : null;
    if (rare.includes(value)) return lanes.length - 1;
    return value != null && lanes.includes(`${value}`) ? lanes.indexOf(`${value}`) : null;
  };
  const place = (event) => (timed ? secondsOf(event.ts) : event.seq);
  const breaks = timed ? gaps : [], own = reaches(x, step, breaks, false);
  return {
    x, size, timed, step, seq, ts, values, names, beliefs, shares, likeliest, lanes, rare, bands, hold, thinned, forecast,
    gaps: breaks, published: history.published, readings: history.readings,
    own: hold ? { starts: x, ends: x.map((start) => start + step) } : own,
    lasting: hold || thinned ? reaches(x, step, breaks, true) : own,
    limits: limitsOn(history, feature).map((limit) => ({
      ...limit, levels: x.map((_, i) => (Array.isArray(limit.value) ? (i < size ? limit.value[i] : limit.now) : limit.value)),
    })),
    excluded: timed ? history.excluded.map(({ from, to }) => [secondsOf(from), secondsOf(to)]) : [],
    marked: at && size && !(ranged && (at < seconds[0] - step || at > seconds.at(-1) + step)) ? nearest(seconds, at) : null,
    y: x.map((_, i) => height(values[i])),
    centres: quantiles ? quantile(0.5).map((y, i) => y ?? of(mean)[i]) : [],
    median: quantiles ? quantile(0.5).map((y, i) => (i < size ? null : y ?? null)) : x.map(() => null),
    alerts: page.alerts.map((alert) => ({
      kind: alert.kind, from: place(alert), to: alert.ended ? place(alert.ended) : past.at(-1),
    })),
  };
}

export const limitsOn = (history, feature) => history.limits.filter((limit) => (limit.feature ?? feature) === feature);

/** Where each point's stretch of the axis starts and ends: around it, or with `onwards` until the next. */
function reaches(x, step, gaps, onwards) {
  const starts = x.map((own, i) => (onwards ? own : i && !gaps[i] ? (x[i - 1] + own) / 2 : own - step / 2));
  const ends = x.map((own, i) => (i + 1 < x.length && !gaps[i + 1] ? starts[i + 1] : own + (onwards ? step : step / 2)));
  return { starts, ends };
}

/** A link gives whole seconds, so of two that are as near, the later one is meant. */
const nearest = (seconds, wanted) =>
  seconds.reduce((best, own, i) => (Math.abs(own - wanted) <= Math.abs(seconds[best] - wanted) ? i : best), 0);

function stateColumn({ history, states }, name, view) {
  if (view === "path") return (states.path ?? []).map((state) => +(state === name));
  return (view === "smoothed" ? states.smoothed?.[name] : history.belief?.[name]) ?? history.seq.map(() => null);
}
