// The gateway's routes.

import * as session from "./session.js";
import { conditionsOf, encode } from "./view.js";

/** @typedef {import("./notices.js").Outcome} Outcome */
/** @typedef {import("./rows.js").LogEvent} LogEvent */
/** @typedef {import("./view.js").View} View */
/** @typedef {Outcome & {events: LogEvent[], older?: string, newer?: string, fields: import("./fields.js").Field[]}} Page */

/**
 * @typedef {object} Counts
 * @property {number} events
 * @property {string} [first]
 * @property {string} [last]
 * @property {string} start
 * @property {string} width_ns
 * @property {number[]} counts
 * @property {number} stories
 * @property {{story: string, events: number}[]} busiest
 * @typedef {Outcome & Counts} Histogram
 */

/** A request that was refused, or with status 0 not answered in full. */
export class Failure extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
    /** Asking again would not help. */
    this.final = status >= 400 && status < 500 && status !== 429;
  }
}

let refused = () => {};

/** @param {() => void} handler is called when the server wants a token, or another token */
export function whenRefused(handler) {
  refused = handler;
}

/**
 * @param {Error} cause
 * @returns {never}
 */
function unanswered(cause) {
  throw new Failure(0, cause.message);
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {string} [body] makes it a POST
 * @returns {Promise<Response>} a response that says OK
 */
async function send(path, signal, body) {
  const token = session.token();
  // A header's characters stand for bytes.
  const bearer = token && { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` };
  const response = await fetch(`v1/${path}`, { method: body === undefined ? "GET" : "POST", body, headers: bearer || {}, cache: "no-store", signal }).catch(unanswered);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `HTTP status ${response.status}` })); // a proxy's answer is no JSON
  // Any token may list chronicles. So a refusal of that shows that the token has been revoked or has expired, and does not just lack a right.
  if (response.status === 403 && path !== "chronicles") await send("chronicles", signal).catch(() => {});
  else if ([401, 403].includes(response.status) && !signal.aborted) refused();
  throw new Failure(response.status, error);
}

/**
 * Without TLS it first trades a token for a pass, which is of no use to whoever has the port after this server.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {string} [body]
 */
async function request(path, signal, body) {
  const token = session.token();
  if (token && !token.startsWith("pass.") && location.protocol === "http:") {
    try {
      const { pass } = await (await send("pass", signal, "")).json().catch(unanswered);
      if (session.token() === token) session.signIn(pass);
    } finally {
      if (session.token() === token && !signal.aborted) session.signOut(); // or a retry would send it to the next listener
    }
  }
  return send(path, signal, body);
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 */
const get = async (path, signal) => (await request(path, signal)).json().catch(unanswered);

/** @param {string} chronicle */
const chroniclePath = (chronicle) => `chronicles/${encodeURIComponent(chronicle)}`;

/** @type {(signal: AbortSignal) => Promise<string[]>} */
export const chronicles = async (signal) => (await get("chronicles", signal)).chronicles;

/** @type {(chronicle: string, signal: AbortSignal) => Promise<string[]>} */
export const stories = async (chronicle, signal) => (await get(`${chroniclePath(chronicle)}/stories`, signal)).stories;

/** A server that hangs, or a link that has dropped, closes no connection. So only silence shows it. A follow has a line every 5 s. */
const silenceMillis = { status: 8000, follow: 12_000 };

/** @type {(signal: AbortSignal) => Promise<import("./cluster.js").Status>} */
export const status = (signal) => get("status", AbortSignal.any([signal, AbortSignal.timeout(silenceMillis.status)]));

/** @param {View} view */
function filters(view) {
  const { story, match, grep, exclude, severity, i, w } = view;
  return { story, match, grep, exclude, where: conditionsOf(view), severity, i, w };
}

/** @param {View} view */
const selection = (view) => ({ ...filters(view), since: view.since, until: view.until });

/** @type {(view: View, signal: AbortSignal) => Promise<{since?: string, until?: string}>} */
export const range = ({ since, until }, signal) => get(`range?${encode({ since, until })}`, signal);

/** @type {(view: View, signal: AbortSignal) => Promise<Histogram>} */
export const histogram = (view, signal) => get(`histogram?${encode({ chronicle: view.chronicle, ...selection(view) })}`, signal);

/** @type {(view: View, top: number, signal: AbortSignal) => Promise<Outcome & {rows: Record<string, string | number>[]}>} */
export function count(view, top, signal) {
  return get(`${chroniclePath(view.chronicle ?? "")}/count?${encode({ ...selection(view), by: view.by, top: String(top), state: "1" })}`, signal);
}

/** @type {(view: View, signal: AbortSignal) => Promise<Page>} */
export function page(view, signal) {
  const { chronicle, before, after, mark } = view;
  const around = (before ?? after) === undefined ? view.around : undefined;
  return get(`page?${encode({ chronicle, ...selection(view), before, after, around, mark })}`, signal);
}

/**
 * Follows a view's stories from a cursor on, or without one from their newest n events on.
 * @param {View} view
 * @param {number} n
 * @param {string} cursor
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<(LogEvent | Outcome & {cursor?: string, lost?: boolean})[]>} the lines, as many at a time as have come
 */
export async function* changes(view, n, cursor, signal) {
  const connection = new AbortController();
  /** @type {<T>(pending: Promise<T>) => Promise<T>} */
  const soon = (pending) => {
    const timer = setTimeout(() => connection.abort(), silenceMillis.follow);
    return pending.finally(() => clearTimeout(timer));
  };
  try {
    const path = `page/${encodeURIComponent(view.chronicle ?? "")}/changes?${encode({ ...filters(view), n: String(n), follow: "1" })}`;
    const { body } = await soon(request(path, AbortSignal.any([signal, connection.signal]), cursor));
    const reader = /** @type {ReadableStream<BufferSource>} */ (body).pipeThrough(new TextDecoderStream()).getReader();
    for (let unfinished = ""; ; ) {
      const { value, done } = await soon(reader.read().catch(unanswered));
      if (done) return;
      const lines = value.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      yield lines.filter(Boolean).map((line) => JSON.parse(line));
    }
  } finally {
    connection.abort();
  }
}
