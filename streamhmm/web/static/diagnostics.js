// How well the model fits, in a report.

import { h } from "./dom.js";
import { counted, figure, percent } from "./format.js";
import { table } from "./widgets.js";

export function diagnosticsCard({ scored, impossible, log_likelihood, coverage, p_values, autocorrelation }) {
  const panel = (title, content, advice) => h("div", h("h3", title), content, h("p.muted", advice));
  const ruledOut = impossible ? ` The model ruled out ${impossible} of them.` : "";
  return h("section.card",
    h("h2", "Fit diagnostics"),
    h("p.muted", `${counted(scored, "reading")}, each predicted from earlier ones alone, with a mean log-likelihood of ${figure(log_likelihood)}.${ruledOut}`),
    h("div.panels",
      panel("Coverage",
        table(["Range", "Readings inside"], coverage.map(({ interval, covered }) => [percent(interval), `${(100 * covered).toFixed(1)}%`])),
        "The two should agree. Counts and symbols run high, as their ranges hold whole values."),
      panel("P-values", bars(p_values, 0, Math.max(0.2, ...p_values), 0.1, ["0", "1"], percent),
        "Level with the line is right. A tall first bar means that the model is surprised too often."),
      autocorrelation && panel("Autocorrelation of errors", correlogram(autocorrelation),
        "Under the last model. Long bars are a pattern that its forecasts miss.")));
}

function correlogram(values) {
  const reach = Math.ceil(10 * Math.max(0.3, ...values.map(Math.abs))) / 10;
  return bars(values, -reach, reach, 0, ["lag 1", `scale ±${reach}`, `lag ${values.length}`], (r) => r.toFixed(2));
}

function bars(values, low, high, guide, captions, inWords) {
  const y = (value) => (100 * (high - value)) / (high - low), width = 100 / values.length;
  return h("div.bars",
    h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": values.map(inWords).join(", ") },
      values.map((value, i) => h("rect", {
        x: (i + 0.1) * width, width: 0.8 * width, y: Math.min(y(value), y(0)), height: Math.abs(y(value) - y(0)),
      })),
      h("path", { d: `M0 ${y(guide)}H100` })),
    h("div", captions.map((caption) => h("small", caption))));
}
