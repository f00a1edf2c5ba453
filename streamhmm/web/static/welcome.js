// What a worker says until it has a model: what it is listening to, and how to give it something.

import { h } from "./dom.js";

const SHOWN_FEEDS = 20;

/** `streams` are some of those that it has. */
export function welcome({ broker, feeds, welcome: { command, blanks }, streams: count }, streams) {
  const share = ({ learning }) => learning.readings / learning.needed;
  const [nearest] = streams.filter((stream) => stream.learning).sort((a, b) => share(b) - share(a));
  return [
    h("h2", count ? "Learning a first model" : "Waiting for a first observation"),
    h("div", nearest && progress(nearest)),
    h("p", "The worker is listening to ", h("code", broker), " on:"),
    h("ul", feeds.slice(0, SHOWN_FEEDS).map(({ topic }) => h("li", h("code", topic))),
      feeds.length > SHOWN_FEEDS && h("li", `and ${feeds.length - SHOWN_FEEDS} more`)),
    command && [
      h("p", "This sends it a reading. Run it where the worker runs, with any ", h("code", "STREAMHMM_"), " variables that it has",
        blanks.length > 0 && `, and fill in ${blanks.join(" and ")}`, ":"),
      h("pre", command),
    ],
  ];
}

function progress({ stream, learning: { readings, needed } }) {
  return [
    h("p", h("b", stream), readings < needed
      ? ` has ${readings} of the ${needed} readings that a model needs. Then come states, forecasts and alerts.`
      : " has enough readings, and its model is being fitted."),
    h("progress", { value: readings, max: needed, "aria-label": "Readings towards a first model" }),
  ];
}
