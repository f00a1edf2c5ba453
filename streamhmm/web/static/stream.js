// One stream's page, for the dashboard and for a report.

import { alertList } from "./alerts.js";
import { charts } from "./charts.js";
import { h, patch } from "./dom.js";
import { age, figure, isVector, outlook, part, percent, when } from "./format.js";
import { modelCard, refitList } from "./model.js";
import { amend, route } from "./route.js";
import { timeline } from "./timeline.js";
import { alertBadge, choice, currentState, showChosen, stateLabel, tile } from "./widgets.js";

const VIEWS = {
  filtered: ["Filtered", "How likely each state was, from the readings up to that moment."],
  smoothed: ["Smoothed", "How likely each state was, with hindsight."],
  path: ["Best path", "The single most likely sequence of states."],
};

/** `ranges` are the numbers of readings that may be shown, of which `usual` is at first. */
export function streamPage({ ranges, usual = ranges[0], back = true }) {
  const limit = () => ranges.find((range) => range === +route().last) ?? usual;
  const view = () => (Object.hasOwn(VIEWS, route().view) ? route().view : "filtered");
  const chart = charts();
  const title = h("h1"), firing = h("div.stack"), tiles = h("dl.tiles"), features = h("div");
  const readingsKey = h("p.key"), statesKey = h("p.key");
  const model = h("section.card"), alerts = h("section.card"), refits = h("section.card");

  const rangeChoice = choice("Readings shown", ranges.map((n) => [n, figure(n)]), (last) => {
    chart.zoomOut();
    amend({ last });
  });
  const viewChoice = choice("States shown", Object.entries(VIEWS).map(([key, [label]]) => [key, label]),
    (chosen) => amend({ view: chosen }));
  const statesPart = h("div", h("div.heading", h("h2", "Hidden state"), viewChoice), statesKey, chart.states);
  const body = h("div.stack", { hidden: true }, firing, tiles,
    h("section.card",
      h("div.heading", h("h2", "Readings and forecast"), features, ranges.length > 1 && rangeChoice),
      readingsKey, chart.readings, statesPart, chart.readout),
    h("div.columns", model, h("div.stack", alerts, refits)));
  const element = h("div.stack", h("div", back && h("a.back", { href: "#" }, "← All streams"), title), body);

  /** `now` is left out of a report, where nothing has an age. */
  function show(page, now) {
    const { latest } = page, names = isVector(latest.value) ? Object.keys(latest.value) : [];
    const feature = names.includes(route().feature) ? route().feature : names[0];
    const line = timeline(page, { feature, view: view(), limit: limit() });
    if (names.length && !features.firstChild) {
      features.append(choice("Feature", names.map((n) => [n, n]), (chosen) => amend({ feature: chosen })));
    }
    showChosen(features, feature);
    showChosen(rangeChoice, limit());
    showChosen(viewChoice, view());
    [body.hidden, statesPart.hidden] = [false, !page.model];
    patch(title, page.stream);
    patch(firing, latest.open_alerts.map((alert) => h("p.firing", alertBadge(alert.kind), alert.message)));
    patch(tiles,
      tile("Hidden state", ...currentState(latest)),
      tile(`Last ${feature ?? "value"}`, figure(part(latest.value, feature)), now ? age(latest.heard, now) : when(latest)),
      tile("Next expected", ...outlook(latest.forecast, feature)),
      tile("Coverage", percent(latest.coverage), "fell in their 90% range"),
      tile("Skill", skillInWords(latest.skill), "than repeating the last value"));
    patch(readingsKey, key(line));
    patch(statesKey, line.names.map(stateLabel), h("span", VIEWS[view()][1]));
    patch(model, modelCard(page.model, line.timed ? line.step : 0));
    patch(alerts, h("h2", "Alerts"), page.alerts.length ? alertList(page.alerts) : h("p.muted", "None on record."));
    patch(refits, h("h2", "Refits"), refitList(page.refits, page.model?.version));
    chart.draw(line);
  }

  return { element, show, limit, close: chart.close };
}

function skillInWords(skill) {
  if (skill == null) return "–";
  return `${percent(Math.abs(skill))} ${skill < 0 ? "worse" : "better"}`;
}

function key({ bands, lanes }) {
  const entry = (kind, text) => h("span.state", h(`i.${kind}`), text);
  if (!bands.length) return entry("dot", "reading");
  return [
    entry("dot", "reading, coloured by state"),
    entry("band", lanes.length ? "how likely the current model finds each symbol" : "50% and 90% ranges under the current model"),
    entry("fan", "forecast"),
  ];
}
