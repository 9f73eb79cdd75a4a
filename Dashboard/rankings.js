// The top counts, and what stands in for them when the query log has none.
import { address, element, emptyState, link, part, show } from "./dom.js";
import { clock, count, day, exact } from "./format.js";

/** @typedef {import("./api.js").Status} Status */
/** @typedef {[title: string, advice: string]} Absence */
/** @typedef {{label: string, count: number, href: string}} Entry */

/**
 * Why the query log keeps no record of these, or null if it keeps one.
 * @param {Status} status
 * @param {("names" | "clients")[]} subjects
 * @returns {Absence | null}
 */
export function notRecorded({ query_log: { mode, privacy } }, ...subjects) {
  if (mode === "off") {
    return ["The query log is off", "Set query_log.mode to memory or disk to see queries here."];
  }
  if (!subjects.some((subject) => privacy === `hide_${subject}`)) return null;
  return ["Not recorded", `query_log.privacy is ${privacy}.`];
}

/**
 * Why there is nothing to show, and what to do about it.
 * @param {Status} status
 * @returns {Absence}
 */
export function noQueries(status) {
  const place = status.addresses[0] ?? status.listen[0].replace(/^(0\.0\.0\.0|\[::\]):/, "port ");
  return notRecorded(status) ??
    ["No queries yet", `They appear once a device sends its DNS to ${place}.`];
}

/**
 * The busiest and the most blocked names, in the parts `PREFIX-names` and `PREFIX-blocked`. The log
 * may hold names for less time than it holds counts, and then each says since when.
 * @param {string} prefix
 * @param {import("./api.js").Top} top
 * @param {Absence | null} absence
 * @param {string} client The device that they are of, or empty for all.
 */
export function showTopNames(prefix, top, absence, client = "") {
  const ranked = (/** @type {import("./api.js").TopName[]} */ list) => list.map(({ name, count }) =>
    ({ label: name, count, href: address("why", { name: exact(name), client }) }));
  showRanking(`${prefix}-names`, ranked(top.names), absence,
    "The names asked for most will be here.");
  showRanking(`${prefix}-blocked`, ranked(top.blocked), absence,
    "The names blocked most will be here.");
  const start = top.names_since && !absence ? new Date(top.names_since) : null;
  const since = start ? `since ${day(start)} ${clock(start)}` : "";
  for (const kind of ["names", "blocked"]) part(`${prefix}-${kind}-since`).textContent = since;
}

/**
 * @param {string} id
 * @param {Entry[]} entries
 * @param {Absence | null} absence
 * @param {string} advice For when there are no entries yet.
 */
export function showRanking(id, entries, absence, advice) {
  show(id, [entries, absence], () => {
    if (absence) return [emptyState(...absence)];
    if (entries.length === 0) return [emptyState("Nothing yet", advice)];
    return [element("ol", "ranking", ...entries.map((entry) => {
      const row = link(entry.href, element("span", "label", entry.label),
        element("span", "number muted", count(entry.count)));
      row.title = entry.label;
      row.style.setProperty("--share", `${entry.count / entries[0].count * 100}%`);
      return element("li", "", row);
    }))];
  });
}
