// Saving a table as CSV.

import { h } from "./dom.js";

const FORMULA = /^\s*[=+\-@]|^[\t\r]/; // a spreadsheet would run such text
const KEPT_MS = 60_000; // for the browser to read it

/** `rows` are arrays of cells, beginning with the headings. */
export function download(name, rows) {
  const lines = rows.map((cells) => `${cells.map(csvCell).join(",")}\r\n`);
  // Without the byte order mark, Excel does not take it for UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  const file = name.replace(/\.csv$/i, "").replace(/[\\/:*?"<>|]/g, "-");
  h("a", { href, download: `${file}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
}

function csvCell(cell) {
  if (cell == null || Number.isNaN(cell)) return "";
  if (typeof cell !== "string") return `${cell}`;
  const text = FORMULA.test(cell) ? `'${cell}` : cell;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
