// Moving between views, and keeping the open one fresh.
import { refreshAccess } from "./access.js";
import { request, RequestError } from "./api.js";
import { refreshBackup } from "./backup.js";
import { refreshBlocking, showConfiguredRules } from "./blocking.js";
import { refreshDeviceSettings } from "./device-settings.js";
import { openDevice, openedDevice, refreshDevice } from "./device.js";
import { openDevices, refreshDevices } from "./devices.js";
import { markCurrent, onPress, part } from "./dom.js";
import { readOnlyReason, setEditable } from "./entries.js";
import { capitalised, length } from "./format.js";
import { editGroup, refreshGroups } from "./groups.js";
import "./import.js";
import { refreshLists } from "./lists.js";
import { showState } from "./notices.js";
import { openOverview, overviewSeconds, refreshOverview } from "./overview.js";
import { askForPause } from "./pause-dialog.js";
import { openQueries, refreshQueries } from "./queries.js";
import { refreshRecords } from "./records.js";
import { showRequestCount } from "./requests.js";
import { askForRule } from "./rule-dialog.js";
import { refreshRules } from "./rules.js";
import { followLoginLink, showSignedIn } from "./sign-in.js";
import { refreshUpstreams } from "./upstreams.js";
import { openWhy, refreshWhy } from "./why.js";

/**
 * @typedef {object} View
 * @property {(status: import("./api.js").Status) => Promise<unknown>} refresh
 * @property {(parameters: URLSearchParams) => void} [open]
 * @property {() => number} seconds Between refreshes.
 * @property {string} [tab] The view whose tab stands for this one.
 */

/** @type {Map<string, View>} */
const views = new Map([
  ["overview", { refresh: refreshOverview, open: openOverview, seconds: overviewSeconds }],
  ["devices", { refresh: refreshDevices, open: openDevices, seconds: () => 10 }],
  ["device", { refresh: refreshDevice, open: openDevice, seconds: () => 10, tab: "devices" }],
  ["queries", { refresh: refreshQueries, open: openQueries, seconds: () => 2 }],
  ["why", { refresh: refreshWhy, open: openWhy, seconds: () => 30 }],
  ["rules", {
    refresh: () => Promise.all([refreshRules(), showConfiguredRules(editGroup)]), seconds: () => 15,
  }],
  ["settings", { refresh: async () => {}, seconds: () => 30, tab: "settings" }],
  ["groups", { refresh: refreshGroups, seconds: () => 10, tab: "settings" }],
  ["lists", { refresh: refreshLists, seconds: () => 5, tab: "settings" }],
  ["blocking", { refresh: refreshBlocking, seconds: () => 30, tab: "settings" }],
  ["named", { refresh: refreshDeviceSettings, seconds: () => 10, tab: "settings" }],
  ["records", { refresh: refreshRecords, seconds: () => 10, tab: "settings" }],
  ["upstreams", { refresh: refreshUpstreams, seconds: () => 5, tab: "settings" }],
  ["access", { refresh: refreshAccess, seconds: () => 5, tab: "settings" }],
  ["import", { refresh: async () => {}, seconds: () => 30, tab: "settings" }],
  ["backup", { refresh: refreshBackup, seconds: () => 10, tab: "settings" }],
]);

let current = "overview";
let timer = 0;
let turns = 0;

async function navigate() {
  await followLoginLink();
  const [name, query] = location.hash.slice(1).split("?");
  current = views.has(name) ? name : "overview";
  for (const [id, view] of views) {
    // With the bare name as its ID, the browser would scroll to a view, past the notices.
    part(`${id}-view`).hidden = id !== current;
    if (id === current) part(`${id}-view`).setAttribute("aria-busy", "true");
    if (id === current && view.open) view.open(new URLSearchParams(query));
  }
  markCurrent("nav a", `#${views.get(current)?.tab ?? current}`);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const title = part(`${current}-view`).querySelector("h1:not([id])")?.textContent;
  document.title = `${title ?? capitalised(current)} · pinion`;
  scrollTo(0, 0);
  refresh();
}

/** A page that nobody is looking at asks nothing, so that the proxy can stay idle. */
async function refresh() {
  clearTimeout(timer);
  turns += 1;
  const turn = turns;
  const view = views.get(current);
  if (document.hidden || !view) return;
  let seconds = view.seconds();
  try {
    /** @type {import("./api.js").Status} */
    const status = await request("GET", "status");
    if (turn !== turns) return;
    showSignedIn(true);
    showState(status);
    showRequestCount(status);
    setEditable(status.editing);
    part("read-only").hidden = status.editing || view.tab !== "settings" || current === "access";
    part("about").textContent = `pinion ${status.version} · up ${length(status.uptime_seconds)}` +
      ` · ${Math.round(status.memory_bytes / 1e6)}\u00a0MB`;
    await view.refresh(status);
    if (turn === turns) part(`${current}-view`).removeAttribute("aria-busy");
    showProblem("");
    const countdowns = [...status.pauses, ...status.portal ? [status.portal] : []];
    seconds = Math.min(seconds, ...countdowns.map((item) => item.remaining_seconds + 0.1));
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    if (error.status === 401) {
      showProblem("");
      if (turn === turns) await showSignedIn(false);
      return;
    }
    showProblem(`${error.message} Trying again…`);
    seconds = 3;
  }
  if (turn === turns) refreshAfter(seconds);
}

/** @param {number} seconds */
function refreshAfter(seconds) {
  clearTimeout(timer);
  timer = setTimeout(refresh, seconds * 1000);
}

/** @param {string} message */
function showProblem(message) {
  Object.assign(part("offline"), { textContent: message, hidden: !message });
  // The badge would go on saying that pinion is blocking.
  part("state").classList.toggle("unknown", message !== "");
}

part("read-only").textContent = readOnlyReason;
onPress("pause", () => askForPause(openedDevice()));
for (const action of ["allow", "block"]) {
  onPress(`rules-${action}`, () => askForRule(action, { client: "" }));
}
onPress("sign-out", () => request("DELETE", "session"));
addEventListener("hashchange", navigate);
addEventListener("pinion-change", refresh);
document.addEventListener("visibilitychange", refresh);
navigate();
