// A model in plain words, and how it came to be.

import { h } from "./dom.js";
import { counted, duration, figure, isVector, moment, percent } from "./format.js";
import { stateLabel, table } from "./widgets.js";

const MOST_IN_A_MATRIX = 16;
const OUTCOMES = { given: "Given", accepted: "New model", rejected: "Kept the old model", failed: "Failed", rolled_back: "Rolled back" };
const roughly = (x) => figure(x == null ? x : +x.toPrecision(3));

/** `step` is the seconds between readings, if they have times. */
export function modelCard(model, step) {
  if (!model) {
    return [h("h2", "The model"), h("p.muted", "There is none yet. One is learned from the first 30 or so readings.")];
  }
  const { states, transition } = model;
  const labels = states.map((state, k) => stateLabel(state.name, k));
  const row = (chances, k) => h("tr", h("th", { scope: "row" }, labels[k].cloneNode(true)),
    chances.map((p) => h("td", { style: `--strength: ${Math.round(45 * Math.sqrt(p))}%` }, chance(p))));
  return [
    h("h2", "The model"),
    h("p.muted", origin(model)),
    table(["State", "Reads", "Usually lasts", "Share of time"],
      states.map((state, k) => [labels[k], reads(state), lasts(state.duration, step), percent(state.share)])),
    states.length > 1 && states.length <= MOST_IN_A_MATRIX && [
      h("h3", "Chance of moving between states at each step"),
      h("div.scrolls", h("table.matrix",
        h("thead", h("tr", h("td"), states.map(({ name }) => h("th", { scope: "col" }, `to ${name}`)))),
        h("tbody", transition.map(row)))),
    ],
  ];
}

export function refitList(refits, running) {
  if (!refits.length) return h("p.muted", "None so far.");
  const current = refits.find((refit) => refit.version === running);
  return h("ul.entries", refits.map((refit) => h("li",
    h("div", h("strong", OUTCOMES[refit.outcome] ?? refit.outcome), " ", refit.version && [h("code", refit.version), " "],
      h("span.muted", [refit.at && moment(refit.at), refit === current && "running"].filter(Boolean).join(" · "))),
    h("span.muted", refit.note))));
}

function origin({ states, family, given, pinned, shared, forecasts_from, seasons, warnings }) {
  const source = given
    ? `It was given, and ${pinned ? "runs exactly as written" : "is refitted as readings arrive"}.`
    : `It was learned from ${shared ? "all the streams of this feed" : "this stream's own readings"}.`;
  const dynamics = `Forecasts come from a second model, which follows recent readings${seasons.length ? " and their cycle" : ""}.`;
  const kind = `${counted(states.length, "hidden state")}, ${family === "bands" ? "against what is usual lately" : `with ${family.replaceAll("_", " ")} readings`}.`;
  return `${kind} ${source} ${forecasts_from === "dynamics" ? dynamics : ""} ${warnings.join(" ")}`;
}

function reads({ level, spread, offset, probabilities }) {
  if (offset != null) return Math.abs(offset) < 0.5 ? "about as usual for the time" : `${offset > 0 ? "above" : "below"} what is usual for the time`;
  if (probabilities) return `${level}, ${percent(probabilities[level])} of the time`;
  const one = (mean, sd) => (mean == null ? `moves ${roughly(sd)} times as much as usual` : `${figure(mean, sd)}\u00a0±\u00a0${roughly(sd)}`);
  if (!isVector(spread)) return one(level, spread);
  return Object.keys(spread).map((name) => h("div", `${name} ${one(level?.[name], spread[name])}`));
}

function lasts(steps, step) {
  if (steps == null) return "for ever";
  return step * steps >= 1 ? duration(step * steps) : counted(Math.round(steps), "reading");
}

function chance(p) {
  if (p > 0 && p < 0.001) return "<0.1%";
  return p > 0.999 && p < 1 ? ">99.9%" : `${+(100 * p).toFixed(1)}%`;
}
