// One stream's page, for the dashboard and for a report.

import { alertList } from "./alerts.js";
import { charts } from "./charts.js";
import { h, patch } from "./dom.js";
import { age, figure, isVector, moment, outlook, part, percent, secondsOf, when } from "./format.js";
import { modelCard, refitList } from "./model.js";
import { amend, link, route } from "./route.js";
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
  let shownAt;
  const title = h("h1"), firing = h("div.stack"), tiles = h("dl.tiles"), features = h("div");
  const then = h("p.then", { hidden: true });
  const readingsKey = h("p.key"), statesKey = h("p.key");
  const model = h("section.card"), alerts = h("section.card"), refits = h("section.card");

  const rangeChoice = choice("Readings shown", ranges.map((n) => [n, figure(n)]), (last) => {
    chart.zoomOut();
    amend({ last });
  });
  const viewChoice = choice("States shown", Object.entries(VIEWS).map(([key, [label]]) => [key, label]),
    (chosen) => amend({ view: chosen }));
  const statesPart = h("div", h("div.heading", h("h2", "Hidden state"), viewChoice), statesKey, chart.states);
  const body = h("div.stack", { hidden: true }, then, firing, tiles,
    h("section.card",
      h("div.heading", h("h2", "Readings and forecast"), features, ranges.length > 1 && rangeChoice),
      readingsKey, chart.readings, statesPart, chart.readout),
    h("div.columns", model, h("div.stack", alerts, refits)));
  const element = h("div.stack", h("div", back && h("a.back", { href: "#" }, "← All streams"), title), body);

  /** `now` is left out of a report, where nothing has an age. */
  function show(page, now) {
    const { latest } = page, names = isVector(latest.value) ? Object.keys(latest.value) : [];
    const feature = names.includes(route().feature) ? route().feature : names[0];
    const at = now && route().at, line = timeline(page, { feature, view: view(), limit: limit(), at });
    if (at !== shownAt) {
      chart.zoomOut();
      scrollTo(0, 0); // from the list of alerts
    }
    shownAt = at;
    if (names.length && !features.firstChild) {
      features.append(choice("Feature", names.map((n) => [n, n]), (chosen) => amend({ feature: chosen })));
    }
    showChosen(features, feature);
    showChosen(rangeChoice, limit());
    showChosen(viewChoice, view());
    [body.hidden, statesPart.hidden] = [false, !page.model];
    patch(title, page.stream);
    patch(firing, latest.open_alerts.map((alert) => h("p.firing", alertBadge(alert.kind), alert.message)));
    then.hidden = line.marked == null;
    patch(then, !then.hidden && [momentInWords(line, at), " ", h("a", { href: link({ ...route(), at: null }) }, "Back to now")]);
    patch(tiles, then.hidden ? tilesNow(latest, feature, now) : tilesThen(line, feature));
    patch(readingsKey, key(line));
    patch(statesKey, line.names.map(stateLabel), h("span", VIEWS[view()][1]));
    patch(model, modelCard(page.model, line.timed ? line.step : 0));
    patch(alerts, h("h2", "Alerts"), page.alerts.length ? alertList(page.alerts, { linked: Boolean(now) }) : h("p.muted", "None on record."));
    patch(refits, h("h2", "Refits"), refitList(page.refits, page.model?.version));
    chart.draw(line);
  }

  return { element, show, limit, close: chart.close };
}

function tilesNow(latest, feature, now) {
  return [
    tile("Hidden state", ...currentState(latest)),
    tile(`Last ${feature ?? "value"}`, figure(part(latest.value, feature)), now ? age(latest.heard, now) : when(latest)),
    tile("Next expected", ...outlook(latest.forecast, feature)),
    tile("Coverage", percent(latest.coverage), "fell in their 90% range"),
    tile("Skill", skillInWords(latest.skill), "than repeating the last value"),
  ];
}

function tilesThen({ marked: i, names, beliefs, likeliest, values, ts, seq, bands, lanes, published }, feature) {
  const k = likeliest[i], [low, high] = (!lanes.length && bands[0]) || [];
  const belief = k < 0 ? null : { [names[k]]: beliefs[k][i] };
  return [
    tile("Hidden state then", ...currentState({ state: names[k], belief, states: names })),
    tile(feature ?? "Value", figure(values[i]), when({ ts: ts[i], seq: seq[i] })),
    low?.[i] != null && tile("Expected", `${figure(low[i])} to ${figure(high[i])}`, published[i] ? "as published" : "replayed"),
  ];
}

function momentInWords({ ts }, at) {
  if (secondsOf(at) + 1 < secondsOf(ts[0])) return `No readings are kept from ${moment(at)}. These are the oldest.`;
  return `Showing the readings around ${moment(at)}.`;
}

function skillInWords(skill) {
  if (skill == null) return "–";
  return `${percent(Math.abs(skill))} ${skill < 0 ? "worse" : "better"}`;
}

function key({ bands, lanes, published }) {
  const entry = (kind, text) => h("span.state", h(`i.${kind}`), text);
  if (!bands.length) return entry("dot", "reading");
  const source = published.every(Boolean) ? "as published"
    : published.some(Boolean) ? "as published, or replayed where nothing was" : "replayed under the current model";
  return [
    entry("dot", "reading, coloured by state"),
    entry("band", `${lanes.length ? "how likely each symbol was" : "expected range"}, ${source}`),
    entry("fan", "forecast"),
  ];
}
