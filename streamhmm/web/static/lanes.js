// Symbols, each in a lane of the chart.

const MOST_LANES = 24;

/** The symbols that get a lane, and the rarest, which share one more. None if the readings are numbers. */
export function lanesOf(values, known) {
  const counts = new Map(known.map((symbol) => [symbol, 0]));
  for (const value of values) {
    if (typeof value === "string") counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  const symbols = [...counts].sort((a, b) => b[1] - a[1]).map(([symbol]) => symbol);
  const rare = symbols.length > MOST_LANES ? symbols.splice(MOST_LANES - 1) : [];
  return { lanes: [...symbols.sort(), ...(rare.length ? [`${rare.length} others`] : [])], rare };
}

/** Of about `room` characters, and all different: a long one loses what it shares with another. */
export function laneLabels(lanes, room) {
  const labels = lanes.map((text) => {
    if (text.length <= room) return text;
    const shared = Math.max(0, ...lanes.filter((other) => other !== text).map((other) => sharedLength(text, other)));
    const start = shared < room - 2 ? 0 : Math.min(text.slice(0, shared).search(/[^\W_]*$/), text.length - 3);
    const rest = `${start ? "…" : ""}${text.slice(start)}`;
    return rest.length > room ? `${rest.slice(0, room - 1)}…` : rest;
  });
  return labels.map((label, i) => (labels.indexOf(label) === labels.lastIndexOf(label) ? label : lanes[i]));
}

function sharedLength(one, other) {
  let length = 0;
  while (length < one.length && one[length] === other[length]) length++;
  return length;
}
