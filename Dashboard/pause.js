// The pause button, and the notices above every view with their countdowns.
import { request } from "./api.js";
import { attempt, button, element, find, part, show } from "./dom.js";
import { countdown, counted } from "./format.js";

/** @typedef {import("./api.js").Status} Status */
/** @typedef {{text: string, tone: string, seconds?: number, action?: [string, Action]}} Notice */
/** @typedef {() => Promise<unknown>} Action */

const dialog = find("pause-dialog", HTMLDialogElement);
const target = find("pause-client", HTMLSelectElement);

/** @type {Status | null} */
let status = null;
/** Counting from here rather than to a time of day, because the two clocks may differ. */
let receivedAt = 0;

/** @param {Status} latest */
export function showState(latest) {
  [status, receivedAt] = [latest, performance.now()];
  const list = notices(latest);
  show("notices", list.map(({ text }) => text), () => list.map(({ text, tone, action }) =>
    element("div", `banner ${tone}`, element("span", "", text, element("b", "countdown")),
      action ? button(action[0], "small", action[1]) : null)));
  tick();
}

/**
 * @param {Status} status
 * @returns {Notice[]}
 */
function notices({ pauses, portal, problems, upstreams, query_log: log }) {
  /** @type {Notice[]} */
  const list = pauses.map(({ client, client_name: name, remaining_seconds: seconds }) => ({
    text: `Blocking is paused for ${name || client || "everyone"}. It starts again in `,
    tone: "warning",
    seconds,
    action: ["Resume", () => request("POST", "resume", { client: client || "" })],
  }));
  if (portal) {
    list.push({
      text: `Portal mode: names go in clear text to ${portal.resolvers.join(", ")}. It ends in `,
      tone: "bad",
      seconds: portal.remaining_seconds,
      action: ["End now", () => request("DELETE", "portal")],
    });
  }
  list.push(...problems.map(({ message }) => ({ text: message, tone: "bad" })));
  const down = upstreams.filter(({ up }) => !up).map(({ name }) => name);
  if (down.length > 0) {
    list.push({ text: `Not answering: ${down.join(", ")}.`, tone: "bad" });
  }
  if (log.error !== null) {
    const lost = `${counted(log.dropped, "entry")} lost`;
    list.push({ text: `The query log has a problem: ${log.error} (${lost}).`, tone: "warning" });
  }
  return list;
}

function tick() {
  if (!status) return;
  const left = (/** @type {number} */ seconds) =>
    countdown(seconds - (performance.now() - receivedAt) / 1000);
  const fields = part("notices").querySelectorAll(".countdown");
  notices(status).forEach(({ seconds }, index) => {
    fields[index].textContent = seconds === undefined ? "" : left(seconds);
  });
  const everyone = status.pauses.find(({ client }) => client === null);
  const state = part("state");
  state.textContent = everyone ? `Paused ${left(everyone.remaining_seconds)}` : "Blocking";
  state.className = `badge ${everyone ? "warning" : "good"}`;
}

setInterval(tick, 250);

part("pause").addEventListener("click", () => {
  const caller = status ? status.caller : "";
  const known = Array.from(find("clients", HTMLDataListElement).options)
    .filter(({ value }) => value !== caller);
  target.replaceChildren(new Option("Everyone", ""), new Option(`This device (${caller})`, caller),
    ...known.map(({ label, value }) => new Option(label || value, value)));
  dialog.returnValue = "";
  dialog.showModal();
});

dialog.addEventListener("close", () => {
  const duration = dialog.returnValue;
  if (duration) attempt(() => request("POST", "pause", { duration, client: target.value }));
});
