// What a stream's page shows, as files for a spreadsheet.

import { wallTime } from "./clock.js";
import { h } from "./dom.js";
import { download } from "./download.js";
import { display, secondsOf } from "./format.js";

const TIME_COLUMNS = ["time", "start", "end"];

/** `sheet()` gives the stream's name and a record for each row. */
export function downloadButton(what, sheet) {
  function onclick() {
    const [stream, records] = sheet(), columns = Object.keys(records[0] ?? { time: null });
    const cell = (value, column) =>
      (display.dates && value && TIME_COLUMNS.includes(column) ? wallTime(secondsOf(value), display.timeZone).slice(0, 10) : value ?? "");
    download(`${stream.replace(/[^\p{L}\p{N}]+/gu, "-")}-${what}.csv`,
      [columns, ...records.map((record) => columns.map((column) => cell(record[column], column)))]);
  }
  return h("button", { onclick, "aria-label": `Download the ${what} as CSV` }, "CSV");
}

export function readingRows({ x, seq, ts, values, bands, lanes, names, beliefs, likeliest, published }, [from, to], feature) {
  const [low, high] = (!lanes.length && bands[0]) || [];
  return [...seq.keys()].filter((i) => x[i] >= from && x[i] <= to).map((i) => ({
    time: ts[i], seq: seq[i], [feature ? `value ${feature}` : "value"]: values[i],
    ...(low && { "expected from": low[i], "expected to": high[i] }),
    state: names[likeliest[i]],
    ...Object.fromEntries(names.map((name, k) => [`p ${name}`, beliefs[k][i]])),
    source: published[i] ? "published" : "replayed",
  }));
}
