// A list of alerts.

import { h } from "./dom.js";
import { counted, duration, secondsOf, when } from "./format.js";
import { link } from "./route.js";
import { alertBadge } from "./widgets.js";

/** With `linked`, each one's time leads to that moment on its stream's page. */
export function alertList(alerts, { withStreams = false, linked = true } = {}) {
  const moment = (alert) => (linked && alert.ts ? h("a", { href: link({ stream: alert.stream, at: alert.ts }) }, when(alert)) : when(alert));
  return h("ul.entries", alerts.map((alert) => h("li",
    h("div",
      alert.ended ? h("span.badge.over", alert.kind) : alertBadge(alert.kind),
      withStreams && [h("a", { href: link({ stream: alert.stream }) }, alert.stream), " · "],
      h("span.muted", moment(alert), ` · ${ending(alert)}`)),
    alert.message)));
}

const ENDINGS = { recovered: "over", adopted: "taken as normal" };

function ending({ ts, seq, ended, outcome }) {
  if (!ended) return "still open";
  const seconds = secondsOf(ended.ts) - secondsOf(ts);
  return `${ENDINGS[outcome] ?? "closed"} after ${seconds >= 1 ? duration(seconds) : counted(ended.seq - seq, "reading")}`;
}
