// The gateway's routes.

import * as session from "./session.js";
import { encode } from "./view.js";

/** @typedef {import("./notices.js").Outcome} Outcome */
/** @typedef {import("./rows.js").LogEvent} LogEvent */
/** @typedef {import("./view.js").View} View */
/** @typedef {Outcome & {events: LogEvent[], older?: string, newer?: string}} Page */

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
 * @param {string} [method]
 * @returns {Promise<Response>} a response that says OK
 */
async function send(path, signal, method = "GET") {
  const token = session.token();
  // A header's characters stand for bytes.
  const bearer = token && { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` };
  const response = await fetch(`v1/${path}`, { method, headers: bearer || {}, cache: "no-store", signal }).catch(unanswered);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `HTTP status ${response.status}` })); // a proxy's answer is no JSON
  if (response.status === 401 && !signal.aborted) refused();
  throw new Failure(response.status, error);
}

/**
 * Without TLS it first trades a token for a pass, which is of no use to whoever has the port after this server.
 * @param {string} path
 * @param {AbortSignal} signal
 */
async function request(path, signal) {
  const token = session.token();
  if (token && !token.startsWith("pass.") && location.protocol === "http:") {
    try {
      const { pass } = await (await send("pass", signal, "POST")).json().catch(unanswered);
      if (session.token() === token) session.signIn(pass);
    } finally {
      if (session.token() === token && !signal.aborted) session.signOut(); // or a retry would send it to the next listener
    }
  }
  return send(path, signal);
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

/** @type {(signal: AbortSignal) => Promise<import("./cluster.js").Status>} */
export const status = (signal) => get("status", signal);

/** @param {View} view */
const selection = ({ chronicle, story, match, grep, since, until }) => ({ chronicle, story, match, grep, since, until });

/** @type {(view: View, signal: AbortSignal) => Promise<Histogram>} */
export const histogram = (view, signal) => get(`histogram?${encode(selection(view))}`, signal);

/** @type {(view: View, signal: AbortSignal) => Promise<Page>} */
export const page = (view, signal) => get(`page?${encode({ ...selection(view), before: view.before, after: view.after })}`, signal);

/**
 * @param {ReadableStream<BufferSource>} body
 * @returns {AsyncGenerator<(LogEvent | Outcome)[]>} its lines of JSON, as many at a time as have come
 */
async function* batches(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unfinished = ""; ; ) {
    const { value, done } = await reader.read().catch(unanswered);
    if (done) return;
    const lines = value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    yield lines.filter(Boolean).map((line) => JSON.parse(line));
  }
}

/**
 * Follows a view's stories, from their newest n events on.
 * @param {View} view
 * @param {number} n
 * @param {AbortSignal} signal
 */
export async function tail({ chronicle = "", story, match, grep }, n, signal) {
  const query = encode({ story, match, grep, n: String(n), follow: "1", format: "json", state: "1" });
  const response = await request(`${chroniclePath(chronicle)}/events?${query}`, signal);
  return batches(/** @type {ReadableStream<BufferSource>} */ (response.body));
}
