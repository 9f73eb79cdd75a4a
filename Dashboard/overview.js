// The figures, the chart and the top counts.
import { request } from "./api.js";
import { drawChart } from "./chart.js";
import { refreshChecklist } from "./checklist.js";
import { devicePage } from "./directory.js";
import { address, attempt, element, link, markCurrent, part, show } from "./dom.js";
import { count, counted, milliseconds, percent } from "./format.js";
import { noQueries, notRecorded, showRanking, showTopNames } from "./rankings.js";
import { showReplicas } from "./replicas.js";
import { refreshRequests } from "./requests.js";

/** @typedef {import("./api.js").Status} Status */

// Ranking a week's names reads every row, so the long periods are seldom refreshed.
const lastDay = { name: "", since: "24h", label: "24 hours", seconds: 5 };
const periods = [
  lastDay,
  { name: "week", since: "7d", label: "7 days", seconds: 300 },
  { name: "month", since: "30d", label: "30 days", seconds: 300 },
];

let period = lastDay;

export const overviewSeconds = () => period.seconds;

/** @param {URLSearchParams} parameters */
export function openOverview(parameters) {
  period = periods.find(({ name }) => name === parameters.get("period")) ?? lastDay;
  part("overview-title").textContent = `Last ${period.label}`;
  part("rankings").classList.add("outdated");
  markCurrent("#periods a", address("overview", { period: period.name }));
}

/** @param {Status} status */
export async function refreshOverview(status) {
  const { since } = period;
  showReplicas(status);
  /** @type {import("./api.js").Activity} */
  const activity = await request("GET", "activity", { since });
  await Promise.all([refreshRequests(status), refreshChecklist(status, activity.queries)]);
  if (since !== period.since) return;
  drawChart(activity, period.label, noQueries(status));
  showFigures(activity, status);

  /** @type {import("./api.js").Top} */
  const top = await request("GET", "top", { since });
  if (since !== period.since) return;
  part("rankings").classList.remove("outdated");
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
    // A refusal, as for a name that the certificate lacks, would otherwise open as a page of JSON.
    node.addEventListener("click", (event) => {
      event.preventDefault();
      attempt(() => request("GET", "profile", { protocol, device })
        .then(() => location.assign(node.href)));
    });
    return node;
  });
}

/**
 * @param {import("./api.js").Activity} activity
 * @param {Status} status
 */
function showFigures({ queries, blocked, cache_hit_rate: hits, latency_ms: latency }, status) {
  const rules = status.lists.reduce((sum, list) => sum + list.rules, 0);
  const figures = [
    ["Queries", count(queries), `in ${period.label}`],
    ["Blocked", count(blocked),
      queries ? `${percent(blocked / queries)} of queries` : `${counted(rules, "rule")} ready`],
    ["Cache hit rate", percent(hits), `${counted(status.cache.entries, "answer")} held`],
    ["Average latency", milliseconds(latency.mean),
      latency.p95 === null ? "nothing timed yet" : `95% within ${milliseconds(latency.p95)}`],
  ];
  show("figures", figures, () => figures.map(([title, value, note]) => element("div", "card",
    element("dt", "", title), element("dd", "value", value), element("dd", "muted", note))));
}
