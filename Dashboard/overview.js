// The figures, the chart and the top counts.
import { request } from "./api.js";
import { drawChart } from "./chart.js";
import { devicePage } from "./directory.js";
import { address, element, link, markCurrent, part, show } from "./dom.js";
import { count, counted, milliseconds, percent } from "./format.js";
import { noQueries, notRecorded, showRanking, showTopNames } from "./rankings.js";

/** @typedef {import("./api.js").Status} Status */

const lastDay = { name: "", since: "24h", label: "24 hours" };
const periods = [
  lastDay,
  { name: "week", since: "7d", label: "7 days" },
  { name: "month", since: "30d", label: "30 days" },
];

let period = lastDay;

/** @param {URLSearchParams} parameters */
export function openOverview(parameters) {
  period = periods.find(({ name }) => name === parameters.get("period")) ?? lastDay;
  part("overview-title").textContent = `Last ${period.label}`;
  markCurrent("#periods a", address("overview", { period: period.name }));
}

/** @param {Status} status */
export async function refreshOverview(status) {
  const { since } = period;
  /** @type {[import("./api.js").Activity, import("./api.js").Top]} */
  const [activity, top] = await Promise.all(
    [request("GET", "activity", { since }), request("GET", "top", { since })]);
  if (since !== period.since) return;
  part("period-note").hidden = period === lastDay || status.query_log.mode !== "memory";
  showFigures(activity, status, top.clients.length);
  drawChart(activity, period.label, noQueries(status));

  const devices = top.clients.map(({ client, client_name: name, device, device_id: id, count }) =>
    ({ label: device || name || client, count, href: devicePage(id ?? client) }));
  const lists = top.lists.map(({ name, count }) =>
    ({ label: name, count, href: name === "manual" ? "#rules" : "#lists" }));
  showTopNames("top", top, notRecorded(status, "names"));
  showRanking("top-clients", devices, notRecorded(status, "clients"),
    "The busiest devices will be here.");
  showRanking("top-lists", lists, notRecorded(status), "The lists that match most will be here.");

  part("profiles").hidden = status.profiles.length === 0;
  show("profile-links", status.profiles, () => profileLinks(status.profiles, ""));
}

/**
 * @param {string[]} protocols
 * @param {string} device The name that the profile gives its device, or empty for none.
 */
export function profileLinks(protocols, device) {
  return protocols.map((protocol) => {
    const query = new URLSearchParams(device ? { protocol, device } : { protocol });
    const node = link(`api/v1/profile?${query}`, `DNS over ${protocol.toUpperCase()}`);
    node.className = "button";
    return node;
  });
}

/**
 * @param {import("./api.js").Activity} activity
 * @param {Status} status
 * @param {number} clients How many the top list holds.
 */
function showFigures({ queries, blocked, cache_hit_rate: hits, latency_ms: latency }, status,
  clients) {
  const rules = status.lists.reduce((sum, list) => sum + list.rules, 0);
  const sources = clients < 10 ? counted(clients, "device") : "10 or more devices";
  const figures = [
    ["Queries", count(queries), clients ? `from ${sources}` : `in ${period.label}`],
    ["Blocked", count(blocked),
      queries ? `${percent(blocked / queries)} of queries` : `${counted(rules, "rule")} ready`],
    ["Cache hit rate", percent(hits), `${counted(status.cache.entries, "answer")} held`],
    ["Average latency", milliseconds(latency.mean),
      latency.p95 === null ? "nothing timed yet" : `95% within ${milliseconds(latency.p95)}`],
  ];
  show("figures", figures, () => figures.map(([title, value, note]) => element("div", "card",
    element("dt", "", title), element("dd", "value", value), element("dd", "muted", note))));
}
