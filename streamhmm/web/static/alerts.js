// A list of alerts, with what can be done about each.

import { askToMark, askToMute, carryOut } from "./asking.js";
import { h } from "./dom.js";
import { age, counted, duration, secondsOf, when } from "./format.js";
import { canWrite } from "./orders.js";
import { link } from "./route.js";
import { alertBadge } from "./widgets.js";

const ENDINGS = { recovered: "over", adopted: "taken as normal" };
const BUILT_IN = new Set(["outlier", "unusual", "flatline", "silence", "stuck", "off_schedule"]); // the rest are rules

export const alertLink = ({ stream, ts }) => link({ stream, at: ts });

/** With `linked`, each one leads to its moment on its stream's page. With `now`, it says when it arrived. */
export function alertList(alerts, { withStreams = false, linked = true, now } = {}) {
  const leading = (alert, text) => (linked ? h("a", { href: alertLink(alert) }, text) : text);
  return h("ul.entries", alerts.map((alert) => h("li.actionable", { "data-key": alert.id },
    h("div",
      h("div",
        alert.ended ? h("span.badge.over", alert.kind) : alertBadge(alert.kind),
        withStreams && [h("b", leading(alert, alert.stream)), " · "],
        h("span.muted", alert.ts && !withStreams ? leading(alert, when(alert)) : when(alert),
          facts(alert, now).map((fact) => ` · ${fact}`).join(""))),
      alert.message),
    canWrite() && actions(alert))));
}

function facts(alert, now) {
  return [
    now && alert.raised && `arrived ${age(alert.raised, now)}`,
    alert.severity === "critical" && "critical",
    ending(alert),
    alert.acknowledged && "acknowledged",
    alert.mark && `marked as ${alert.mark}`,
    alert.muted && "muted",
  ].filter(Boolean);
}

function ending({ ts, seq, ended, outcome }) {
  if (!ended) return "still open";
  const seconds = secondsOf(ended.ts) - secondsOf(ts);
  return `${ENDINGS[outcome] ?? "closed"} after ${seconds >= 1 ? duration(seconds) : counted(ended.seq - seq, "reading")}`;
}

function actions(alert) {
  const button = (text, onclick) => h("button", { "data-key": text, onclick }, text);
  return h("div.actions",
    !alert.ended && !alert.acknowledged && button("Acknowledge", () => carryOut("alerts/ack", { id: alert.id })),
    button("Mark…", () => askToMark(alert, BUILT_IN.has(alert.kind))),
    !alert.muted && button("Mute…", () => askToMute(alert)));
}
