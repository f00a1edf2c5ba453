// Messages that could not be used, by topic and kind of reason.

import { get } from "./api.js";
import { h } from "./dom.js";
import { download } from "./download.js";
import { age, counted } from "./format.js";
import { listCard, listQuery } from "./listing.js";
import { link } from "./route.js";

const COLUMNS = ["topic", "code", "count", "first", "ts", "reason", "payload"];

/** One line for the top of the overview. */
export function rejectionNote({ rejected, rejections: [last], now }) {
  return h("p.note",
    h("a", { href: link({ list: "rejections" }) }, `${counted(rejected, "message")} could not be used`),
    `. The last, ${age(last.ts, now)}: ${last.reason}`);
}

export function rejectionsPage() {
  let shown = [];
  const save = () => download("rejections", [COLUMNS, ...shown.map((one) => COLUMNS.map((key) => one[key]))]);
  const card = listCard({ title: "By topic and reason", save });
  const element = h("div.stack.rejections",
    h("div", h("h1", "Messages that could not be used"), h("p.lede", "Since the worker started, with the last payload of each kind.")),
    card.element);

  function show(found, now) {
    shown = found.rejections;
    card.show(found, shown.length, shown.length ? h("ul.entries", shown.map((one) => entry(one, now))) : h("p.muted", "There are none."));
  }

  return { element, query: listQuery, load: () => get("rejections", listQuery()), show, close: card.close };
}

function entry({ topic, code, count, ts, reason, payload }, now) {
  return h("li", { "data-key": `${code} ${topic}` },
    h("div", h("b", topic), h("span.muted", ` · ${counted(count, "message")} · last ${age(ts, now)}`)),
    h("div", reason),
    payload && h("code", payload));
}
