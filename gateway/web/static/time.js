// Times as nanoseconds since 1970. They are bigints, since a number would round them to 256 ns.

export const second = 1_000_000_000n;
export const day = 86_400n * second;

/**
 * @param {string} text RFC 3339 in UTC with nine decimals, as the server writes it
 * @returns {bigint}
 */
export const parseTime = (text) => BigInt(Date.parse(`${text.slice(0, 19)}Z`)) * 1_000_000n + BigInt(text.slice(20, 29));

/**
 * @param {bigint} time
 * @returns {string} RFC 3339 in UTC, with as few groups of three decimals as are exact
 */
export function formatTime(time) {
  const whole = new Date(Number(time / second) * 1000).toISOString().slice(0, 19);
  const fraction = `.${String(time % second).padStart(9, "0")}`.replace(/\.?(000)+$/, "");
  return `${whole}${fraction}Z`;
}

/**
 * @param {string} text RFC 3339 in UTC
 * @returns {string} the same without its letters, which is valid input too
 */
export const readable = (text) => text.replace("T", " ").replace("Z", "");
