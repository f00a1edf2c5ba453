// Small pieces that several views use.

import { h } from "./dom.js";
import { percent } from "./format.js";
import { stateVariable, themeButton } from "./theme.js";

export function masthead(...extras) {
  const logo = h("svg", { viewBox: "0 0 32 32", "aria-hidden": "true" },
    h("rect", { width: 32, height: 32, rx: 7 }), h("path", { d: "M5 22h7V10h8v8h7" }));
  return h("header.masthead", h("a.brand", { href: "#" }, logo, "streamhmm"), extras, themeButton());
}

export const tile = (label, value, detail, alarming) =>
  h(alarming ? "div.tile.alarming" : "div.tile", h("dt", label), h("dd.big", value), h("dd", detail));

export const stateLabel = (name, index) =>
  h("span.state", h("i", { style: `background: var(${stateVariable(index, name)})` }), name);

const progress = ({ readings, needed }) => (readings < needed ? `${readings} of ${needed} readings` : "fitting a model");

export function currentState({ state, belief, states, learning }) {
  if (!belief) return [h("span.muted", "learning"), learning ? progress(learning) : "no model yet"];
  return [stateLabel(state, states.indexOf(state)), `${belief[state] > 0.99 ? "over 99%" : percent(belief[state])} sure`];
}

export const alertBadge = (kind) => h("span.badge", `▲ ${kind}`);

export const table = (headings, rows) =>
  h("div.scrolls", h("table",
    h("thead", h("tr", headings.map((heading) => h("th", { scope: "col" }, heading)))),
    h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell)))))));

/** Radio buttons that look like one switch. `options` are pairs of a value and a label. */
export function choice(label, options, onChoice) {
  return h("div.choice", { role: "radiogroup", "aria-label": label },
    options.map(([value, text]) => h("label",
      h("input", { type: "radio", name: label, value, onchange: () => onChoice(value) }),
      h("span", text))));
}

export function showChosen(container, value) {
  for (const input of container.querySelectorAll("input")) input.checked = input.value === `${value}`;
}
