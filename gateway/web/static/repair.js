// The stores, and the planner's repair queues.

import { el } from "./dom.js";
import { bytes, counted, number } from "./format.js";
import { notice } from "./notices.js";
import { gauge, stateBadge, table } from "./table.js";
import { isolated } from "./text.js";

/**
 * @typedef {object} Store
 * @property {string} id
 * @property {string} address
 * @property {string} state
 * @property {string} [problem]
 * @property {string} labels
 * @property {string} location
 * @property {boolean} maintenance
 * @property {{pieces: number, used_bytes: number, total_bytes: number}[]} disks
 */

/**
 * @typedef {object} Repair
 * @property {string[] | null} paused
 * @property {number[] | null} queues
 * @property {number} objects
 * @property {number} missing
 * @property {number} endangered
 * @property {number} undergoal
 * @property {number} off_class
 * @property {number} transfers
 * @property {number} deletions
 * @property {{path: string, level: number, wanted: number}[]} objects_at_risk
 */

const queueNames = [
  "that lack a part which a reader wanted",
  "that are endangered, in a class of level 2 or more",
  "that are endangered, in a class of level 1",
  "with all their redundancy on marked disks",
  "that reach their level only with marked disks",
  "in two formats",
  "under their level, or in the wrong format",
  "with surplus or invalid pieces, or parts that share a store",
  "that break their labels",
];

/** @type {Record<string, string>} */
const pauses = {
  delayed: "the planner is new, and waits for planner.replications_delay_init",
  settling: "a store has come or gone, and the planner is still taking that in",
  maintenance: "every store that is away is in maintenance",
};

/**
 * @param {Store[]} stores
 * @returns {HTMLElement}
 */
export function storesSection(stores) {
  /** @type {(store: Store, key: keyof Store["disks"][0]) => number} */
  const sum = (store, key) => store.disks.reduce((total, disk) => total + disk[key], 0);
  /** @type {(used: number, total: number) => HTMLElement} */
  const usage = (used, total) => gauge(used, total, `${bytes(used)} of ${bytes(total)}`);
  return el("section.stores", el("h2", "Stores"), table(stores, [
    ["Store", (s) => s.id, "mono"],
    ["Address", (s) => isolated(s.address), "mono"],
    ["State", (s) => el("span", stateBadge(s), " ", s.maintenance && el("span.badge.warn", "maintenance"), s.problem && el("div.problem", isolated(s.problem)))],
    ["Labels", (s) => s.labels && isolated(s.labels)],
    ["Location", (s) => s.location && isolated(s.location)],
    ["Disks", (s) => number(s.disks.length), "figure"],
    ["Pieces", (s) => s.state !== "down" && number(sum(s, "pieces")), "figure"],
    ["Used", (s) => s.state !== "down" && usage(sum(s, "used_bytes"), sum(s, "total_bytes")), "figure"],
  ]));
}

/**
 * @param {Repair} repair
 * @returns {HTMLElement}
 */
export function repairSection(repair) {
  const queues = (repair.queues ?? []).map((length, i) => ({ length, i }));
  const longest = Math.max(...queues.map((queue) => queue.length));
  const paused = (repair.paused ?? []).map((reason) => pauses[reason] ?? reason);
  /** @type {[number, string, string?][]} */
  const figures = [
    [repair.objects, "objects"], [repair.missing, "missing", "bad"], [repair.endangered, "endangered", "bad"],
    [repair.undergoal, "under their level", "warn"], [repair.off_class, "off their class", "warn"],
    [repair.transfers, "transfers under way"], [repair.deletions, "deletions under way"],
  ];
  return el("section.repair", el("h2", "Repair queues"),
    paused.length > 0 && notice("warn", "Repair is paused.", "", paused),
    el("div.figures", ...figures.map(([n, label, severity]) => el(n > 0 && severity ? `div.${severity}` : "div", el("strong", number(n)), " ", label))),
    table(queues, [["Queue", (q) => String(q.i + 1)], ["For objects", (q) => queueNames[q.i]], ["Waiting", (q) => gauge(q.length, longest, number(q.length)), "figure"]]),
    repair.objects_at_risk.length > 0 && table(repair.objects_at_risk, [
      ["Object at risk", (o) => isolated(o.path), "mono"],
      ["Can lose", (o) => (o.level < 0 ? el("span.badge.bad", "missing") : counted(o.level, "store")), "figure"],
      ["Its class asks for", (o) => number(o.wanted), "figure"],
    ]));
}
