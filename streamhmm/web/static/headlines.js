// The tiles at the top of a stream's page.

import { age, counted, display, duration, figure, fromTo, likelihood, moment, outlook, part, percent, secondsOf, when } from "./format.js";
import { limitsOn } from "./timeline.js";
import { currentState, tile } from "./widgets.js";

const FEWEST_SCORED = 10;

export function limitInWords({ rule, comparison, now, value }) {
  const level = now ?? (Array.isArray(value) ? value.at(-1) : value);
  return `${comparison.replace("_", " ")} ${level == null ? "its limit" : figure(level)}${rule ? ` (${rule})` : ""}`;
}

/** The probability of having passed a limit by a step of the forecast. */
export const chanceBy = (step, { rule, comparison }) => (rule ? step.p_rules?.[rule] : step[`p_${comparison}`]);

export function tilesNow({ latest, history, forecast }, line, feature, now) {
  const [state, sureness] = currentState(latest), [low, high] = line.lanes.length ? [] : line.bands[0] ?? [];
  const spread = high?.findLast((y) => y != null) - low?.findLast((y) => y != null);
  const isReplayed = latest.coverage == null && !line.thinned, scores = !isReplayed ? latest : line.lanes.length ? symbolScores(history) : numberScores(line);
  const source = isReplayed && scores.coverage != null ? ", replayed over these readings" : "";
  return [
    tile("Hidden state", state, [sureness, ...stayInWords(latest)].join(" · ")),
    tile(`Last ${feature ?? "value"}`, figure(part(latest.value, feature), spread), lastInWords(latest, feature, now)),
    tile("Next expected", ...outlook(latest.forecast, feature)),
    forecast.length > 0 && limitsOn(history, feature).map((limit) => chanceTile(limit, forecast)),
    tile("Coverage", percent(scores.coverage), `fell in their 90% range${source}`),
    tile("Skill", skillInWords(scores.skill), `than repeating the last value${source}`),
  ];
}

export function tilesThen({ marked: i, names, beliefs, likeliest, values, ts, seq, bands, lanes, published, gaps }, feature) {
  const k = likeliest[i], [low, high] = ((!lanes.length && bands[0]) || []).map((edge) => edge[i]);
  const belief = k < 0 ? null : { [names[k]]: beliefs[k][i] };
  return [
    tile("Hidden state then", ...currentState({ state: names[k], belief, states: names })),
    tile(feature ?? "Value", figure(values[i], high - low), when({ ts: ts[i], seq: seq[i] })),
    low != null ? tile("Expected", fromTo(low, high), published[i] ? "as published" : "replayed")
      : gaps[i] && tile("Expected", "–", "it came after a gap"),
  ];
}

function stayInWords({ ts, state_since: since, forecast }) {
  const lasted = secondsOf(ts) - secondsOf(since), left = forecast?.stay_seconds;
  return [lasted >= 1 && `for ${duration(lasted)}`, left >= 1 && `about ${duration(left)} left`].filter(Boolean);
}

/** A reading is as old as its own time, whenever it arrived. */
function lastInWords(latest, feature, now) {
  const time = now && !display.dates ? age(latest.ts ?? latest.heard, now) : when(latest);
  return part(latest.value, feature) == null ? `missing from the reading of ${time}` : time;
}

function chanceTile(limit, forecast) {
  const step = forecast[Math.min(limit.within, forecast.length) - 1], p = chanceBy(step, limit);
  const by = step.ts ? `by ${moment(step.ts)}` : `within ${counted(step.step, "step")}`;
  return tile(`Chance ${limitInWords(limit)}`, likelihood(p), by, p >= 0.5);
}

/** For a stream that has no track record yet, as after an import. */
function numberScores({ y, centres, bands, lanes }) {
  const [low, high] = (!lanes.length && bands[0]) || [];
  const scored = [...y.keys()].filter((i) => [y[i], y[i - 1], low?.[i], centres[i]].every((value) => value != null));
  if (scored.length < FEWEST_SCORED) return {};
  const total = (of) => scored.reduce((sum, i) => sum + of(i), 0), naive = total((i) => Math.abs(y[i] - y[i - 1]));
  return {
    coverage: total((i) => low[i] <= y[i] && y[i] <= high[i]) / scored.length,
    skill: naive ? 1 - total((i) => Math.abs(y[i] - centres[i])) / naive : null,
  };
}

function symbolScores({ value, p_value: p, expected }) {
  const chances = Object.entries(expected?.probabilities ?? {});
  const scored = [...value.keys()].filter((i) => value[i] != null && value[i - 1] != null && chances[0]?.[1][i] != null);
  if (scored.length < FEWEST_SCORED) return {};
  const likeliest = (i) => chances.reduce((best, own) => (own[1][i] > best[1][i] ? own : best))[0];
  const count = (holds) => scored.filter(holds).length, naive = count((i) => value[i] !== value[i - 1]);
  return {
    coverage: count((i) => p[i] >= 0.1) / scored.length,
    skill: naive ? 1 - count((i) => value[i] !== likeliest(i)) / naive : null,
  };
}

function skillInWords(skill) {
  if (skill == null) return "–";
  return `${percent(Math.abs(skill))} ${skill < 0 ? "worse" : "better"}`;
}
