// Every stream at a glance, alerting ones first unless another order is chosen.

import { alertList } from "./alerts.js";
import { get } from "./api.js";
import { h, patch } from "./dom.js";
import { download } from "./download.js";
import { counted, figure, secondsOf } from "./format.js";
import { filterChoices, listCard, listQuery, menu } from "./listing.js";
import { rejectionNote } from "./rejections.js";
import { link, route } from "./route.js";
import { streamRows, streamTable } from "./stream-table.js";
import { welcome } from "./welcome.js";
import { tile } from "./widgets.js";

const RATE_SECONDS = 10;
const SORTS = [
  ["", "Alerting first"], ["name", "Name, A to Z"], ["-name", "Name, Z to A"], ["state", "State, A to Z"], ["-state", "State, Z to A"],
  ["risk", "Highest risk first"], ["-risk", "Lowest risk first"], ["heard", "Last heard first"], ["-heard", "Longest quiet first"],
];
const ALERTS = [["", "Alerting or not"], ["any", "Alerting"], ["none", "Not alerting"]];
const RISKS = [["", "Any risk"], ["0", "Has a limit"], ...[10, 30, 50, 90].map((n) => [`${n / 100}`, `Risk of ${n}% or more`])];
const SPANS = [[60, "a minute"], [3600, "an hour"], [86400, "a day"]];
const HEARD = [
  ["", "Heard any time"],
  ...SPANS.map(([seconds, span]) => [`${seconds}`, `Heard within ${span}`]),
  ...SPANS.map(([seconds, span]) => [`-${seconds}`, `Quiet for over ${span}`]),
];

export function overview() {
  let shown = [];
  const menus = {
    alert: menu("alert", "Alert"), state: menu("state", "State"), risk: menu("risk", "Risk of passing a limit"),
    heard: menu("heard", "Last heard"), sort: menu("sort", "Order"),
  };
  const save = () => download("streams", streamRows(shown));
  const card = listCard({ title: "Streams", search: "Search streams", menus: Object.values(menus), save });
  const notes = h("div.stack"), tiles = h("dl.tiles"), help = h("section.card"), alerts = h("section.card");
  card.element.hidden = true;
  const element = h("div.stack",
    h("div", h("h1", "What state is each feed in, and what comes next?"),
      h("p.lede", "A hidden Markov model follows every stream. With each reading it updates the state, forecasts the next one, and raises an alert if the reading does not fit.")),
    notes, tiles, help, card.element, alerts);
  const counts = [];

  function rate({ now, observations }) {
    const second = secondsOf(now);
    counts.push([second, observations]);
    while (counts.length > 2 && counts[0][0] < second - RATE_SECONDS) counts.shift();
    const [then, earlier] = counts[0];
    return second > then ? `${figure(+(Math.max(observations - earlier, 0) / (second - then)).toPrecision(2))} a second` : "so far";
  }

  function query() {
    const { search, alert, state, risk, sort, heard } = route();
    const span = heard?.startsWith("-") ? { quiet_for: heard.slice(1) } : { heard_within: heard };
    return listQuery({ search, alert, state, risk, sort, ...span, recent: 80 });
  }

  const load = () => Promise.all([get("worker"), get("streams", query()), get("alerts", { limit: 5 }), filterChoices()]);

  function show([worker, found, recent, { states, kinds }]) {
    shown = found.streams;
    menus.alert.show([...ALERTS, ...kinds.map((kind) => [kind, `Alert: ${kind}`])]);
    menus.state.show([["", "Any state"], ...states.map((state) => [state, `State: ${state}`])]);
    menus.risk.show(RISKS);
    menus.heard.show(HEARD);
    menus.sort.show(SORTS);
    patch(notes, worker.rejections.length > 0 && rejectionNote(worker), worker.dormant > 0 && dormantNote(worker));
    patch(tiles,
      tile("Streams", figure(worker.streams), `from ${counted(worker.feeds.length, "feed")}`),
      tile("Open alerts", figure(worker.open_alerts), alertsInWords(worker), worker.open_alerts),
      tile("Observations", figure(worker.observations), rate(worker)));
    card.element.hidden = tiles.hidden = !worker.streams;
    patch(help, worker.welcome && welcome(worker, shown));
    card.show(found, shown.length, [
      found.unrated > 0 && h("p.muted", { "data-key": "unrated" }, `Still working out the risk of ${counted(found.unrated, "stream")}, which may be missing or out of order.`),
      shown.length ? streamTable(shown, worker.now) : h("p.muted", "No stream matches. ", h("a", { href: "#" }, "Show all")),
    ]);
    patch(alerts, recent.total > 0 && [
      h("div.heading", h("h2", "Latest alerts"), h("a", { href: link({ list: "alerts" }) }, `All ${figure(recent.total)} →`)),
      alertList(recent.alerts, { withStreams: true, now: worker.now }),
    ]);
  }

  return { element, query, load, show, close: card.close };
}

function alertsInWords({ open_alerts: open, unready, welcome: modelless }) {
  if (open) return h("a", { href: link({ list: "alerts", status: "firing" }) }, "See them");
  if (unready) return "but no readings are coming in";
  return modelless ? "but there is no model yet" : "all is as expected";
}

const dormantNote = ({ dormant }) =>
  h("p.note", `Not listed: ${counted(dormant, "stream")} that no feed reads any more. Their history is kept, and they return with their feed.`);
