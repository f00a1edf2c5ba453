// The readings above the states, with one time axis, one cursor and one zoom.

import { h, patch } from "./dom.js";
import { display, figure, percent, when } from "./format.js";
import { paintAlerts, paintBands, paintBeliefs, painted, paintMarked, paintNow, paintReadings } from "./painting.js";
import { colour } from "./theme.js";

const HINT = "Point at a reading, or use the arrow keys. Drag to zoom in; double-click or Esc to zoom out.";
const CHARACTER_WIDTH = 7;
const FONT = "12px system-ui, sans-serif";

export function charts() {
  const frame = (label) => h("div.chart", { tabindex: 0, role: "img", "aria-label": label, onkeydown, ondblclick: () => zoomTo(null) });
  const readings = frame("Readings and their forecasts"), states = frame("Probability of each state");
  const readout = h("p.readout", HINT);
  const resizing = new ResizeObserver(() => plots.forEach((plot, i) => plot.setSize(sizeOf(i))));
  let plots = [], line, zoom = null, layout, axisWidth;

  const sizeOf = (i) => ({ width: readings.clientWidth, height: i ? 150 : innerWidth < 700 ? 230 : 300 });
  const axis = (more) => ({
    font: FONT, stroke: () => colour("--muted"), ticks: { show: false },
    grid: { stroke: () => colour("--grid"), width: 1 }, ...more,
  });

  function plot(i, yAxis, range, series, hooks) {
    const options = {
      ...sizeOf(i), legend: { show: false }, padding: [8, 26, 0, 0],
      ...(display.timeZone && { tzDate: (x) => uPlot.tzDate(new Date(1000 * x), display.timeZone) }),
      cursor: { y: false, points: { show: false }, sync: { key: "stream" }, drag: { setScale: false } },
      scales: { x: { time: line.timed, range: () => zoom ?? [line.x[0] - line.step / 2, line.x.at(-1) + line.step / 2] }, y: { range } },
      axes: [axis({ size: 30, space: 80, ...(line.timed && { values: timeLabels }) }), axis({ gap: 3, size: () => axisWidth, ...yAxis })],
      series: [{}, ...series.map((own) => ({ points: { show: false }, ...own }))],
      hooks: { ...hooks, setCursor: [describe], setSelect: [select] },
    };
    return new uPlot(options, dataOf(i), i ? states : readings);
  }

  const dataOf = (i) => (i ? [line.x, line.x.map(() => null)] : [line.x, line.y, line.median]);

  function build() {
    plots.forEach((old) => old.destroy());
    const current = () => line;
    const lanes = { splits: () => line.lanes.map((_, i) => i), values: () => line.lanes.map(shortened) };
    plots = [
      plot(0, line.lanes.length ? lanes : { values: (_, ticks) => tickLabels(ticks) }, () => extent(line, zoom),
        [{ stroke: () => colour("--trace"), width: line.lanes.length ? 0 : 1 }, { stroke: () => colour("--forecast"), width: 2 }],
        { drawAxes: [painted(current, paintBands)], draw: [painted(current, paintAlerts, paintMarked, paintReadings, paintNow)] }),
      plot(1, { splits: () => [0, 0.5, 1], values: (_, ticks) => ticks.map(percent) }, () => [0, 1], [{}],
        { draw: [painted(current, paintBeliefs, paintMarked, paintNow)] }),
    ];
    resizing.observe(readings);
  }

  function draw(next = line) {
    line = next;
    if (!line?.size) return;
    axisWidth = 14 + CHARACTER_WIDTH * longestLabel(line, zoom);
    const wanted = `${line.timed} ${line.lanes.length} ${axisWidth}`;
    if (wanted === layout) plots.forEach((own, i) => own.setData(dataOf(i)));
    else build();
    layout = wanted;
  }

  function zoomTo(range) {
    zoom = range;
    draw();
  }

  function select(own) {
    const { left, width } = own.select;
    if (width < 5) return;
    const range = [left, left + width].map((position) => own.posToVal(position, "x"));
    plots.forEach((each) => each.setSelect({ width: 0, height: 0 }, false));
    zoomTo(range);
  }

  function describe({ cursor: { idx } }) {
    patch(readout, idx == null || idx >= line.x.length ? HINT : description(line, idx));
  }

  function onkeydown(event) {
    if (event.key === "Escape") zoomTo(null);
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key] * (event.shiftKey ? 10 : 1);
    if (!move || !plots.length) return;
    event.preventDefault();
    const from = plots[0].cursor.idx ?? line.size;
    const to = Math.max(0, Math.min(from + move, line.x.length - 1));
    plots.forEach((own) => own.setCursor({ left: own.valToPos(line.x[to], "x"), top: 10 }));
  }

  const repaint = () => draw();
  addEventListener("themechange", repaint);

  function close() {
    removeEventListener("themechange", repaint);
    resizing.disconnect();
    plots.forEach((own) => own.destroy());
  }

  return { readings, states, readout, draw, zoomOut: () => zoomTo(null), close };
}

const shortened = (text) => (text.length > 12 ? `${text.slice(0, 11)}…` : text);

function tickLabels(ticks) {
  const large = ticks.some((tick) => Math.abs(tick) >= 1e4);
  const style = { notation: large ? "compact" : "standard", maximumSignificantDigits: 9 };
  return ticks.map((tick) => tick.toLocaleString("en", style));
}

/** Both charts leave this much room, so that their time axes line up. */
function longestLabel(line, zoom) {
  const [low, high] = extent(line, zoom), unit = 10 ** Math.floor(Math.log10((high - low) / 5));
  const ticks = [low, low + unit, high].map((y) => Math.round(y / unit) * unit);
  const labels = line.lanes.length ? line.lanes.map(shortened) : tickLabels(ticks);
  return Math.max("100% ".length, ...labels.map((text) => text.length));
}

function timeLabels(_plot, ticks, _axis, _space, gap) {
  const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" }, day = { month: "short", day: "numeric" };
  const styles = [
    [1, { minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 }],
    [60, { ...clock, second: "2-digit" }], [3 * 3600, clock], [86400, { weekday: "short", ...clock }],
    [28 * 86400, day], [Infinity, { month: "short", year: "numeric" }],
  ];
  const [, style] = styles.find(([below]) => gap < below);
  return ticks.map((tick) => new Date(1000 * tick).toLocaleString([], { ...style, ...display }));
}

function extent({ x, y, bands, lanes }, zoom) {
  if (lanes.length) return [-0.6, lanes.length - 0.3];
  let low = Infinity, high = -Infinity;
  for (const column of [y, ...bands.flat()]) {
    column.forEach((value, i) => {
      if (value == null || (zoom && (x[i] < zoom[0] || x[i] > zoom[1]))) return;
      [low, high] = [Math.min(low, value), Math.max(high, value)];
    });
  }
  const span = high - low || Math.abs(high) || 1;
  return low > high ? [0, 1] : [low - 0.05 * span, high + 0.1 * span];
}

function description(line, i) {
  const ahead = i - line.size + 1, [low, high] = line.bands[0] ?? [], k = line.likeliest[i];
  return [
    ahead > 0 ? `Forecast, step ${ahead}` : when({ ts: line.ts[i], seq: line.seq[i] }),
    ahead <= 0 && `read ${figure(line.values[i])}`,
    !line.lanes.length && low?.[i] != null && `expected ${figure(low[i])} to ${figure(high[i])}`,
    k >= 0 && `${line.names[k]} ${percent(line.beliefs[k][i])}`,
    ahead <= 0 && k >= 0 && !line.published[i] && "replayed",
  ].filter(Boolean).join("  ·  ");
}
