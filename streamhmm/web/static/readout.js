// What one point of the charts says, beside the pointer.

import { h, patch } from "./dom.js";
import { figure, fromTo, likelihood, moment, percent, when } from "./format.js";
import { chanceBy, limitInWords } from "./headlines.js";
import { stateLabel } from "./widgets.js";

const CLEARANCE = 14; // pixels from the pointer

export function readout() {
  const element = h("div.readout", { hidden: true, "aria-live": "polite" });

  /** Of point `i`, by a place in the window. */
  function show(line, i, x, y) {
    patch(element, pointInWords(line, i).filter(Boolean).map((text) => h("div", text)));
    element.hidden = false;
    const card = element.offsetParent.getBoundingClientRect(), width = element.offsetWidth;
    const left = x + CLEARANCE + width < card.right ? x + CLEARANCE : x - CLEARANCE - width;
    element.style.translate = `${Math.max(left - card.left, 0)}px ${y - card.top + CLEARANCE}px`;
  }

  return { element, show, hide: () => void (element.hidden = true) };
}

function pointInWords(line, i) {
  const step = line.forecast[i - line.size], k = line.likeliest[i];
  const [low, high] = ((!line.lanes.length && line.bands[0]) || []).map((edge) => edge[i]);
  return [
    h("strong", step ? `Forecast for ${step.ts ? moment(step.ts) : `step ${step.step}`}` : when({ ts: line.ts[i], seq: line.seq[i] })),
    step ? line.median[i] != null && `median ${figure(line.median[i], high - low)}`
      : line.values[i] == null ? "no reading" : `read ${figure(line.values[i], high - low)}`,
    low != null ? `expected ${fromTo(low, high)}` : line.gaps[i] && "after a gap",
    k >= 0 && [stateLabel(line.names[k], k), ` ${percent(line.beliefs[k][i])}`],
    ...(step ? line.limits.map((limit) => `${limitInWords(limit)} by then: ${likelihood(chanceBy(step, limit))}`) : []),
    !step && k >= 0 && !line.published[i] && h("span.muted", "replayed"),
  ];
}
