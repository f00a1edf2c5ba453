// What a worker with no streams says: what it is listening to, and how to give it something.

import { h } from "./dom.js";

const SHOWN_FEEDS = 20;
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function welcome({ broker, feeds }) {
  return [
    h("h2", "Waiting for a first observation"),
    h("p", "The worker is listening to ", h("code", broker), " on:"),
    h("ul", feeds.slice(0, SHOWN_FEEDS).map(({ topic }) => h("li", h("code", topic))),
      feeds.length > SHOWN_FEEDS && h("li", `and ${feeds.length - SHOWN_FEEDS} more`)),
    feeds.length > 0 && [h("p", "Send one, and its stream appears here:"), h("pre", example(broker, feeds[0]))],
  ];
}

function example(broker, { topic, fields, symbols }) {
  const payload = Object.create(null), value = symbols[0] ?? 21;
  for (const field of fields) {
    const keys = field.startsWith('"') ? [field.slice(1, -1)] : field.split(".");
    const last = keys.pop();
    keys.reduce((inner, key) => (inner[key] ??= Object.create(null)), payload)[last] = value;
  }
  const url = `${broker}/${topic.replace(/[+#]/g, "test")}`;
  return `mosquitto_pub -L ${quoted(url)} -m ${quoted(fields.length ? JSON.stringify(payload) : `${value}`)}`;
}
