// Zooming and panning a chart by finger, wheel and Shift-drag.

const TAP_PIXELS = 8;
const WHEEL_REST_MS = 250;

/**
 * `view.share(clientX)` is how far across the plot a point is, and `view.range()` what it spans.
 * A gesture calls `view.preview(range)` as it goes and `view.settle()` at its end; a tap, `view.tap(event)`.
 */
export function followGestures(element, view) {
  const pointers = new Map(); // each one's clientX
  let grip, moved, resting;

  function hand() {
    const places = [...pointers.values()], [left, right] = [Math.min(...places), Math.max(...places)];
    return { middle: (left + right) / 2, width: Math.max(right - left, 3 * TAP_PIXELS) };
  }

  /** Scale a range, and move what was at one place to another. */
  function carry([from, to], factor, before, after) {
    const length = (to - from) * factor, start = from + view.share(before) * (to - from) - view.share(after) * length;
    view.preview([start, start + length]);
  }

  const takeHold = () => (grip = { ...hand(), range: view.range() });

  element.addEventListener("pointerdown", (event) => {
    if (event.pointerType === "mouse" && !event.shiftKey) return; // which selects
    event.preventDefault();
    element.setPointerCapture(event.pointerId);
    if (!pointers.size) moved = false;
    pointers.set(event.pointerId, event.clientX);
    takeHold();
  });

  element.addEventListener("pointermove", (event) => {
    if (!pointers.has(event.pointerId)) return;
    pointers.set(event.pointerId, event.clientX);
    const { middle, width } = hand();
    moved ||= Math.abs(middle - grip.middle) + Math.abs(width - grip.width) > TAP_PIXELS;
    if (moved) carry(grip.range, grip.width / width, grip.middle, middle);
  });

  for (const type of ["pointerup", "pointercancel"]) {
    element.addEventListener(type, (event) => {
      if (!pointers.delete(event.pointerId)) return;
      if (pointers.size) takeHold();
      else if (moved) view.settle();
      else if (type === "pointerup") view.tap(event);
    });
  }

  element.addEventListener("wheel", (event) => {
    const { clientX, deltaX, deltaY } = event, zooms = event.ctrlKey || event.metaKey;
    if (!zooms && !event.shiftKey && Math.abs(deltaX) <= Math.abs(deltaY)) return; // the page scrolls
    event.preventDefault();
    if (zooms) carry(view.range(), Math.exp(Math.max(-40, Math.min(deltaY, 40)) / 100), clientX, clientX);
    else carry(view.range(), 1, clientX, clientX - (deltaX || deltaY));
    clearTimeout(resting);
    resting = setTimeout(() => element.isConnected && view.settle(), WHEEL_REST_MS);
  }, { passive: false });
}
