// Shows events as they come.

import { tail } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { counted, number } from "./format.js";
import { failureNotice, notice, outcomeNotices } from "./notices.js";
import { alignRows, clip, eventRow } from "./rows.js";
import { sleep } from "./sleep.js";

/** @typedef {import("./view.js").View} View */

const firstRows = 200;
const maxRows = 1000;
const drawMillis = 100;
const retryMillis = { first: 500, last: 10_000 };

/** The newest rows: the rows on the screen, and the rows that wait for it. */
class LiveList {
  /** @type {import("./rows.js").Clipped[]} */
  waiting = [];
  unseen = 0;
  dropped = false;
  /** The rows on the screen are from an earlier connection. */
  stale = true;
  paused = false;
  connected = false;
  changed = true;

  /** @param {boolean} merged */
  constructor(merged) {
    this.merged = merged;
  }

  /** @param {boolean} connected */
  setConnected(connected) {
    Object.assign(this, { connected, changed: true }, connected && { waiting: [], unseen: 0, dropped: false, stale: true });
  }

  /** @param {import("./rows.js").LogEvent[]} events */
  add(events) {
    this.waiting = [...this.waiting, ...events.slice(-maxRows).map(clip)].slice(-maxRows);
    this.unseen += events.length;
    this.changed = true;
  }

  /** @param {AbortSignal} signal */
  async keepDrawn(signal) {
    while (!signal.aborted) {
      const began = performance.now();
      this.draw();
      await sleep(drawMillis + 3 * (performance.now() - began), signal); // so that a flood leaves time for reading it
    }
  }

  draw() {
    if (!this.changed) return;
    this.changed = false;
    if (!this.paused) this.drawRows();
    const [severity, state] = this.paused ? ["warn", "paused"] : this.connected ? ["good", "live"] : ["warn", "not connected"];
    const rows = counted(byId("rows").querySelectorAll(".event").length, "event");
    const detail = this.paused ? `${number(this.unseen)} new since` : this.dropped ? `The newest ${rows}; older ones have left the list` : rows;
    fill(byId("position"), el(`span.badge.${severity}`, state), el("span.muted", ` ${detail}`));
    fill(byId("pause"), this.paused ? "Resume" : "Pause");
  }

  drawRows() {
    const rows = byId("rows");
    if (this.stale && this.waiting.length === 0) {
      fill(rows, this.connected && el("p.empty", "Waiting for events…"));
      return;
    }
    const atEnd = this.stale || rows.scrollHeight - rows.scrollTop - rows.clientHeight < 40;
    if (this.stale) fill(rows);
    this.dropped ||= rows.childElementCount + this.unseen > maxRows;
    rows.append(...this.waiting.map((event) => eventRow(event, this.merged)));
    while (rows.childElementCount > maxRows) rows.firstElementChild?.remove();
    alignRows();
    if (atEnd) rows.scrollTop = rows.scrollHeight;
    Object.assign(this, { waiting: [], unseen: 0, stale: false });
  }
}

/**
 * Feeds the list from one connection, until that ends.
 * @param {View} view
 * @param {LiveList} list
 * @param {AbortSignal} signal
 * @param {HTMLElement | false} greeting what to say once connected
 * @returns {Promise<HTMLElement[]>} why the server ended it
 */
async function listen(view, list, signal, greeting) {
  const batches = await tail(view, firstRows, signal);
  list.setConnected(true);
  fill(byId("notices"), greeting);
  /** @type {HTMLElement[]} */
  let notices = [];
  for await (const lines of batches) {
    list.add(lines.filter((line) => "time" in line));
    const outcomes = lines.filter((line) => "state" in line);
    if (outcomes.length > 0) fill(byId("notices"), ...(notices = outcomeNotices(outcomes)));
  }
  return notices;
}

/**
 * Follows until the signal, or a refusal. A late event can have any time, so no time tells
 * where a broken connection left off: each begins the list afresh, which thus never has a gap.
 * @param {View} view
 * @param {AbortSignal} signal
 */
export async function follow(view, signal) {
  const list = new LiveList(view.story === undefined);
  byId("pause").onclick = () => Object.assign(list, { paused: !list.paused, changed: true }).draw();
  fill(byId("pager"));
  list.keepDrawn(signal);
  const resumed = notice("info", "Connected again.", `The list began afresh with the newest ${firstRows} events. Stop following to page through all.`);
  for (let wait = retryMillis.first, again = false; !signal.aborted; again = true) {
    const began = performance.now();
    let final = false;
    const why = await listen(view, list, signal, again && resumed).catch((failure) => {
      final = failure.final;
      return [failureNotice(failure)];
    });
    if (signal.aborted) return;
    list.setConnected(false);
    fill(byId("notices"), !final && notice("warn", "Not live.", "New events are missing from the list. Trying to connect again…"), ...why);
    if (final) return;
    if (performance.now() - began > retryMillis.last) wait = retryMillis.first;
    await sleep(wait, signal);
    wait = Math.min(2 * wait, retryMillis.last);
  }
}
