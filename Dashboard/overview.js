// The figures, the chart and the top counts.
import { request } from "./api.js";
import { drawChart } from "./chart.js";
import { address, element, emptyState, link, part, show } from "./dom.js";
import { count, counted, exact, milliseconds, percent } from "./format.js";

/** @typedef {import("./api.js").Status} Status */

/**
 * Why there is nothing to show, and what to do about it.
 * @param {Status} status
 * @returns {[string, string]}
 */
export function noQueries(status) {
  if (status.query_log.mode === "off") {
    return ["The query log is off", "Set query_log.mode to memory or disk to see queries here."];
  }
  return ["No queries yet", `They appear once a device sends its DNS to ${status.listen[0]}.`];
}

/** @param {Status} status */
export async function refreshOverview(status) {
  /** @type {[import("./api.js").Activity, import("./api.js").Top]} */
  const [activity, top] = await Promise.all([request("GET", "activity"), request("GET", "top")]);
  showFigures(activity, status, top.clients.length);
  drawChart(activity, noQueries(status));

  const { privacy } = status.query_log;
  const names = (/** @type {import("./api.js").TopName[]} */ list) => list.map(({ name, count }) =>
    ({ label: name, count, href: address("why", { name: exact(name) }) }));
  const clients = top.clients.map(({ client, client_name: name, count }) =>
    ({ label: name || client, count, href: address("queries", { client }) }));
  showRanking("top-names", names(top.names), privacy === "hide_names",
    "The names asked for most will be here.");
  showRanking("top-blocked", names(top.blocked), privacy === "hide_names",
    "The names blocked most will be here.");
  showRanking("top-clients", clients, privacy === "hide_clients",
    "The busiest devices will be here.");

  part("profiles").hidden = status.profiles.length === 0;
  show("profile-links", status.profiles, () => status.profiles.map((protocol) => Object.assign(
    link(`api/v1/profile?protocol=${protocol}`, `DNS over ${protocol.toUpperCase()}`),
    { className: "button" })));
}

/**
 * @param {import("./api.js").Activity} activity
 * @param {Status} status
 * @param {number} clients How many the top list holds.
 */
function showFigures({ queries, blocked, cache_hit_rate: hits, latency_ms: latency }, status,
  clients) {
  const rules = status.lists.reduce((sum, list) => sum + list.rules, 0);
  const sources = clients < 10 ? counted(clients, "client") : "10 or more clients";
  const figures = [
    ["Queries", count(queries), clients ? `from ${sources}` : "in 24 hours"],
    ["Blocked", count(blocked),
      queries ? `${percent(blocked / queries)} of queries` : `${counted(rules, "rule")} ready`],
    ["Cache hit rate", percent(hits), `${counted(status.cache.entries, "answer")} held`],
    ["Average latency", milliseconds(latency.mean),
      latency.p95 === null ? "nothing timed yet" : `95% within ${milliseconds(latency.p95)}`],
  ];
  show("figures", figures, () => figures.map(([title, value, note]) => element("div", "card",
    element("dt", "", title), element("dd", "value", value), element("dd", "muted", note))));
}

/**
 * @param {string} id
 * @param {{label: string, count: number, href: string}[]} entries
 * @param {boolean} isHidden
 * @param {string} advice
 */
function showRanking(id, entries, isHidden, advice) {
  show(id, [entries, isHidden], () => {
    if (isHidden) return [emptyState("Not recorded", "query_log.privacy hides these.")];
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
