// A list of alerts.

import { h } from "./dom.js";
import { counted, duration, secondsOf, when } from "./format.js";
import { link } from "./route.js";
import { alertBadge } from "./widgets.js";

export function alertList(alerts, withStreams = false) {
  return h("ul.entries", alerts.map((alert) => h("li",
    h("div",
      alert.ended ? h("span.badge.over", alert.kind) : alertBadge(alert.kind),
      withStreams && [h("a", { href: link({ stream: alert.stream }) }, alert.stream), " · "],
      h("span.muted", `${when(alert)} · ${ending(alert)}`)),
    alert.message)));
}

const ENDINGS = { recovered: "over", adopted: "taken as normal" };

function ending({ ts, seq, ended, outcome }) {
  if (!ended) return "still open";
  const seconds = secondsOf(ended.ts) - secondsOf(ts);
  return `${ENDINGS[outcome] ?? "closed"} after ${seconds >= 1 ? duration(seconds) : counted(ended.seq - seq, "reading")}`;
}
