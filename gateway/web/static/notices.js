// Says when a result is less than it seems.

import { el } from "./dom.js";
import { isolated } from "./text.js";

/**
 * @typedef {object} Outcome
 * @property {"complete" | "degraded" | "partial" | "failed"} state
 * @property {string[]} [reasons]
 */

/**
 * @param {"info" | "warn" | "bad"} severity
 * @param {string} title
 * @param {string} advice
 * @param {string[]} [reasons]
 * @returns {HTMLElement}
 */
export function notice(severity, title, advice, reasons = []) {
  const list = reasons.length > 0 && el("ul", ...reasons.map((reason) => el("li", isolated(reason))));
  return el(`div.notice.${severity}`, el("strong", title), " ", advice, list);
}

/** @type {Record<string, ["warn" | "bad", string, string]>} */
const wording = {
  degraded: ["warn", "Degraded result.", "It has every event acknowledged before it began, but is not a snapshot."],
  partial: ["bad", "Partial result.", "Acknowledged events may be missing. The Cluster tab shows what is failing."],
  failed: ["bad", "Cut short.", "The replay ended early, so events are missing. Try again."],
};

/**
 * @param {Outcome[]} outcomes of the replays that are on the screen
 * @returns {HTMLElement[]} a notice for each state other than complete, with its reasons
 */
export function outcomeNotices(outcomes) {
  return Object.entries(wording).flatMap(([state, words]) => {
    const alike = outcomes.filter((outcome) => outcome.state === state);
    return alike.length === 0 ? [] : notice(...words, [...new Set(alike.flatMap((outcome) => outcome.reasons ?? []))]);
  }).reverse();
}

/**
 * @param {Outcome} outcome
 * @returns {HTMLElement | false} a mark to put beside a figure that it qualifies
 */
export function outcomeBadge({ state }) {
  return state in wording && el(`span.badge.${wording[state][0]}`, state === "failed" ? "cut short" : state);
}

/** @type {Record<number, [string, string]>} */
const refusals = {
  0: ["The server does not answer.", "Check that it is running, then refresh."],
  400: ["That cannot be shown.", ""],
  403: ["This token may not read that.", "Choose another chronicle, or sign in with another token."],
  404: ["Not found.", "It may have been destroyed: choose from the list."],
};

/**
 * @param {import("./api.js").Failure} failure
 * @returns {HTMLElement}
 */
export function failureNotice({ status, message }) {
  const [title, advice] = refusals[status] ?? ["The server could not answer.", "The Cluster tab shows what is failing. Refresh to try again."];
  return notice("bad", title, advice, status === 0 ? [] : [message]);
}
