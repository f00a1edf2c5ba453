// Telling the worker what not to learn from.

import { isoTime } from "./clock.js";
import { h, patch } from "./dom.js";
import { moment } from "./format.js";
import { canWrite, order } from "./orders.js";
import { periodFields } from "./period.js";

export function upkeep() {
  const fields = periodFields(["Start", "End"], () => (edited = true));
  const periods = h("ul.entries", { onclick: undo }), outcome = h("p", { "aria-live": "polite", hidden: true });
  const sure = h("div", { hidden: true },
    h("p", "Forget this stream's model, marks and track record, and learn afresh? Its readings are kept."),
    h("div.controls", h("button.wrong", { onclick: reset }, "Yes, reset"), h("button", { onclick: () => ask(false) }, "Cancel")));
  const resetButton = h("button", { onclick: () => ask(true) }, "Reset…");
  const form = h("form.controls", { onsubmit: exclude }, fields.element, h("button", "Exclude"));
  const actions = h("div", h("p.muted", "An excluded period counts as missing, and the model is learned again without it. Zoom to one, or type it."), form);
  const element = h("section.card.upkeep", { hidden: true },
    h("div.heading", h("h2", "What it learns from"), resetButton), sure, actions, outcome, periods);
  let stream, excluded, edited = false;

  async function send(path, body) {
    const [text, failed] = await order(path, { stream, ...body }).then((done) => [done, false], (error) => [`That failed: ${error.message}`, true]);
    patch(outcome, text);
    outcome.hidden = false;
    outcome.className = failed ? "wrong" : "";
  }

  function exclude(event) {
    event.preventDefault();
    const [from, to] = fields.read().map(isoTime);
    edited = false;
    send("streams/exclude", { from, to });
  }

  function undo({ target }) {
    if (target.matches("button")) send("streams/exclude", { ...excluded[target.value], undo: true });
  }

  function ask(asking) {
    sure.hidden = !asking;
    (asking ? sure.querySelector("button + button") : resetButton).focus();
  }

  function reset() {
    ask(false);
    send("streams/reset");
  }

  /** The fields follow any `range` that was chosen on the chart, until they are edited. */
  function show(page, range, isLive) {
    [stream, excluded] = [page.stream, page.history.excluded];
    const may = isLive && canWrite();
    element.hidden = !may && !excluded.length;
    [resetButton.hidden, actions.hidden] = [!may, !(may && page.latest.ts)];
    if (!edited) fields.write(range);
    patch(periods, excluded.map(({ from, to }, i) => h("li.heading",
      h("span", `Excluded: ${moment(from)} to ${moment(to)}`), may && h("button", { value: i }, "Take back"))));
  }

  return { element, show };
}
