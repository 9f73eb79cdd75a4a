// The page at /help: a device's own blocked names, each with a way to allow it or to ask for it.
import { attempt, badge, button, element, emptyState, part, show, toast } from "./dom.js";
import { length } from "./format.js";

/**
 * @typedef {object} Report
 * @property {string[]} names
 * @property {"allow" | "ask"} mode
 * @property {string | null} device
 * @property {{name: string, reason: string}[]} locked
 * @property {{name: string, remaining_seconds: number | null}[]} allowed
 * @property {string[]} waiting
 */

/** The names on show. Only Refresh sorts them again, so that none moves under a finger. */
let order = /** @type {string[]} */ ([]);

/**
 * @param {string} route
 * @param {object} [body]
 */
async function call(route, body) {
  const options = body && {
    method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body),
  };
  const response = await fetch(`help/${route}`, options).catch(() => {
    throw new Error("pinion is not answering. Check that this device is on the home network.");
  });
  if (response.status === 404) throw new Error("Self-service is off for this device now.");
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error ?? "That did not work. Try again in a moment.");
  return answer;
}

/** @param {string} name */
async function allow(name) {
  const { status } = await call("allow", { name });
  toast(status === "allowed"
    ? "Allowed. Now load the site again."
    : "Asked. This page will show when it is allowed.");
  await refresh();
}

/**
 * What a row says and offers.
 * @param {string} name
 * @param {Report} report
 */
function describe(name, { mode, locked, allowed, waiting }) {
  const lock = locked.find((entry) => entry.name === name);
  if (lock) return { name, note: lock.reason, state: "Blocked", tone: "" };
  const seconds = allowed.find((entry) => entry.name === name)?.remaining_seconds;
  if (seconds !== undefined) {
    const note = seconds === null ? "For good" : `${length(seconds)} left`;
    return { name, note, state: "Allowed", tone: "good" };
  }
  if (waiting.includes(name)) {
    return { name, note: "Your request was sent.", state: "Waiting", tone: "warning" };
  }
  return mode === "allow"
    ? { name, action: "Allow", label: `Allow ${name} for an hour` }
    : { name, action: "Ask", label: `Ask for ${name}` };
}

/** @param {ReturnType<typeof describe>} entry */
function row({ name, note, state, tone, action, label }) {
  const text = element("div", "", element("strong", "", name));
  if (note) text.append(element("span", "muted note", note));
  const control = action
    ? button(action, "primary", () => allow(name), label)
    : badge(state ?? "", tone ?? "");
  return element("li", "block", text, control);
}

/** @param {Report} report */
function draw(report) {
  const offer = report.mode === "allow" ? "allow it for an hour" : "ask for it to be allowed";
  part("intro").textContent = `pinion blocks ads and trackers for ${report.device ?? "this device"}`
    + `, and now and then a site needs one of them. Find its name below, and ${offer}.`;
  const names = [...report.names, ...report.waiting, ...report.allowed.map(({ name }) => name)];
  order = [...new Set([...order.filter((name) => names.includes(name)), ...names])];
  const entries = order.map((name) => describe(name, report));
  const advice = "Open the site that does not work, then come back here.";
  show("blocked", entries, () => entries.length > 0
    ? entries.map(row)
    : [element("li", "", emptyState("Nothing was blocked", advice))]);
}

async function refresh() {
  let trouble = "";
  try {
    draw(await call("blocked"));
  } catch (error) {
    trouble = error instanceof Error ? error.message : `${error}`;
  }
  Object.assign(part("trouble"), { textContent: trouble, hidden: !trouble });
}

function startOver() {
  order = [];
  attempt(refresh);
}

part("refresh").addEventListener("click", startOver);
document.addEventListener("visibilitychange", () => document.hidden || startOver());
setInterval(() => document.hidden || attempt(refresh), 5000);
startOver();
