// Where queries go: the routes, the upstreams' health, and adding a provider or the router.
import { request } from "./api.js";
import { loadCatalogue } from "./directory.js";
import { badge, button, element, facts, onPress, part, show, toast } from "./dom.js";
import { addEntry, editEntry, loadEntries, originBadge, showHiddenEdits } from "./entries.js";
import { choiceField, linesField, textField } from "./fields.js";
import { count, counted, date, milliseconds } from "./format.js";

/** @typedef {import("./api.js").Entry} Entry */
/** @typedef {import("./api.js").Route} Route */
/** @typedef {import("./api.js").Upstream} Upstream */
/** @typedef {import("./entries.js").Editor} Editor */

/** @type {Editor} */
const routerEditor = {
  kind: "upstreams",
  title: "Add the router",
  intro: [element("p", "muted note", "Only the router knows names such as printer.lan, and what " +
    "your devices call themselves. pinion asks it for these alone, in clear text.")],
  fields: ({ url, match_domains: domains }) => [
    textField({ key: "url", label: "The router's address" }, url?.replace("udp://", ""),
      { required: true, inputMode: "url", placeholder: "192.168.1.1" }),
    linesField({
      key: "match_domains",
      label: "Domains",
      hint: "One a line. The one that ends in in-addr.arpa is for the devices' names.",
    }, domains, "lan"),
  ],
  encode: (changes) => changes.url ? { ...changes, url: asURL(changes.url) } : changes,
};

/** @param {string} text An address, with or without its scheme. */
function asURL(text) {
  if (text.includes("://")) return text;
  return /^[^[].*:.*:|^::/.test(text) ? `udp://[${text}]` : `udp://${text}`;
}

/** Starts from the usual place of a router in this host's network. */
async function addRouter() {
  /** @type {import("./api.js").Status} */
  const { addresses } = await request("GET", "status");
  const [a, b, c] = addresses.find((address) => /^(10|172|192\.168)\./.test(address))?.split(".") ??
    ["192", "168", "1"];
  const reverseZone = a === "10" ? "10.in-addr.arpa" : `${b}.${a}.in-addr.arpa`;
  await addEntry(routerEditor, "router",
    { url: `udp://${a}.${b}.${c}.1`, match_domains: ["lan", reverseZone] });
}

async function addProvider() {
  const [{ presets }, entries] = await Promise.all([loadCatalogue(), loadEntries("upstreams")]);
  const unused = presets.map(({ name }) => name)
    .filter((name) => !entries.some(({ value }) => value.url === name));
  await addEntry({
    kind: "upstreams",
    title: "Add a provider",
    nameHint: "Optional. The log calls the provider by it.",
    nameFor: ({ url }) => url,
    fields: ({ url }) => [choiceField({
      key: "url",
      label: "Provider",
      hint: "Each is encrypted and pinned. Queries are shared among your providers, so the " +
        "filter of a “family” one holds only if you remove the others.",
    }, url, unused.map((name) => [name, name]))],
  }, "", { url: unused[0] });
}

/** @param {Entry} entry */
function editUpstream(entry) {
  const { url, match_domains: domains } = entry.value;
  if (/^(udp|tcp):/.test(url) && domains?.length) return editEntry(routerEditor, entry);
  const intro = [element("p", "", "How it is reached and verified can be changed only in the " +
    "configuration file.")];
  return editEntry({ kind: "upstreams", title: "", intro, fields: () => [] }, entry);
}

/** @param {import("./api.js").Status} status */
export async function refreshUpstreams({ upstreams, routes }) {
  const entries = await loadEntries("upstreams");
  // Without conditions, the upstreams' cards say it all.
  part("routes").hidden = upstreams.every(({ reason }) => reason === null);
  show("routes", routes, () =>
    [element("div", "heading", element("h2", "", "Routes")), ...routes.map(routeRow)]);
  show("upstream-cards", [upstreams, entries], () => upstreams.map((upstream) =>
    card(upstream, entries.find(({ name }) => name === upstream.name))));
  await showHiddenEdits("upstream-edits", "upstreams");
}

/** @param {Route} route */
function routeRow({ domains, domain_count: total, group, state, upstreams, reason }) {
  const names = domains.length === 0 ? "Every other name" : firstFew(domains, total);
  const [label, tone, target] = {
    in_force: ["In force", "good", `Sent to ${upstreams.join(", ")}`],
    fails: ["Fails", "warning", "Sent nowhere"],
    next: ["Off", "", "Left to the next match"],
  }[state];
  return element("div", "row", badge(label, tone),
    element("div", "what stacked", element("b", "", group ? `${names}, for ${group}` : names),
      element("span", "", target), reason && element("span", "muted", reason)));
}

/**
 * @param {string[]} domains
 * @param {number} total
 */
function firstFew(domains, total) {
  const shown = domains.slice(0, 3);
  const others = total - shown.length;
  return shown.join(", ") + (others > 0 ? ` and ${count(others)} more` : "");
}

/** @param {Upstream} upstream */
function healthBadge({ in_force: isInForce, up, queries }) {
  if (!isInForce) return badge("Not in force", "warning");
  if (!up) return badge("Down", "bad");
  return queries ? badge("Up", "good") : badge("Not used yet", "");
}

/**
 * @param {Upstream} upstream
 * @param {Entry | undefined} entry
 */
function card(upstream, entry) {
  const { name, timings_ms: { connect, tls, query } } = upstream;
  const domains = upstream.match_domains.map((domain) =>
    domain === "learned" ? "the VPN's own domains" : domain);
  const refused = upstream.refused_domains.map(({ domain, reason }) => `“${domain}”: ${reason}`);
  /** @type {[string, number | null][]} */
  const timings = [["Query", query], ["Connect", connect], ["TLS", tls]];
  return element("article", "card item",
    element("div", "heading",
      element("div", "", element("h2", "", name), element("p", "muted", upstream.url),
        element("div", "badges", healthBadge(upstream), entry ? originBadge(entry) : null)),
      entry ? button("Open", "small", () => editUpstream(entry), `Open ${name}`) : null),
    facts([
      ["Answers for", domains.join(", ") || "every other name"],
      [upstream.in_force ? "In force" : "Because", upstream.reason],
      ["Learned", upstream.learned_domains.join(", ")],
      ["Refused", refused.join("; ")],
      ["Pins", pinStatus(upstream)],
      ["Queries", `${count(upstream.queries)} sent, ${counted(upstream.errors, "error")}`],
    ]),
    upstream.last_error !== null && !upstream.up && element("p", "problem", upstream.last_error),
    element("dl", "counts", ...timings.map(([term, value]) =>
      element("div", "", element("dt", "", term), element("dd", "", milliseconds(value))))));
}

/** @param {Upstream} upstream */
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

onPress("add-provider", addProvider);
onPress("add-router", addRouter);
onPress("flush", async () => {
  const { removed } = await request("POST", "flush");
  toast(`Removed ${counted(removed, "answer")} from the cache.`);
});
