// Saying whether what is on screen can be trusted, and what is wrong with the worker.

import { h, patch } from "./dom.js";

const [banner, problem, trouble] = [0, 1, 2].map(() => h("p.banner", { role: "alert", hidden: true }));
const share = h("p.share.muted", { hidden: true });

export const status = h("span.status", { role: "status" }, "Connecting");
export const banners = [h("div.banners", banner, problem, trouble), share];

function say(element, text) {
  patch(element, text);
  element.hidden = !text;
}

export function showStatus(label, explanation = "") {
  patch(status, label);
  status.dataset.state = label;
  say(banner, explanation);
}

/** The worker's refusal of the view's query, if any. */
export const showRefusal = (error) => say(problem, error ? `The worker says: ${error.message}.` : "");

export function showTrouble({ destinations, notes, reload_refused: refused, partitions }) {
  const failing = destinations.filter((one) => one.trouble);
  say(trouble, [
    ...failing.map((one) => `Notifications are not reaching ${one.name}: ${one.trouble}`),
    ...notes,
    refused && `The edited configuration is not in use: ${refused}`,
  ].filter(Boolean).join(" · "));
  say(share, partitions && `This worker shows the streams of ${partitions.held.length} of the cluster's ${partitions.of} partitions.`);
}
