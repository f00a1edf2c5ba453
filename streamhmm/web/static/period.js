// Which period a stream's page shows: how the address says so, and the controls that change it.

import { instantOf, isoTime, wallTime } from "./clock.js";
import { h } from "./dom.js";
import { display } from "./format.js";
import { route, visit } from "./route.js";
import { choice, showChosen } from "./widgets.js";

const LENGTHS = new Map([["10min", 600], ["1h", 3600], ["6h", 21600], ["1d", 86400], ["7d", 604800], ["30d", 2592000], ["1y", 31536000], ["all", Infinity]]);
const FEWEST_STEPS = 5; // in a period that is worth offering
const LATEST_READINGS = 200, THINNED_TO = 2000, STEPS_AHEAD = 28;

export const PRESENT = { from: null, to: null, last: null, at: null };

/** The parameters that ask the worker for the period in the address. */
export function periodQuery() {
  const { from, to, last, at } = route(), length = LENGTHS.get(last);
  const span = from || to ? { from, to } : length && { last: length < Infinity && length };
  const wanted = { steps: STEPS_AHEAD, at, ...(span ? { ...span, thin: 1, limit: THINNED_TO } : { limit: LATEST_READINGS }) };
  return Object.fromEntries(Object.entries(wanted).filter(([, value]) => value));
}

/** Its ends in seconds, with NaN for one that is left to the readings. */
export function periodAsked(zone, newest) {
  const { from, to, last } = route();
  if (from || to) return [instantOf(from, zone), instantOf(to, zone, true)];
  return [newest - (LENGTHS.get(last) ?? NaN), NaN];
}

export function visitPeriod([from, to]) {
  const unit = to - from > 120 ? 1 : 0.001, rounded = (seconds) => isoTime(unit * Math.round(seconds / unit));
  visit({ from: rounded(from), to: rounded(to), last: null });
}

/** Two fields for a period's ends, in the zone that is on display. */
export function periodFields(labels, onchange) {
  const inputs = labels.map(() => h("input", { required: true, step: 1, onchange }));
  return {
    element: h("span.fields", inputs.map((input, i) => h("label", labels[i], input))),
    read: () => inputs.map((input, i) => instantOf(input.value, display.timeZone, i === 1)),
    write(range) {
      if (inputs.includes(document.activeElement)) return;
      inputs.forEach((input, i) => {
        const type = display.dates ? "date" : "datetime-local";
        if (input.type !== type) input.type = type;
        if (!range) return void (input.value = "");
        // The first date is the first whose midnight is in the period.
        const seconds = range[i] + (display.dates && i === 0 ? 86399 : 0);
        input.value = wallTime(seconds, display.timeZone).slice(0, display.dates ? 10 : 19);
      });
    },
  };
}

/** `chart` does the zooming and panning. */
export function periodControls(chart) {
  const options = [["", "Latest"], ...[...LENGTHS.keys()].map((name) => [name, name === "all" ? "All" : name.replace(/\d+/, "$& ")])];
  const lengths = choice("Period shown", options, (last) => visit({ ...PRESENT, last }));
  const fields = periodFields(["From", "To"]);
  const [from, to] = fields.element.querySelectorAll("input");
  const form = h("form.controls", { onsubmit, oninput: () => (to.min = from.value, edited = true) }, fields.element, h("button", "Show"));
  const button = (text, label, onclick) => h("button", { "aria-label": label, title: label, onclick }, text);
  const element = h("div.controls.period", lengths, h("span.moves",
    button("‹", "Earlier", () => chart.pan(-0.5)), button("−", "Zoom out", () => chart.zoom(2)),
    button("+", "Zoom in", () => chart.zoom(0.5)), button("›", "Later", () => chart.pan(0.5))), form);
  let edited = false, address;

  function onsubmit(event) {
    event.preventDefault();
    const [start, end] = display.dates ? [from.value, to.value] : fields.read().map(isoTime);
    visit({ ...PRESENT, from: start, to: end });
  }

  function show(line, range) {
    const { from: start, to: end, at, last } = route();
    if (address !== location.hash) [address, edited, to.min] = [location.hash, false, ""];
    showChosen(lengths, start || end || at ? null : LENGTHS.has(last) ? last : "");
    for (const input of lengths.querySelectorAll("input")) {
      input.parentNode.hidden = !input.checked && LENGTHS.get(input.value) < FEWEST_STEPS * line.step;
    }
    form.hidden = !line.timed;
    if (line.timed && !edited) fields.write(range);
  }

  return { element, show };
}
