// Every alert, the last to arrive first, and the mutes.

import { alertList } from "./alerts.js";
import { get } from "./api.js";
import { askToMute, carryOut } from "./asking.js";
import { h, patch } from "./dom.js";
import { download } from "./download.js";
import { filterChoices, listCard, listQuery, menu } from "./listing.js";
import { canWrite } from "./orders.js";
import { route } from "./route.js";

const STATUSES = [["", "Open and over"], ["firing", "Open"], ["unseen", "Open, not acknowledged"], ["resolved", "Over"]];
const COLUMNS = ["raised", "ts", "stream", "kind", "severity", "status", "outcome", "acknowledged", "mark", "muted", "message", "id"];

export function alertsPage() {
  let shown = [];
  const statuses = menu("status", "Status"), kinds = menu("kind", "Kind");
  const save = () => download("alerts", [[...COLUMNS, "ended"], ...shown.map((one) => [...COLUMNS.map((key) => one[key]), one.ended?.ts])]);
  const card = listCard({ title: "By arrival", search: "Search by stream", menus: [statuses, kinds], save });
  const locked = h("p.lede"), muted = h("section.card");
  const element = h("div.stack.all-alerts", h("div", h("h1", "Alerts"), locked), muted, card.element);

  function query() {
    const { search, kind, status } = route();
    return listQuery({ search, kind, ...(status === "unseen" ? { status: "firing", acknowledged: "false" } : { status }) });
  }

  const load = () => Promise.all([get("alerts", query()), get("mutes"), filterChoices()]);

  function show([found, { mutes }, choices], now, worker) {
    shown = found.alerts;
    statuses.show(STATUSES);
    kinds.show([["", "Any kind"], ...choices.kinds.map((kind) => [kind, kind])]);
    patch(locked, worker.read_only && `Alerts cannot be acknowledged, marked or muted from here: ${worker.read_only}.`);
    patch(muted, (mutes.length > 0 || canWrite()) && muteList(mutes));
    card.show(found, shown.length, shown.length ? alertList(shown, { withStreams: true, now }) : h("p.muted", "No alert matches."));
  }

  return { element, query, load, show, close: card.close };
}

function muteList(mutes) {
  const entry = ({ filter, mute, in_force: inForce }) => h("li.actionable", { "data-key": mute },
    h("div", mute, !inForce && h("span.muted", " · not in force now")),
    canWrite() && h("button", { onclick: () => carryOut("unmute", { filter }), "aria-label": `Unmute ${filter}` }, "Unmute"));
  return [
    h("div.heading", h("h2", mutes.length ? "Muted" : "Nothing is muted"),
      canWrite() && h("button", { onclick: () => askToMute() }, "Mute streams…")),
    mutes.length > 0 && h("ul.entries", mutes.map(entry)),
  ];
}
