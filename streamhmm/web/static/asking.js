// Asking before an order, and saying what came of it.

import { Refusal } from "./api.js";
import { h } from "./dom.js";
import { order } from "./orders.js";

const NOTICE_MS = 6000;
const DURATIONS = [["30m", "30 minutes"], ["2h", "2 hours"], ["8h", "8 hours"], ["1d", "1 day"], ["7d", "7 days"]];

const failure = (error) =>
  (error instanceof Refusal ? `Not done: ${error.message}.` : "The worker did not answer, so it may not have been done.");

function notify(text) {
  const notice = h("p.notice", { role: "alert" }, text);
  document.querySelector(".notice")?.remove();
  document.body.append(notice);
  setTimeout(() => notice.remove(), NOTICE_MS);
}

/** An order that needs no questions. */
export const carryOut = (path, body) => order(path, body).then(notify, (error) => notify(failure(error)));

/** `bodyOf` makes the order from the form's values. A refusal leaves the form open. */
function ask({ title, fields, verb, path, bodyOf }) {
  const wrong = h("p.wrong", { role: "alert" }), submit = h("button.primary", verb);
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      notify(await order(path, bodyOf(Object.fromEntries(new FormData(event.target)))));
      dialog.close();
    } catch (error) {
      wrong.textContent = failure(error);
      submit.disabled = false;
    }
  }
  const dialog = h("dialog.card.asking", { "aria-label": title, onclose: () => dialog.remove() },
    h("form", { onsubmit }, h("h2", title), fields, wrong,
      h("div.controls", submit, h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"))));
  document.body.append(dialog);
  dialog.showModal();
}

export function askToMark({ id, stream, kind }, mayBeNormal) {
  const verdict = (value, label, effect) =>
    h("label", h("input", { type: "radio", name: "as", value, required: true }), ` ${label}`, h("small", effect));
  ask({
    title: `Mark ${kind} on ${stream}`, verb: "Mark", path: "alerts/mark", bodyOf: (values) => ({ id, ...values }),
    fields: [
      mayBeNormal && verdict("normal", "Normal", "Resolves it, and the like of it stops alerting."),
      verdict("fault", "A fault", "Keeps its readings out of models and forecasts."),
    ],
  });
}

/** Begins with an alert's stream, if one is given. */
export function askToMute({ stream = "", kind } = {}) {
  ask({
    title: "Mute notifications", verb: "Mute", path: "mute",
    bodyOf: ({ only, ...values }) => ({ ...values, kinds: only ? [kind] : [] }),
    fields: [
      h("label", "Streams", h("input", { name: "filter", value: stream, required: true, autocapitalize: "off" }),
        h("small", "A name, or a filter such as plant/#. Their alerts are still listed.")),
      h("label", "For", h("select", { name: "for" },
        DURATIONS.map(([value, text]) => h("option", { value, selected: value === "2h" }, text)))),
      kind && h("label", h("input", { type: "checkbox", name: "only" }), ` Only ${kind}`),
    ],
  });
}
