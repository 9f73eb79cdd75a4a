// Where answers and rules come from: the upstreams and the lists.
import { request } from "./api.js";
import { attempt, badge, element, emptyState, facts, part, show, toast } from "./dom.js";
import { count, counted, date, length, milliseconds } from "./format.js";

/** @typedef {import("./api.js").Status} Status */

/** @param {Status} status */
export async function refreshUpstreams({ upstreams }) {
  show("upstream-cards", upstreams, () => upstreams.map(upstreamCard));
}

/** @param {Status} status */
export async function refreshLists({ lists }) {
  show("list-cards", lists, () => lists.length > 0 ? lists.map(listCard) : [element("div", "card",
    emptyState("No lists", "Add some under blocking.lists in the configuration, such as builtin."),
  )]);
}

/** @param {import("./api.js").Upstream} upstream */
function upstreamCard(upstream) {
  const { connect, tls, query } = upstream.timings_ms;
  const health = !upstream.up ? badge("Down", "bad")
    : upstream.queries ? badge("Up", "good") : badge("Not used yet", "");
  return card(upstream.name, upstream.url, health,
    facts([
      ["Answers for", upstream.match_domains.join(", ") || "every other name"],
      ["Pins", pinStatus(upstream)],
      ["Queries", `${count(upstream.queries)} sent, ${counted(upstream.errors, "error")}`],
    ]),
    upstream.last_error !== null && !upstream.up && element("p", "problem", upstream.last_error),
    counts([
      ["Query", milliseconds(query)], ["Connect", milliseconds(connect)],
      ["TLS handshake", milliseconds(tls)],
    ]));
}

/** @param {import("./api.js").Upstream} upstream */
function pinStatus({ encrypted, pins }) {
  if (!encrypted) return element("span", "problem", "None: queries travel in clear text");
  if (pins.state === "none") return "None: the certificate is checked as usual";
  if (pins.state === "expired") {
    return element("span", "problem", "Expired: the certificate is checked as usual");
  }
  const until = pins.expire === null ? "" : ` until ${date(pins.expire)}`;
  const mode = pins.state === "enforced" ? "enforced" : "reported only";
  return element("span", "", `${counted(pins.count, "pin")}, ${mode}${until}`,
    pins.failures > 0 && element("span", "problem", ` · ${counted(pins.failures, "failure")}`));
}

/** @param {import("./api.js").List} list */
function listCard(list) {
  const health = list.updating ? badge("Updating", "") : !list.loaded ? badge("Not loaded", "bad")
    : list.last_error === null ? badge("In force", "good") : badge("Update failed", "warning");
  return card(list.name, list.source === list.name ? "" : list.source, health,
    facts([
      ["Updated", list.age_seconds !== null && `${length(list.age_seconds)} ago`],
      ["Format", list.format],
    ]),
    list.last_error !== null && element("p", "problem", list.last_error),
    counts([
      ["Rules", count(list.rules)], ["Hits", count(list.hits)],
      ["Skipped", count(list.skipped)], ["Errors", count(list.failures)],
    ]));
}

/**
 * @param {string} title
 * @param {string} subtitle
 * @param {Node} health
 * @param {import("./dom.js").Child[]} content
 */
function card(title, subtitle, health, ...content) {
  const names = element("div", "", element("h2", "", title), element("p", "muted", subtitle));
  return element("article", "card item", element("div", "heading", names, health), ...content);
}

/** @param {[string, string][]} pairs */
function counts(pairs) {
  return element("dl", "counts", ...pairs.map(([term, value]) =>
    element("div", "", element("dt", "", term), element("dd", "", value))));
}

part("flush").addEventListener("click", () => attempt(async () => {
  const { removed } = await request("POST", "flush");
  toast(`Removed ${counted(removed, "answer")} from the cache.`);
}));

part("update-lists").addEventListener("click", () => attempt(async () => {
  await request("POST", "lists/update");
  toast("Checking the subscribed lists for updates.");
}));
