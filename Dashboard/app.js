// Signing in, moving between views, and keeping the open one fresh.
import { request, RequestError } from "./api.js";
import { attempt, find, part, show } from "./dom.js";
import { capitalised, length } from "./format.js";
import { refreshOverview } from "./overview.js";
import { showState } from "./pause.js";
import { openQueries, refreshQueries } from "./queries.js";
import { refreshRules } from "./rules.js";
import { refreshLists, refreshUpstreams } from "./sources.js";
import { openWhy, refreshWhy } from "./why.js";

/**
 * @typedef {object} View
 * @property {(status: import("./api.js").Status) => Promise<void>} refresh
 * @property {(parameters: URLSearchParams) => void} [open]
 * @property {number} seconds Between refreshes.
 */

/** @type {Map<string, View>} */
const views = new Map([
  ["overview", { refresh: refreshOverview, seconds: 5 }],
  ["queries", { refresh: refreshQueries, open: openQueries, seconds: 2 }],
  ["why", { refresh: refreshWhy, open: openWhy, seconds: 30 }],
  ["rules", { refresh: refreshRules, seconds: 5 }],
  ["upstreams", { refresh: refreshUpstreams, seconds: 5 }],
  ["lists", { refresh: refreshLists, seconds: 5 }],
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
  for (const tab of document.querySelectorAll("nav a")) {
    if (tab.getAttribute("href") === `#${current}`) tab.setAttribute("aria-current", "page");
    else tab.removeAttribute("aria-current");
  }
  document.title = `${capitalised(current)} · pinion`;
  scrollTo(0, 0);
  refresh();
}

/** A page that nobody is looking at asks nothing, so that the proxy can stay idle. */
async function refresh() {
  clearTimeout(timer);
  const [view, turn] = [views.get(current), ++turns];
  if (document.hidden || !view) return;
  let seconds = view.seconds;
  try {
    /** @type {import("./api.js").Status} */
    const status = await request("GET", "status");
    if (turn !== turns) return;
    showSignedIn(true);
    showState(status);
    part("about").textContent = `pinion ${status.version} · up ${length(status.uptime_seconds)}` +
      ` · ${Math.round(status.memory_bytes / 1e6)} MB`;
    await Promise.all([view.refresh(status), refreshClients()]);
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

/** The clients that the filters and the pause dialog suggest. */
async function refreshClients() {
  /** @type {import("./api.js").Top} */
  const { clients } = await request("GET", "top", { limit: "50" });
  const choices = clients.map(({ client, client_name: name }) => [name || client, client]).sort();
  show("clients", choices, () => choices.map(([label, value]) => new Option(label, value)));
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

part("sign-out").addEventListener("click", () => attempt(() => request("DELETE", "session")));
addEventListener("hashchange", navigate);
addEventListener("pinion-change", refresh);
document.addEventListener("visibilitychange", refresh);
navigate();
