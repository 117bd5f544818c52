// Draws a histogram, and zooms to the bars that are picked with a pointer or the keyboard.

import { ticks } from "./axis.js";
import { byId, el, fill } from "./dom.js";
import { counted, number } from "./format.js";
import { formatTime, readable } from "./time.js";
import { go } from "./view.js";

/** @typedef {{start: bigint, width: bigint, counts: number[]}} Bars */

const help = "Drag or click to zoom. With the keyboard: ← → move, Shift extends, Enter zooms, − zooms out.";
const labelPixels = 110;
const plot = byId("plot");

/** @type {Bars} */
let bars = { start: 0n, width: 1n, counts: [] };
/** @type {{anchor: number, at: number} | null} the picked bars, from where picking began */
let picked = null;
let dragging = false;

/** @param {number} bar */
const timeOf = (bar) => bars.start + BigInt(bar) * bars.width;
/** @param {number} bar */
const clamped = (bar) => Math.max(0, Math.min(bars.counts.length - 1, bar));
/** @returns {[number, number]} the first picked bar, and the bar after the last */
const pickedRange = () => (picked ? [Math.min(picked.anchor, picked.at), Math.max(picked.anchor, picked.at) + 1] : [0, 0]);

/** @param {Bars} next */
export function drawChart(next) {
  bars = next;
  const peak = Math.max(1, ...bars.counts);
  // One event beside a million must still be seen.
  const path = bars.counts.map((n, i) => (n === 0 ? "" : `M${i + 0.08} 100v${-Math.max(2.5, (100 * n) / peak)}h.84V100z`));
  plot.firstElementChild?.setAttribute("viewBox", `0 0 ${Math.max(1, bars.counts.length)} 100`);
  byId("bars").setAttribute("d", path.join(""));
  fill(byId("peak"), bars.counts.some(Boolean) && number(peak));
  drawAxis();
  pick(null);
}

function drawAxis() {
  const end = timeOf(bars.counts.length);
  const room = Math.max(2, Math.floor(plot.clientWidth / labelPixels));
  fill(byId("axis"), ...ticks(bars.start, end, room).map(({ time, label }) => {
    const tick = el("span", label);
    const share = Number(time - bars.start) / Number(end - bars.start);
    tick.style.left = `${100 * share}%`;
    return (1 - share) * plot.clientWidth > 7 * label.length && tick;
  }));
}

/**
 * @param {number | null} bar
 * @param {boolean} [extend]
 */
function pick(bar, extend = false) {
  if (bar === null || bars.counts.length === 0) picked = null;
  else picked = { at: clamped(bar), anchor: extend && picked ? picked.anchor : clamped(bar) };
  dragging &&= picked !== null;
  const [from, to] = pickedRange();
  for (const [name, value] of Object.entries({ x: from, width: to - from, height: 100 })) byId("selection").setAttribute(name, String(value));
  const events = bars.counts.slice(from, to).reduce((sum, n) => sum + n, 0);
  const [since, until] = [from, to].map((bar) => readable(formatTime(timeOf(bar))));
  fill(byId("readout"), picked ? el("span.picked", el("strong", counted(events, "event")), ` from ${since} until ${until}`) : help);
}

/**
 * @param {bigint} since
 * @param {bigint} until
 * @returns {import("./view.js").View}
 */
const range = (since, until) => ({ since: formatTime(since < 0n ? 0n : since), until: formatTime(until) });

function zoomIn() {
  const [from, to] = pickedRange();
  if (picked) go(range(timeOf(from), timeOf(to)));
}

/** @returns {import("./view.js").View | null} a range three times as long as the chart's, around it */
export function wider() {
  const n = bars.counts.length;
  return n === 0 ? null : range(timeOf(-n), timeOf(2 * n));
}

/** @param {PointerEvent} event */
function barUnder(event) {
  const box = plot.getBoundingClientRect();
  return Math.floor(((event.clientX - box.left) / box.width) * bars.counts.length);
}

plot.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  dragging = true;
  plot.setPointerCapture(event.pointerId);
  pick(barUnder(event));
});
plot.addEventListener("pointermove", (event) => pick(barUnder(event), dragging));
plot.addEventListener("pointerup", () => {
  if (dragging) zoomIn();
  dragging = false;
});
for (const type of ["pointerleave", "pointercancel", "blur"]) plot.addEventListener(type, () => pick(null));

plot.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const last = bars.counts.length - 1;
  /** @type {Record<string, number>} */
  const moves = { ArrowLeft: picked ? picked.at - 1 : last, ArrowRight: picked ? picked.at + 1 : 0, Home: 0, End: last };
  if (event.key in moves) pick(moves[event.key], event.shiftKey);
  else if (event.key === "Enter") zoomIn();
  else if (event.key === "Escape") pick(null);
  else if (event.key === "-") go(wider() ?? {});
  else return;
  event.preventDefault();
});

new ResizeObserver(drawAxis).observe(plot);
