// One stream's page, for the dashboard and for a report.

import { aheadCard } from "./ahead.js";
import { alertList } from "./alerts.js";
import { charts } from "./charts.js";
import { instantOf } from "./clock.js";
import { h, patch } from "./dom.js";
import { counted, display, figure, isMidnight, isVector, moment, secondsOf } from "./format.js";
import { limitInWords, tilesNow, tilesThen } from "./headlines.js";
import { modelCard, refitList } from "./model.js";
import { periodAsked, periodControls, periodQuery, PRESENT, visitPeriod } from "./period.js";
import { amend, link, route, visit } from "./route.js";
import { downloadButton, readingRows } from "./sheets.js";
import { staysCard } from "./stays.js";
import { timeline } from "./timeline.js";
import { upkeep } from "./upkeep.js";
import { alertBadge, choice, showChosen, stateLabel } from "./widgets.js";

const CHART_HINT = "Drag or pinch to zoom; Shift-drag or swipe to pan. Keys: ← → read, + − zoom, Page Up and Down pan, Esc undoes.";
const FIRST_SHOWN = 1000; // of a report's readings
const VIEWS = {
  filtered: ["Filtered", "How likely each state was, from the readings up to that moment."],
  smoothed: ["Smoothed", "How likely each state was, with hindsight."],
  path: ["Best path", "The single most likely sequence of states."],
};

export function streamPage({ back = true } = {}) {
  const view = () => (Object.hasOwn(VIEWS, route().view) ? route().view : "filtered");
  const usualZone = display.timeZone;
  let page, line, feature, shownAt;
  let byNumber = null; // the zoom of readings without times, which the address cannot hold
  const chart = charts({ range, choose }), controls = periodControls(chart), tools = upkeep();
  const ahead = aheadCard(), stays = staysCard();
  const title = h("h1"), firing = h("div.stack"), tiles = h("dl.tiles"), features = h("div");
  const then = h("p.then", { hidden: true });
  const readingsKey = h("p.key"), statesKey = h("p.key"), caption = h("p.key");
  const model = h("section.card"), alerts = h("section.card"), refits = h("section.card");

  const viewChoice = choice("States shown", Object.entries(VIEWS).map(([key, [label]]) => [key, label]),
    (chosen) => amend({ view: chosen }));
  const statesPart = h("div", h("div.heading", h("h2", "Hidden state"), viewChoice), statesKey, chart.states);
  const body = h("div.stack", { hidden: true }, then, firing, tiles,
    h("section.card.charts",
      h("div.heading", h("h2", "Readings and forecast"), features,
        downloadButton("readings", () => [page.stream, readingRows(line, range(), feature)])),
      controls.element, readingsKey, chart.readings, statesPart, caption, chart.readout),
    h("div.columns", ahead.element, stays.element),
    h("div.columns", model, h("div.stack", alerts, refits, tools.element)));
  const element = h("div.stack", h("div", back && h("a.back", { href: "#" }, "← All streams"), title), body);

  function range() {
    const { x, size, step, timed, marked } = line, newest = secondsOf(page.latest.ts);
    if (!timed && byNumber) return byNumber;
    const [from, to] = timed ? periodAsked(page.history.timezone, newest) : [NaN, NaN];
    const isWhole = route().last || route().to || line.thinned, around = !isWhole && marked != null;
    const first = isWhole ? 0 : Math.max((around ? marked + FIRST_SHOWN / 2 : size) - FIRST_SHOWN, 0);
    const last = around && marked + FIRST_SHOWN / 2 < size ? marked + FIRST_SHOWN / 2 : x.length - 1;
    const start = Number.isFinite(from) ? from : (x[first] ?? (to || newest || 0)) - step / 2;
    return [start, Math.max(Number.isFinite(to) ? to : (x[last] ?? start) + step / 2, start + step)];
  }

  function choose(chosen) {
    byNumber = line.timed ? null : chosen;
    if (!chosen) visit({ from: null, to: null });
    else if (line.timed) visitPeriod(chosen);
    chart.draw();
  }

  /** A stream of dates is shown in its own zone, so that they are the same dates everywhere. */
  function chooseZone({ history, latest }) {
    const times = [latest.ts, ...history.ts.slice(0, 3)], isDaily = latest.ts && history.step_seconds >= 23 * 3600;
    const zone = isDaily && [history.timezone, "UTC"].find((own) => times.every((ts) => isMidnight(ts, own)));
    Object.assign(display, { timeZone: zone || usualZone, dates: Boolean(zone) });
  }

  /** `now` is left out of a report, where nothing has an age. */
  function show(next, now) {
    page = next;
    chooseZone(page);
    const { latest } = page, names = isVector(latest.value) ? Object.keys(latest.value) : [];
    const ranged = Boolean(route().from || route().to), at = instantOf(route().at, page.history.timezone);
    feature = names.includes(route().feature) ? route().feature : names[0];
    line = timeline(page, { feature, view: view(), at, ranged });
    if (route().at !== shownAt) {
      byNumber = null;
      scrollTo(0, 0); // from the list of alerts
    }
    shownAt = route().at;
    if (names.length && !features.firstChild) {
      features.append(choice("Feature", names.map((n) => [n, n]), (chosen) => amend({ feature: chosen })));
    }
    showChosen(features, feature);
    showChosen(viewChoice, view());
    [body.hidden, statesPart.hidden] = [false, !page.model];
    patch(title, page.stream);
    patch(firing, latest.open_alerts.map((alert) => h("p.firing", alertBadge(alert.kind), alert.message)));
    then.hidden = line.marked == null;
    const backToNow = () => h("a", { href: link({ ...route(), ...PRESENT }) }, "Back to now");
    patch(then, !then.hidden && [momentInWords(line, at), " ", backToNow()]);
    patch(tiles, then.hidden ? tilesNow(page, line, feature, now) : tilesThen(line, feature));
    patch(caption, h("span", extentInWords(line, range()), " ", ranged && then.hidden && backToNow()), h("span.hint", CHART_HINT));
    patch(readingsKey, key(line));
    patch(statesKey, line.names.map(stateLabel), h("span", VIEWS[view()][1]));
    patch(model, modelCard(page.model, line.timed ? line.step : 0));
    patch(alerts, h("h2", "Alerts"), page.alerts.length ? alertList(page.alerts, { linked: Boolean(now), now }) : h("p.muted", "None on record."));
    patch(refits, h("h2", "Refits"), refitList(page.refits, page.model?.version));
    ahead.show(page, feature);
    stays.show(page);
    controls.show(line, range());
    tools.show(page, ranged && range(), Boolean(now));
    chart.draw(line);
  }

  function close() {
    chart.close();
    Object.assign(display, { timeZone: usualZone, dates: undefined });
  }

  return { element, show, query: periodQuery, close };
}

