// What is painted on the charts besides their axes and lines.

import { colour, stateVariable } from "./theme.js";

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
    ribbon(plot, line, low, high, 0, line.size, colour("--band"), line.own);
    ribbon(plot, line, low, high, line.size, line.x.length, colour("--fan"), line.own);
  }
}

export function paintBeliefs(plot, line) {
  let floor = line.x.map(() => 0);
  line.shares.forEach((belief, k) => {
    const top = floor.map((y, i) => y + belief[i]), fill = colour(stateVariable(k, line.names[k]));
    plot.ctx.globalAlpha = 0.92;
    ribbon(plot, line, floor, top, 0, line.size, fill, line.lasting);
    plot.ctx.globalAlpha = 0.45;
    ribbon(plot, line, floor, top, line.size, line.x.length, fill, line.lasting);
    floor = top;
  });
}

/** The line through the readings: broken at a gap, and level while a value is held. */
export function paintTrace(plot, { x, y, size, gaps, hold, lanes, lasting }) {
  if (lanes.length && !hold) return;
  const { ctx } = plot, [first, last] = plot.series[0].idxs;
  ctx.beginPath();
  for (let i = Math.max(first - 1, 0), joined = false; i < Math.min(last + 2, size); i++) {
    if (y[i] != null) {
      ctx[joined && !gaps[i] ? "lineTo" : "moveTo"](across(plot, x[i]), up(plot, y[i]));
      if (hold) ctx.lineTo(across(plot, lasting.ends[i]), up(plot, y[i]));
    }
    joined = y[i] != null;
  }
  Object.assign(ctx, { strokeStyle: colour(hold ? "--muted" : "--trace"), lineWidth: px(1) });
  ctx.stroke();
}

export function paintLimits(plot, { x, limits }) {
  const { ctx, bbox } = plot;
  Object.assign(ctx, { strokeStyle: colour("--alert"), lineWidth: px(1.25) });
  ctx.setLineDash([px(6), px(4)]);
  for (const { levels } of limits) {
    ctx.beginPath();
    levels.forEach((level, i) => {
      if (level == null) return;
      ctx.lineTo(across(plot, x[i]), up(plot, level));
      ctx.lineTo(i + 1 < x.length ? across(plot, x[i + 1]) : bbox.left + bbox.width, up(plot, level));
    });
    ctx.stroke();
  }
}

export function paintExcluded(plot, { excluded }) {
  const { ctx, bbox } = plot;
  for (const [from, to] of excluded) {
    const left = Math.max(across(plot, from), bbox.left), width = across(plot, to) - left;
    if (width < 0) continue;
    ctx.fillStyle = colour("--excluded");
    ctx.fillRect(left, bbox.top, Math.max(width, px(1)), bbox.height);
    ctx.fillStyle = colour("--muted");
    if (width > px(64)) label(plot, "excluded", left + px(6), "left");
  }
}

/** Each reading in the colour of its likeliest state. */
export function paintReadings(plot, line) {
  const { ctx } = plot, [first, last] = plot.series[0].idxs;
  const radius = Math.max(px(1), Math.min(px(3), (0.6 * plot.bbox.width) / (last - first + 1)));
  const fills = line.names.map((name, k) => colour(stateVariable(k, name))), plain = colour("--muted");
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

/** The reading that a link asked for. */
export function paintMarked(plot, line) {
  if (line.marked == null) return;
  const { ctx, bbox } = plot;
  ctx.fillStyle = colour("--forecast");
  ctx.fillRect(across(plot, line.x[line.marked]) - px(1), bbox.top, px(2), bbox.height);
}

/** The line between what has happened and what is forecast. */
export function paintNow(plot, line) {
  if (line.x.length === line.size) return;
  const { ctx, bbox } = plot, left = across(plot, line.lasting.starts[line.size]);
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

/** Fill between two stepped lines, as one path so that no seams show. */
function ribbon(plot, line, low, high, from, to, fill, { starts, ends }) {
  const { ctx } = plot, [first, last] = plot.series[0].idxs;
  ctx.beginPath();
  for (let i = Math.max(from, first - 1); i < Math.min(to, last + 2); i++) {
    if (low[i] == null || high[i] == null) continue;
    const left = Math.round(across(plot, starts[i]));
    const right = Math.round(across(plot, ends[i]));
    const top = up(plot, high[i]);
    ctx.rect(left, top, right - left, up(plot, low[i]) - top);
  }
  ctx.fillStyle = fill;
  ctx.fill();
}
