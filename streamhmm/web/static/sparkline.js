// A stream's last few readings, as a small line.

import { h } from "./dom.js";

export function sparkline(readings) {
  const symbols = [...new Set(readings.filter((x) => typeof x === "string"))].sort();
  const values = readings.map((x) => (typeof x === "string" ? symbols.indexOf(x) : x));
  const known = values.filter((x) => x != null);
  const low = Math.min(...known), span = Math.max(...known) - low;
  const steps = values.map((value, i) => {
    if (value == null) return "";
    const x = (100 * i) / Math.max(values.length - 1, 1);
    const y = span ? 28 - (26 * (value - low)) / span : 15;
    return values[i - 1] == null ? `M${x} ${y}h0` : symbols.length ? `H${x}V${y}` : `L${x} ${y}`;
  });
  return h("svg.sparkline", { viewBox: "0 0 100 30", preserveAspectRatio: "none", "aria-hidden": "true" },
    h("path", { d: steps.join("") }));
}
