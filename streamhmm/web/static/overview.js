// Every stream at a glance, alerting ones first.

import { alertList } from "./alerts.js";
import { get } from "./api.js";
import { h, patch } from "./dom.js";
import { age, counted, figure, isVector, outlook, part, secondsOf } from "./format.js";
import { amend, link, route } from "./route.js";
import { sparkline } from "./sparkline.js";
import { welcome } from "./welcome.js";
import { alertBadge, currentState, table, tile } from "./widgets.js";

const PAGE = 50;
const RATE_SECONDS = 10;
const HEADINGS = ["Stream", "Hidden state", "Recent readings", "Last value", "Next expected", "Heard"];

export function overview() {
  const search = h("input", {
    type: "search", placeholder: "Search streams  ( / )", "aria-label": "Search streams",
    value: route().search, oninput: () => amend({ search: search.value, page: null }),
  });
  const tiles = h("dl.tiles"), list = h("div"), pages = h("nav.pages", { "aria-label": "Pages" });
  const streams = h("section.card", { hidden: true }, h("div.heading", h("h2", "Streams"), search), list, pages);
  const [empty, alerts, rejections] = [0, 1, 2].map(() => h("section.card"));
  const element = h("div.stack",
    h("div", h("h1", "What state is each feed in, and what comes next?"),
      h("p.lede", "A hidden Markov model follows every stream. With each reading it updates the state, forecasts the next one, and raises an alert if the reading does not fit.")),
    tiles, empty, streams, alerts, rejections);
  const counts = [];
  const page = () => Math.max(parseInt(route().page) || 1, 1);

  function rate({ now, observations }) {
    const second = secondsOf(now);
    counts.push([second, observations]);
    while (counts.length > 2 && counts[0][0] < second - RATE_SECONDS) counts.shift();
    const [then, earlier] = counts[0];
    return second > then ? `${figure(+(Math.max(observations - earlier, 0) / (second - then)).toPrecision(2))} a second` : "so far";
  }

  function load() {
    const wanted = { search: route().search ?? "", offset: PAGE * (page() - 1), limit: PAGE, recent: 80 };
    return Promise.all([get("worker"), get("streams", wanted), get("alerts", { limit: 5 })]);
  }

  function show([worker, found, recent]) {
    if (document.activeElement !== search) search.value = route().search ?? "";
    patch(tiles,
      tile("Streams", figure(worker.streams), `from ${counted(worker.feeds.length, "feed")}`),
      tile("Open alerts", figure(worker.open_alerts), worker.open_alerts ? "listed first below" : "all is as expected", worker.open_alerts),
      tile("Observations", figure(worker.observations), rate(worker)));
    streams.hidden = tiles.hidden = !worker.streams;
    patch(empty, !worker.streams && welcome(worker));
    patch(list, found.streams.length ? streamTable(found.streams, worker.now) : h("p.muted", "No stream matches."));
    patch(pages, (found.total > PAGE || page() > 1) && pager(found, page()));
    patch(alerts, recent.total > 0 && [h("h2", "Latest alerts"), alertList(recent.alerts, { withStreams: true })]);
    patch(rejections, worker.rejections.length > 0 && rejected(worker));
  }

  function focusSearch(event) {
    if (event.key !== "/" || event.target === search) return;
    event.preventDefault();
    search.focus();
  }

  addEventListener("keydown", focusSearch);
  return { element, load, show, close: () => removeEventListener("keydown", focusSearch) };
}

function streamTable(streams, now) {
  return h("table.streams",
    h("thead", h("tr", HEADINGS.map((heading) => h("th", { scope: "col" }, heading)))),
    h("tbody", streams.map((stream) => streamRow(stream, now))));
}

function streamRow(stream, now) {
  const { open_alerts: alerts, value } = stream;
  const cell = (label, main, detail) => h("td", { "data-label": label }, h("div", main), h("small", detail));
  return h(alerts.length ? "tr.alarming" : "tr",
    h("td", h("a", { href: link({ stream: stream.stream }) }, stream.stream),
      alerts.length > 0 && h("small", alertBadge(alerts[0].kind), alerts[0].message)),
    cell("State", ...currentState(stream)),
    h("td", sparkline(stream.recent)),
    cell("Last", figure(part(value)), isVector(value) && Object.keys(value)[0]),
    cell("Next", ...outlook(stream.forecast)),
    h("td.muted", age(stream.heard, now)));
}

function pager({ total, offset, streams }, page) {
  const to = (target, text, possible) =>
    h("a", { href: possible && link({ ...route(), page: target }) }, text);
  return [
    to(Math.max(Math.min(page - 1, Math.ceil(total / PAGE)), 1), "← Previous", page > 1),
    h("span.muted", streams.length > 0 && `${figure(offset + 1)} to ${figure(offset + streams.length)} of ${figure(total)}`),
    to(page + 1, "Next →", offset + PAGE < total),
  ];
}

function rejected({ rejections, now }) {
  return [
    h("h2", "Messages that could not be used"),
    table(["When", "Topic", "Reason", "Payload"],
      rejections.map((r) => [age(r.ts, now), r.topic, r.reason, h("code", r.payload)])),
  ];
}
