// Shows an event as a line, which opens to the whole of it.

import { byId, el, fill, link } from "./dom.js";
import { counted, number } from "./format.js";
import { isolated, plain, visible } from "./text.js";
import { formatTime, parseTime, readable, second } from "./time.js";
import { href } from "./view.js";

/**
 * @typedef {object} LogEvent
 * @property {string} time
 * @property {string} story
 * @property {string} client
 * @property {number} index
 * @property {string} [data]
 * @property {string} [data_base64] in place of data that is not UTF-8
 * @property {number} [bytes] the payload's size, if the server has clipped it
 * @property {[number, number][]} [matches] where the search found its pattern, in bytes
 */

/**
 * @typedef {object} Clipped an event with no more of its payload than can be shown
 * @property {string} time
 * @property {string} story
 * @property {string} client
 * @property {number} index
 * @property {Uint8Array} head
 * @property {number} size
 * @property {boolean} binary
 * @property {[number, number][]} matches
 */

/** An open row has as much as the server puts on a page. A closed row has less, as each escape is an element. */
const shownBytes = { open: 8192, closed: 512 };
const encoder = new TextEncoder();

/**
 * @param {LogEvent} event
 * @returns {Clipped}
 */
export function clip({ time, story, client, index, data, data_base64 = "", bytes, matches = [] }) {
  const all = data === undefined ? atob(data_base64) : encoder.encode(data);
  const start = all.slice(0, shownBytes.open);
  const head = typeof start === "string" ? Uint8Array.from(start, (c) => c.charCodeAt(0)) : start;
  return { time, story, client, index, head, size: bytes ?? all.length, binary: data === undefined, matches };
}

/**
 * @param {Clipped} event
 * @param {number} limit
 * @returns {import("./dom.js").Child[]} the payload's first bytes, with matches marked
 */
function payload({ head, size, binary, matches }, limit) {
  const shown = head.subarray(0, limit);
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  const edges = [0, ...matches.filter(([start]) => start < limit).flat(), limit];
  const nodes = edges.slice(1).flatMap((end, i) => {
    const segment = shown.subarray(edges[i], end);
    const text = visible(binary ? String.fromCharCode(...segment) : decoder.decode(segment, { stream: true }), binary);
    return i % 2 === 0 ? text : el("mark", ...text);
  });
  return [...nodes, size > shown.length && el("span.escape", " …")];
}

/**
 * @param {Clipped} event
 * @returns {HTMLElement}
 */
function facts({ time, story, client, index, head, size, binary }) {
  const [at, margin] = [parseTime(time), 30n * second];
  const [since, until] = [at > margin ? at - margin : 0n, at + margin].map(formatTime);
  const around = href({ story, since, until, match: undefined, grep: undefined, follow: undefined });
  const amount = size > head.length ? `the first ${number(head.length)} of ${number(size)} bytes; tidemark replay prints all` : counted(size, "byte");
  return el("p.facts", el("span", time), el("span", "story ", isolated(story)), el("span", `client ${client}`), el("span", `index ${index}`),
    el("span", amount), binary && el("span", "not UTF-8"), link(around, "The minute around it"));
}

/**
 * @param {Clipped} event
 * @param {boolean} merged the list has several stories
 * @returns {HTMLElement}
 */
export function eventRow(event, merged) {
  const story = merged && Object.assign(el("span.story", isolated(event.story)), { title: plain(event.story) });
  const data = el("span.data", ...payload(event, shownBytes.closed));
  const row = el("details.event", el("summary", el("time", readable(event.time)), story, data));
  row.addEventListener("toggle", () => {
    fill(data, ...payload(event, shownBytes.open));
    row.append(facts(event));
  }, { once: true });
  return row;
}

const list = byId("rows");

/** Makes the list's columns as narrow as they can be. Decimals are hidden only where every row's are zeros. */
export function alignRows() {
  /** @type {(selector: string, padding: RegExp) => number} */
  const widest = (selector, padding) => Math.max(0, ...Array.from(list.querySelectorAll(selector), (e) => e.textContent.replace(padding, "").length));
  list.style.setProperty("--time-width", `${widest("time", /\.?(000)+$/)}ch`);
  list.style.setProperty("--story-width", `${Math.min(24, widest(".story", /$/)) + 0.5}ch`);
}

// Selecting a row's text ends in a click, which should not open or close it.
list.addEventListener("click", (event) => {
  if (getSelection()?.type === "Range" && event.target instanceof Element && event.target.closest("summary")) event.preventDefault();
});

// A chart or notice that comes later must not push the newest rows out of sight.
let height = 0;
new ResizeObserver(() => {
  if (list.scrollTop > 0) list.scrollTop += Math.max(0, height - list.clientHeight);
  height = list.clientHeight;
}).observe(list);
