// The parts that the cluster's tables are made of.

import { el } from "./dom.js";

/**
 * @template T
 * @typedef {[heading: string, cell: (item: T) => import("./dom.js").Child, style?: "figure" | "mono"]} Column
 */

/**
 * @template T
 * @param {T[]} items
 * @param {Column<T>[]} columns
 * @returns {HTMLElement}
 */
export function table(items, columns) {
  const head = el("tr", ...columns.map(([heading, , style]) => el(style === "figure" ? "th.figure" : "th", heading)));
  const rows = items.map((item) => el("tr", ...columns.map(([, cell, style]) => el(style ? `td.${style}` : "td", cell(item)))));
  return el("div.table", el("table", el("thead", head), el("tbody", ...rows)));
}

/**
 * @param {number} value
 * @param {number} max
 * @param {string} label
 * @returns {HTMLElement}
 */
export function gauge(value, max, label) {
  const bar = el("span");
  bar.style.width = value > 0 ? `${Math.max(2, Math.min(100, (100 * value) / max))}%` : "0";
  return el("span.gauge", el("span", label), el("span.track", bar));
}

/** @type {Record<string, string>} */
const severities = { ok: "good", down: "bad", failing: "bad" };

/** @param {{state: string}} member */
export const stateBadge = ({ state }) => el(`span.badge.${severities[state] ?? "warn"}`, state);
