// The forecast as a table, a row for each step.

import { h, patch } from "./dom.js";
import { display, isVector, likelihood, moment, outlook, part } from "./format.js";
import { chanceBy, limitInWords } from "./headlines.js";
import { downloadButton } from "./sheets.js";
import { limitsOn } from "./timeline.js";
import { stateLabel, table } from "./widgets.js";

const likeliestOf = (chances) => Object.keys(chances).reduce((best, name) => (chances[name] > chances[best] ? name : best));

export function aheadCard() {
  const content = h("div.rows", { tabindex: 0, role: "group", "aria-label": "Steps ahead" });
  const element = h("section.card.ahead",
    h("div.heading", h("h2", "What comes next"), downloadButton("forecast", () => sheet())), content);
  let sheet;

  function show({ stream, forecast, history }, feature) {
    element.hidden = !forecast.length;
    if (element.hidden) return;
    const limits = limitsOn(history, feature), [{ probabilities, ts, belief }] = forecast;
    const headings = [ts ? "For" : "Step", ...(probabilities ? ["Likeliest", "Chance"] : ["Median", "90% range"])];
    patch(content, table([...headings, ...limits.map((limit) => `Chance ${limitInWords(limit)} by then`), "Likeliest state"], forecast.map((step) => {
      const state = likeliestOf(step.belief);
      return [
        stepInWords(step), ...outlook(step, feature), ...limits.map((limit) => likelihood(chanceBy(step, limit))),
        stateLabel(state, Object.keys(belief).indexOf(state)),
      ];
    })));
    sheet = () => [stream, forecast.map((step) => ({
      step: step.step, time: step.ts, state: likeliestOf(step.belief),
      ...prefixed("p ", step.probabilities),
      ...prefixed("quantile ", isVector(step.mean) ? part(step.quantiles, feature) : step.quantiles),
      ...Object.fromEntries(limits.map((limit) => [`p ${limitInWords(limit)}`, chanceBy(step, limit)])),
    }))];
  }

  return { element, show };
}

const prefixed = (prefix, record = {}) => Object.fromEntries(Object.entries(record).map(([name, value]) => [prefix + name, value]));

function stepInWords({ ts, step }) {
  if (!ts) return `${step}`;
  const weekday = new Date(ts).toLocaleDateString([], { weekday: "short", timeZone: display.timeZone });
  return display.dates ? `${weekday} ${moment(ts)}` : moment(ts);
}
