// The readings above the states, with one time axis, one cursor and one zoom.

import { h } from "./dom.js";
import { display, percent } from "./format.js";
import { followGestures } from "./gestures.js";
import { laneLabels } from "./lanes.js";
import { paintAlerts, paintBands, paintBeliefs, painted, paintExcluded, paintLimits, paintMarked, paintNow, paintReadings, paintTrace } from "./painting.js";
import { readout } from "./readout.js";
import { colour } from "./theme.js";

const CHARACTER_WIDTH = 7, LANE_HEIGHT = 18;
const FONT = "12px system-ui, sans-serif";
const NARROWEST = 4; // steps
const LONGEST_SECONDS = 200 * 365 * 86400;

/** `period.range()` is what to show. `period.choose(range)` is told of a zoom or a pan, and of null to undo them. */
export function charts(period) {
  const frame = (label) => h("div.chart", { tabindex: 0, role: "img", "aria-label": label, onkeydown, onblur: () => point(null), ondblclick: () => period.choose(null) });
  const readings = frame("Readings and their forecasts"), states = frame("Probability of each state");
  const tip = readout();
  const resizing = new ResizeObserver(() => draw());
  let plots = [], line, previewed = null, layout, axisWidth, pointedAt = 0;

  const shownRange = () => previewed ?? period.range();
  const isNarrow = () => innerWidth < 700;
  const labels = () => laneLabels(line.lanes, isNarrow() ? 12 : 26);
  const sizeOf = (i) => ({
    width: readings.clientWidth, height: i ? 150 : Math.max(isNarrow() ? 230 : 300, 40 + LANE_HEIGHT * line.lanes.length),
  });
  const axis = (more) => ({
    font: FONT, stroke: () => colour("--muted"), ticks: { show: false },
    grid: { stroke: () => colour("--grid"), width: 1 }, ...more,
  });

  function plot(i, yAxis, range, series, hooks) {
    const options = {
      ...sizeOf(i), legend: { show: false }, padding: [8, 26, 0, 0],
      ...(display.timeZone && { tzDate: (x) => uPlot.tzDate(new Date(1000 * x), display.timeZone) }),
      cursor: { y: false, bind: { dblclick: () => null }, points: { show: false }, sync: { key: "stream" }, drag: { setScale: false } },
      scales: { x: { time: line.timed, range: shownRange }, y: { range } },
      axes: [axis({ size: 30, space: 80, ...(line.timed && { values: timeLabels }), ...(line.timed && display.dates && { space: dayWide }) }), axis({ gap: 3, size: () => axisWidth, ...yAxis })],
      series: [{}, ...series.map((own) => ({ points: { show: false }, ...own }))],
      hooks: { ...hooks, setCursor: [describe], setSelect: [select] },
    };
    return new uPlot(options, dataOf(i), i ? states : readings);
  }

  const dataOf = (i) => (i ? [line.x, line.x.map(() => null)] : [line.x, line.y, line.median]);

  function build() {
    plots.forEach((old) => old.destroy());
    const current = () => line;
    const lanes = { splits: () => line.lanes.map((_, i) => i), values: labels };
    plots = [
      plot(0, line.lanes.length ? lanes : { values: (_, ticks) => tickLabels(ticks) }, () => extent(line, shownRange()),
        [{ paths: () => null }, { stroke: () => colour("--forecast"), width: 2 }],
        {
          drawAxes: [painted(current, paintExcluded, paintBands)],
          draw: [painted(current, paintAlerts, paintLimits, paintMarked, paintTrace, paintReadings, paintNow)],
        }),
      plot(1, { splits: () => [0, 0.5, 1], values: (_, ticks) => ticks.map(percent) }, () => [0, 1], [{}],
        { draw: [painted(current, paintBeliefs, paintMarked, paintNow)] }),
    ];
    resizing.observe(readings);
  }

  function draw(next = line) {
    line = next;
    if (!line) return;
    const widest = longestLabel(line.lanes.length ? labels() : roughTicks(extent(line, shownRange())));
    if (!previewed) axisWidth = 14 + CHARACTER_WIDTH * widest; // rebuilding would end a touch
    const wanted = JSON.stringify([line.timed, line.lanes.length, axisWidth, sizeOf(0), display.timeZone]);
    if (wanted === layout) plots.forEach((own, i) => own.setData(dataOf(i)));
    else build();
    layout = wanted;
  }

  function preview([from, to]) {
    const middle = (from + to) / 2, half = Math.min(Math.max(to - from, NARROWEST * line.step), LONGEST_SECONDS) / 2;
    previewed = [middle - half, middle + half];
    point(null);
    draw();
  }

  function settle() {
    if (previewed) period.choose(previewed);
    previewed = null;
    draw();
  }

  function moveTo(range) {
    preview(range);
    settle();
  }

  function pan(share) {
    const [from, to] = shownRange();
    moveTo([from + share * (to - from), to + share * (to - from)]);
  }

  /** About the reading that is pointed at or marked, or else the middle. */
  function zoom(factor) {
    const [from, to] = shownRange(), chosen = line.x[plots[0].cursor.idx ?? line.marked];
    const centre = chosen >= from && chosen <= to ? chosen : (from + to) / 2;
    moveTo([centre - factor * (centre - from), centre + factor * (to - centre)]);
  }

  function select(own) {
    const { left, width } = own.select;
    if (width < 5 || own !== plots[pointedAt]) return;
    const range = [left, left + width].map((position) => own.posToVal(position, "x"));
    plots.forEach((each) => each.setSelect({ width: 0, height: 0 }, false));
    queueMicrotask(() => moveTo(range));
  }

  function describe(own) {
    if (own !== plots[pointedAt]) return;
    const { idx, left, top } = own.cursor, box = own.over.getBoundingClientRect();
    if (idx == null || left < 0 || idx >= line.x.length) return tip.hide();
    const held = line.hold && idx > 0 && line.x[idx] > own.posToVal(left + 1, "x");
    tip.show(line, held ? idx - 1 : idx, box.left + left, box.top + Math.max(top, 0));
  }

  /** Put the cursor so many pixels across the plots, or take it away. */
  function point(left) {
    plots.forEach((own) => own.setCursor(left == null ? { left: -10, top: -10 } : { left, top: 10 }));
  }

  function step(by) {
    const [first, last] = plots[0].series[0].idxs;
    const from = plots[0].cursor.idx ?? line.marked ?? Math.min(line.size, last + 1);
    point(plots[0].valToPos(line.x[Math.max(first, Math.min(from + by, last))], "x"));
  }

  function onkeydown(event) {
    const stride = event.shiftKey ? 10 : 1;
    const action = {
      ArrowLeft: () => step(-stride), ArrowRight: () => step(stride), PageUp: () => pan(-0.5), PageDown: () => pan(0.5),
      "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2), Escape: () => period.choose(null),
    }[event.key];
    if (!action || !plots.length || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  [readings, states].forEach((element, i) => {
    const box = () => plots[i].over.getBoundingClientRect();
    for (const type of ["pointerenter", "focus"]) element.addEventListener(type, () => (pointedAt = i));
    followGestures(element, {
      range: shownRange, preview, settle,
      share: (clientX) => (clientX - box().left) / box().width,
      tap: ({ clientX }) => point(clientX - box().left),
    });
  });

  const repaint = () => draw();
  addEventListener("themechange", repaint);

  function close() {
    removeEventListener("themechange", repaint);
    resizing.disconnect();
    plots.forEach((own) => own.destroy());
  }

  return { readings, states, readout: tip.element, draw, pan, zoom, close };
}

function tickLabels(ticks) {
  const large = ticks.some((tick) => Math.abs(tick) >= 1e4);
  const style = { notation: large ? "compact" : "standard", maximumSignificantDigits: 9 };
  return ticks.map((tick) => tick.toLocaleString("en", style));
}

function roughTicks([low, high]) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / 5));
  return tickLabels([low, low + unit, high].map((y) => Math.round(y / unit) * unit));
}

