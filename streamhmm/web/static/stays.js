// The time spent in each state, and the episodes that make it up.

import { h, patch } from "./dom.js";
import { counted, duration, figure, moment, percent } from "./format.js";
import { link, route } from "./route.js";
import { downloadButton } from "./sheets.js";
import { stateLabel, table } from "./widgets.js";

const EPISODES_LISTED = 50;

export function staysCard() {
  const totals = h("div"), list = h("div.rows");
  const element = h("section.card.stays",
    h("div.heading", h("h2", "Time in each state"), downloadButton("episodes", () => sheet)), totals, list);
  let sheet;

  function show({ stream, episodes }) {
    element.hidden = !episodes?.stays[0]?.start;
    if (element.hidden) return;
    const { states, stays } = episodes, names = Object.keys(states);
    const label = (name) => stateLabel(name, names.indexOf(name));
    const count = Object.values(states).reduce((sum, state) => sum + state.episodes, 0);
    const start = (stay) => h("a", { href: link({ ...route(), from: null, to: null, last: null, at: stay.start }) }, moment(stay.start));
    patch(totals,
      table(["State", "Time", "Share", "Episodes"], Object.entries(states).map(([name, own]) =>
        [label(name), own.episodes ? duration(own.seconds) : "–", percent(own.share), figure(own.episodes)])),
      h("h3", count > EPISODES_LISTED ? `The last ${EPISODES_LISTED} of ${counted(count, "episode")}` : counted(count, "episode"),
        ` to ${moment(stays[0].end)}, on the best path`));
    patch(list, table(["State", "Began", "Lasted"], stays.slice(0, EPISODES_LISTED).map((stay, i) =>
      [label(stay.state), start(stay), `${duration(stay.seconds)}${i === 0 || i === count - 1 ? " or more" : ""}`])));
    sheet = [stream, stays];
  }

  return { element, show };
}