function momentInWords({ ts }, at) {
  if (at + 1 < secondsOf(ts[0])) return `No readings are kept from ${moment(1000 * at)}. These are the oldest.`;
  return `Showing the readings around ${moment(1000 * at)}.`;
}

function extentInWords({ x, size, readings, thinned, timed }, [from, to]) {
  const inView = thinned ? readings : x.slice(0, size).filter((own) => own >= from && own <= to).length;
  const zone = display.timeZone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
  const count = !inView ? "No readings are kept from this period"
    : `${counted(inView, "reading")}${thinned ? `, thinned to ${figure(size)} with the highs and lows kept` : ""}`;
  return `${count}. ${timed ? `${display.dates ? "Dates" : "Times"} are in ${zone}` : "They are drawn by number"}.`;
}

function key({ bands, lanes, rare, limits, published, forecast }) {
  const entry = (kind, text) => h("span.state", h(`i.${kind}`), text);
  const notes = [
    limits.map((limit) => entry("limit", limitInWords(limit))),
    rare.length > 0 && h("span", `The ${rare.length} rarest symbols share the top lane.`),
  ];
  if (!bands.length) return [entry("dot", "reading"), notes];
  const source = published.every(Boolean) ? "as published"
    : published.some(Boolean) ? "as published, or replayed where nothing was" : "replayed under the current model";
  return [
    entry("dot", "reading, coloured by state"),
    entry("band", `${lanes.length ? "how likely each symbol was" : "expected range"}, ${source}`),
    forecast.length > 0 && entry("fan", "forecast"),
    notes,
  ];
}