/** Both charts leave this much room, so that their time axes line up. */
const longestLabel = (labels) => Math.max("100% ".length, ...labels.map((text) => text.length));

/** Dates have no ticks between them. */
const dayWide = (_plot, _axis, from, to, width) => Math.max(80, (0.99 * 86400 * width) / (to - from));

function timeLabels(_plot, ticks, _axis, _space, gap) {
  const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" }, day = { month: "short", day: "numeric" };
  const styles = [
    [1, { minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 }],
    [60, { ...clock, second: "2-digit" }], [3 * 3600, clock], [86400, { weekday: "short", ...clock }],
    [28 * 86400, day], [Infinity, { month: "short", year: "numeric" }],
  ];
  const [, style] = styles.find(([below]) => gap < below);
  return ticks.map((tick) => new Date(1000 * tick).toLocaleString([], { ...style, timeZone: display.timeZone }));
}

function extent({ x, y, bands, lanes, limits, lasting }, [from, to]) {
  if (lanes.length) return [-0.6, lanes.length - 0.3];
  let low = Infinity, high = -Infinity;
  for (const column of [y, ...bands.flat(), ...limits.map(({ levels }) => levels)]) {
    column.forEach((value, i) => {
      if (value == null || lasting.ends[i] < from || x[i] > to) return;
      [low, high] = [Math.min(low, value), Math.max(high, value)];
    });
  }
  const span = high - low || Math.abs(high) || 1;
  return low > high ? [0, 1] : [low - 0.05 * span, high + 0.1 * span];
}
