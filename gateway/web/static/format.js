// Writes numbers for people.

/** @param {number} n */
export const number = (n) => n.toLocaleString("en-US");

/**
 * @param {number} n
 * @param {string} one
 * @param {string} [many]
 */
export const counted = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

/** @param {number} n */
export function bytes(n) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = Math.floor(Math.log2(Math.max(n, 1)) / 10);
  const scaled = n / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${units[power]}`;
}

/** @type {[number, string][]} */
const timeUnits = [[86400e9, "d"], [3600e9, "h"], [60e9, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];

/** @param {number} nanoseconds */
export function duration(nanoseconds) {
  const [size, unit] = timeUnits.find(([size]) => nanoseconds >= size) ?? [1e9, "s"];
  return `${number(Math.round((nanoseconds / size) * 10) / 10)}\u00a0${unit}`;
}
