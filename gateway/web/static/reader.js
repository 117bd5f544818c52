// The main pane: the query's form, and what it finds.

import { byId, el, field, fill, link } from "./dom.js";
import { follow } from "./follow.js";
import { failureNotice, outcomeNotices } from "./notices.js";
import { showOverview } from "./overview.js";
import { showPage } from "./pages.js";
import { isolated } from "./text.js";
import { current, go, href } from "./view.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {import("./notices.js").Outcome | import("./api.js").Failure | null} Result */

/** The chart outlives a turn of the page, so that paging does not count again. */
let chart = { of: "", abort: new AbortController(), result: /** @type {Promise<Result>} */ (Promise.resolve(null)) };
let shown = "";

/** @param {View} view */
function drawForm(view) {
  const { chronicle = "", story, match } = view;
  const merged = match ? el("span.muted", "stories that fit ", isolated(match)) : el("span.muted", "all stories");
  const up = link(href({ story: undefined, match: undefined }), isolated(chronicle));
  fill(byId("title"), up, el("span.muted", " / "), story === undefined ? merged : isolated(story));
  for (const key of /** @type {const} */ (["grep", "since", "until"])) field(key).value = view[key] ?? "";
  byId("reader").classList.toggle("following", Boolean(view.follow));
  fill(byId("follow"), view.follow ? "Stop following" : "Follow");
  byId("pause").hidden = !view.follow;
}

/** @param {Result[]} results */
function drawNotices(results) {
  const failures = new Map(results.filter((r) => r instanceof Error).map((failure) => [failure.message, failure]));
  const outcomes = results.flatMap((r) => (r === null || r instanceof Error ? [] : r));
  fill(byId("notices"), ...Array.from(failures.values(), failureNotice), ...outcomeNotices(outcomes));
}

/** Stops counting, and forgets what was counted. */
export function leaveReader() {
  chart.abort.abort();
  chart.of = "";
}

/**
 * @param {View} view
 * @param {AbortSignal} signal ends when another view is shown
 */
export function showReader(view, signal) {
  drawForm(view);
  drawNotices([]);
  if (view.follow || href({}) !== chart.of || location.hash === shown) leaveReader();
  shown = location.hash;
  if (view.follow) {
    follow(view, signal);
    return;
  }
  if (chart.of === "") {
    const abort = new AbortController();
    chart = { of: href({}), abort, result: showOverview(view, abort.signal).catch((failure) => failure) };
  }
  /** @type {Result[]} */
  const results = [];
  for (const pending of [chart.result, showPage(view, signal).catch((failure) => failure)]) {
    pending.then((result) => {
      results.push(result);
      if (!signal.aborted) drawNotices(results);
    });
  }
}

/** @returns {View} */
const typed = () => ({
  grep: field("grep").value || undefined,
  since: field("since").value.trim() || undefined,
  until: field("until").value.trim() || undefined,
});

byId("query").addEventListener("submit", (event) => {
  event.preventDefault();
  go(typed());
});
byId("refresh").addEventListener("click", () => go(current()));
byId("follow").addEventListener("click", () => {
  go({ grep: typed().grep, since: undefined, until: undefined, follow: current().follow ? undefined : "1" });
});
