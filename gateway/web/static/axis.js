// Chooses round times at which to label the chart.

import { day, formatTime, second } from "./time.js";

/** @typedef {{time: bigint, label: string}} Tick */

const steps = [
  ...Array.from({ length: 9 }, (_, power) => [1n, 2n, 5n].map((n) => n * 10n ** BigInt(power))).flat(),
  ...[1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200].map((n) => BigInt(n) * second),
  ...[1n, 2n, 7n, 14n].map((n) => n * day),
];
const monthSteps = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 2400];

/**
 * @param {bigint} time
 * @param {bigint} step
 * @returns {string} the part of the time that tells it from its neighbours
 */
function label(time, step) {
  const text = formatTime(time);
  if (time % day === 0n) return text.slice(0, 10);
  if (step >= 60n * second) return text.slice(11, 16);
  return text.slice(step >= second / 1000n ? 11 : 16, -1);
}

/**
 * @param {bigint} start
 * @param {bigint} end
 * @param {number} most
 * @returns {Tick[]}
 */
function monthTicks(start, end, most) {
  const step = monthSteps.find((months) => months * 30 * most >= (end - start) / day) ?? 6000;
  const ticks = [];
  for (let month = 0; ; month += step) {
    const time = BigInt(Date.UTC(1970, month)) * 1_000_000n;
    if (time >= end) return ticks;
    if (time >= start) ticks.push({ time, label: formatTime(time).slice(0, step < 12 ? 7 : 4) });
  }
}

/**
 * @param {bigint} start
 * @param {bigint} end
 * @param {number} most how many labels there is room for
 * @returns {Tick[]}
 */
export function ticks(start, end, most) {
  const step = steps.find((step) => step * BigInt(most) >= end - start);
  if (step === undefined) return monthTicks(start, end, most);
  const ticks = [];
  for (let time = ((start + step - 1n) / step) * step; time < end; time += step) {
    ticks.push({ time, label: label(time, step) });
  }
  return ticks;
}
