// What is painted on the charts besides their axes and lines.

import { colour, stateVariable } from "./theme.js";

const BAND_REACH = 3; // steps either side of its reading, so that a long gap stays empty

const px = (size) => size * devicePixelRatio;
const across = (plot, x) => plot.valToPos(x, "x", true);
const up = (plot, y) => plot.valToPos(y, "y", true);

/** A uPlot hook that runs painters in turn, each clipped to the plot. */
export const painted = (current, ...painters) => (plot) => {
  const { ctx, bbox } = plot;
  for (const paint of current()?.size ? painters : []) {
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    paint(plot, current());
    ctx.restore();
  }
};

export function paintBands(plot, line) {
  for (const [low, high] of line.bands) {
    ribbon(plot, line, low, high, 0, line.size, colour("--band"), BAND_REACH * line.step);
    ribbon(plot, line, low, high, line.size, line.x.length, colour("--fan"));
  }
}

export function paintBeliefs(plot, line) {
  let floor = line.x.map(() => 0);
  line.beliefs.forEach((belief, k) => {
    const top = floor.map((y, i) => y + belief[i]), fill = colour(stateVariable(k));
    plot.ctx.globalAlpha = 0.92;
    ribbon(plot, line, floor, top, 0, line.size, fill);
    plot.ctx.globalAlpha = 0.45;
    ribbon(plot, line, floor, top, line.size, line.x.length, fill);
    floor = top;
  });
}

/** Each reading in the colour of its likeliest state. */
export function paintReadings(plot, line) {
  const { ctx } = plot, [first, last] = plot.series[0].idxs;
  const radius = Math.max(px(1), Math.min(px(3), (0.6 * plot.bbox.width) / (last - first + 1)));
  const fills = line.names.map((_, k) => colour(stateVariable(k))), plain = colour("--muted");
  for (let i = first; i <= last; i++) {
    if (line.y[i] == null) continue;
    ctx.fillStyle = fills[line.likeliest[i]] ?? plain;
    ctx.beginPath();
    ctx.arc(across(plot, line.x[i]), up(plot, line.y[i]), radius, 0, 2 * Math.PI);
    ctx.fill();
  }
}

export function paintAlerts(plot, line) {
  const { ctx, bbox } = plot;
  let labelled = Infinity; // the newest come first, so labels go from right to left
  for (const { kind, from, to } of line.alerts) {
    const left = across(plot, from), width = Math.max(across(plot, to) - left, 0);
    ctx.fillStyle = colour("--alert-wash");
    ctx.fillRect(left, bbox.top, width, bbox.height);
    ctx.fillStyle = colour("--alert");
    ctx.fillRect(left - px(0.75), bbox.top, px(1.5), bbox.height);
    if (left < labelled) labelled = label(plot, `${kind} ▲`, left - px(5), "right");
  }
}

/** The line between what has happened and what is forecast. */
/** The reading that a link asked for. */
export function paintMarked(plot, line) {
  if (line.marked == null) return;
  const { ctx, bbox } = plot;
  ctx.fillStyle = colour("--forecast");
  ctx.fillRect(across(plot, line.x[line.marked]) - px(1), bbox.top, px(2), bbox.height);
}

export function paintNow(plot, line) {
  if (line.x.length === line.size) return;
  const { ctx, bbox } = plot, left = across(plot, edge(line, line.size));
  ctx.fillStyle = colour("--muted");
  for (let y = 0; y < bbox.height; y += px(7)) ctx.fillRect(left, bbox.top + y, px(1), px(4));
  const room = bbox.left + bbox.width - left;
  if (plot.series.length > 2 && room > px(60)) label(plot, "forecast", left + px(6), "left");
}

/** Returns how far left the text reaches. */
function label({ ctx, bbox }, text, x, align) {
  Object.assign(ctx, { font: `600 ${px(11)}px system-ui, sans-serif`, textAlign: align, textBaseline: "top" });
  ctx.fillText(text, x, bbox.top + px(4));
  return x - ctx.measureText(text).width;
}

/** Where the step of reading `i` begins. */
function edge({ x, step }, i) {
  return i === 0 ? x[0] - step / 2 : i === x.length ? x[i - 1] + step / 2 : (x[i - 1] + x[i]) / 2;
}

/** Fill between two stepped lines, as one path so that no seams show. */
function ribbon(plot, line, low, high, from, to, fill, reach = Infinity) {
  const { ctx } = plot, [first, last] = plot.series[0].idxs;
  ctx.beginPath();
  for (let i = Math.max(from, first - 1); i < Math.min(to, last + 2); i++) {
    if (low[i] == null || high[i] == null) continue;
    const left = Math.round(across(plot, Math.max(edge(line, i), line.x[i] - reach)));
    const right = Math.round(across(plot, Math.min(edge(line, i + 1), line.x[i] + reach)));
    const top = up(plot, high[i]);
    ctx.rect(left, top, right - left, up(plot, low[i]) - top);
  }
  ctx.fillStyle = fill;
  ctx.fill();
}
