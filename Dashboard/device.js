// One device's page: who it is, what it asked for, and what a parent can do about it.
import { request } from "./api.js";
import { showDeviceSettings } from "./device-settings.js";
import { isPaused, lastActivity } from "./devices.js";
import { deviceName, findDevice, findService, loadDevices, stopsService } from "./directory.js";
import {
  address, badge, button, element, facts, find, onPress, part, show, showEmptyState,
} from "./dom.js";
import { loadEntries } from "./entries.js";
import { ago, capitalised, count, counted } from "./format.js";
import { profileLinks } from "./overview.js";
import { askForPause } from "./pause-dialog.js";
import { couldBeTapped, queryRow } from "./queries.js";
import { notRecorded, showTopNames } from "./rankings.js";
import { askForRule } from "./rule-dialog.js";
import { addRule, loadRules, showRules, term } from "./rules.js";

/** @typedef {import("./api.js").Device} Device */
/** @typedef {import("./api.js").Query} Query */
/** @typedef {import("./api.js").Rule} Rule */
/** @typedef {import("./api.js").Service} Service */
/** @typedef {import("./api.js").Status} Status */
/** @typedef {{top: import("./api.js").Top, latest: Query[], blocked: Query[]}} History */

const extraMinutes = 30;

/** The device as the page's address names it. */
let client = "";

/** The device whose page is open, or empty. */
export const openedDevice = () => part("device-view").hidden ? "" : client;

/** @param {URLSearchParams} parameters */
export function openDevice(parameters) {
  client = parameters.get("id") ?? "";
  // Until they are redrawn, the buttons are another device's.
  part("device-details").hidden = true;
  part("no-device").hidden = true;
  for (const id of ["device-name", "device-edit", "device-queries"]) show(id, null, () => []);
}

/** @param {Status} status */
export async function refreshDevice(status) {
  const wanted = client;
  const [devices, rules, groups] = await Promise.all(
    [loadDevices(), loadRules(), loadEntries("groups")]);
  const device = findDevice(devices, wanted);
  const history = await loadHistory(device, status);
  if (wanted !== client) return;
  part("device-details").hidden = !device;
  part("no-device").hidden = Boolean(device);
  const name = device ? deviceName(device) : wanted;
  const paused = device && isPaused(device, status);
  show("device-name", [name, paused],
    () => [element("span", "", name), ...paused ? [badge("Paused", "warning")] : []]);
  part("device-edit").hidden = !device;
  if (!device) {
    showEmptyState("no-device",
      ["No such device", "It may have another name now, or not have been seen for a long time."]);
    return;
  }
  const own = rules.filter((rule) => rule.client === device.id);
  showDeviceSettings(device, groups);
  showFacts(device, status);
  showServices(device, history.blocked, own);
  showRules("device-rules", own,
    ["None", "A rule for this device beats one for its group or for everyone."]);
  showTopNames("device-top", history.top, notRecorded(status, "clients", "names"), device.id);
  showLog(device, history.latest, status);
  showProfile(device, status.profiles);
}

/**
 * @param {Device | undefined} device
 * @param {Status} status
 * @returns {Promise<History>}
 */
async function loadHistory(device, status) {
  if (!device || notRecorded(status, "clients")) {
    const top = { names: [], blocked: [], clients: [], lists: [], names_since: null };
    return { top, latest: [], blocked: [] };
  }
  const filter = { client: device.id };
  const [top, latest, blocked] = await Promise.all([
    request("GET", "top", filter),
    request("GET", "queries", { ...filter, limit: "10" }),
    request("GET", "queries", { ...filter, result: "blocked", since: "24h", limit: "500" }),
  ]);
  return { top, latest: latest.queries, blocked: blocked.queries };
}

/**
 * @param {Device} device
 * @param {Status} status
 */
function showFacts(device, status) {
  /** @type {[string, string | null][]} */
  const schedules = status.groups.filter(({ name }) => device.groups.includes(name))
    .map(({ name, schedule }) => [capitalised(name), schedule && schedule.replace(/; /g, "\n")]);
  const counts = `${counted(device.queries ?? 0, "query")}, ${count(device.blocked ?? 0)} blocked`;
  /** @type {[string, string | null | false][]} */
  const pairs = [
    ["Groups now", device.groups.join(", ") || "none"],
    ...schedules,
    ["Last active", lastActivity(device, status)],
    ["24 hours", !notRecorded(status, "clients") && counts],
    ["Addresses", device.addresses.join("\n")],
    ["MAC", device.mac],
  ];
  show("device-facts", pairs, () => [facts(pairs)]);
}

/**
 * The services that were blocked lately or are open for a while, each a tap from more time.
 * @param {Device} device
 * @param {Query[]} blocked Newest first.
 * @param {Rule[]} rules
 */
function showServices(device, blocked, rules) {
  /** @type {Map<Service, string>} */
  const notes = new Map();
  for (const query of blocked) {
    const service = findService(query.service);
    if (!service || notes.has(service) || !stopsService(query.rule, service)) continue;
    notes.set(service, `blocked ${ago(query.time)}`);
  }
  for (const rule of rules) {
    const service = findService(rule.service);
    if (!service || rule.action !== "allow") continue;
    if (rule.remaining_seconds === null) notes.delete(service);
    else notes.set(service, `open, ${term(rule)}`);
  }
  // By title, so that a button does not move as a finger comes down on it.
  const entries = [...notes].sort(([left], [right]) => left.title.localeCompare(right.title));
  const label = `${extraMinutes} more minutes`;
  part("device-services-card").hidden = entries.length === 0;
  show("device-services", [device.id, entries], () => entries.map(([service, note]) =>
    element("div", "row",
      element("span", "what", element("b", "", service.title), element("span", "muted", note)),
      button(label, "small", () => extend(device, service), `${label} of ${service.title}`))));
}

/**
 * Opens a service for a while, on top of any time that is left.
 * @param {Device} device
 * @param {Service} service
 */
async function extend(device, service) {
  const running = (await loadRules()).find((rule) =>
    rule.client === device.id && rule.service === service.name && rule.action === "allow");
  const seconds = (running?.remaining_seconds ?? 0) + extraMinutes * 60;
  await addRule(
    { action: "allow", service: service.name, client: device.id, duration: `${seconds}s` });
}

/**
 * @param {Device} device
 * @param {Query[]} queries
 * @param {Status} status
 */
function showLog(device, queries, status) {
  if (couldBeTapped(part("device-queries"))) return;
  const isEmpty = queries.length === 0;
  show("device-queries", queries, () => queries.map(queryRow));
  part("device-query-table").hidden = isEmpty;
  showEmptyState("device-no-queries", isEmpty &&
    (notRecorded(status, "clients") ?? ["No queries", "The log has none from this device."]));
  const all = find("device-log", HTMLAnchorElement);
  all.href = address("queries", { client: device.id });
  all.hidden = isEmpty;
}

/**
 * @param {Device} device
 * @param {string[]} protocols
 */
function showProfile({ tag, configured }, protocols) {
  part("device-profile").hidden = protocols.length === 0;
  const step = configured ? "press Edit" : "name the device";
  part("device-profile-advice").textContent = tag
    ? "Open one in Safari on the device. pinion then knows it wherever it connects from."
    : `For a profile of its own, ${step} and add the line device:NAME. ` +
      "Choose a NAME that is hard to guess.";
  show("device-profile-links", [tag, protocols], () => tag ? profileLinks(protocols, tag) : []);
}

onPress("device-pause", () => askForPause(client));
for (const action of ["allow", "block"]) {
  onPress(`device-${action}`, () => askForRule(action, { client }));
}
