// Signing in, moving between views, and keeping the open one fresh.
import { request, RequestError } from "./api.js";
import { openDevice, openedDevice, refreshDevice } from "./device.js";
import { openDevices, refreshDevices } from "./devices.js";
import { attempt, find, markCurrent, part } from "./dom.js";
import { capitalised, length } from "./format.js";
import { showState } from "./notices.js";
import { openOverview, overviewSeconds, refreshOverview } from "./overview.js";
import { askForPause } from "./pause-dialog.js";
import { openQueries, refreshQueries } from "./queries.js";
import { askForRule } from "./rule-dialog.js";
import { refreshRules } from "./rules.js";
import { refreshLists, refreshUpstreams } from "./sources.js";
import { openWhy, refreshWhy } from "./why.js";

/**
 * @typedef {object} View
 * @property {(status: import("./api.js").Status) => Promise<void>} refresh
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
  ["rules", { refresh: refreshRules, seconds: () => 5 }],
  ["upstreams", { refresh: refreshUpstreams, seconds: () => 5 }],
  ["lists", { refresh: refreshLists, seconds: () => 5 }],
]);

let current = "overview";
let timer = 0;
let turns = 0;

function navigate() {
  const [name, query] = location.hash.slice(1).split("?");
  current = views.has(name) ? name : "overview";
  for (const [id, view] of views) {
    // With the bare name as its ID, the browser would scroll to a view, past the notices.
    part(`${id}-view`).hidden = id !== current;
    if (id === current && view.open) view.open(new URLSearchParams(query));
  }
  markCurrent("nav a", `#${views.get(current)?.tab ?? current}`);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.title = `${capitalised(current)} · pinion`;
  scrollTo(0, 0);
  refresh();
}

/** A page that nobody is looking at asks nothing, so that the proxy can stay idle. */
async function refresh() {
  clearTimeout(timer);
  const [view, turn] = [views.get(current), ++turns];
  if (document.hidden || !view) return;
  let seconds = view.seconds();
  try {
    /** @type {import("./api.js").Status} */
    const status = await request("GET", "status");
    if (turn !== turns) return;
    showSignedIn(true);
    showState(status);
    part("about").textContent = `pinion ${status.version} · up ${length(status.uptime_seconds)}` +
      ` · ${Math.round(status.memory_bytes / 1e6)} MB`;
    await view.refresh(status);
    showProblem("");
    const countdowns = [...status.pauses, ...status.portal ? [status.portal] : []];
    seconds = Math.min(seconds, ...countdowns.map((item) => item.remaining_seconds + 0.1));
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    if (error.status === 401) return showSignedIn(false);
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
}

/** @param {boolean} isSignedIn */
function showSignedIn(isSignedIn) {
  const isAsking = !isSignedIn && part("login").hidden;
  part("app").hidden = !isSignedIn;
  part("login").hidden = isSignedIn;
  if (!isSignedIn) showProblem("");
  if (isAsking) part("token").focus();
}

part("login").addEventListener("submit", async (event) => {
  event.preventDefault();
  const token = find("token", HTMLInputElement);
  part("login-error").textContent = await request("POST", "session", { token: token.value.trim() })
    .then(() => token.value = "", (error) => error.message);
});

part("pause").addEventListener("click", () => attempt(() => askForPause(openedDevice())));
for (const action of ["allow", "block"]) {
  part(`rules-${action}`).addEventListener("click",
    () => attempt(() => askForRule(action, { client: "" })));
}
part("sign-out").addEventListener("click", () => attempt(() => request("DELETE", "session")));
addEventListener("hashchange", navigate);
addEventListener("pinion-change", refresh);
document.addEventListener("visibilitychange", refresh);
navigate();
