// The notices above every view, with their countdowns.
import { request } from "./api.js";
import { button, element, part, show } from "./dom.js";
import { countdown, counted } from "./format.js";

/** @typedef {import("./api.js").Status} Status */
/** @typedef {{text: string, tone: string, seconds?: number, action?: [string, Action]}} Notice */
/** @typedef {() => Promise<unknown>} Action */

/** More paused devices than this share one notice. */
const pauseNoticeLimit = 3;

/** @type {Status | null} */
let status = null;
/** @type {Notice[]} */
let shown = [];
/** Counting from here rather than to a time of day, because the two clocks may differ. */
let receivedAt = 0;

/** @param {Status} latest */
export function showState(latest) {
  status = latest;
  receivedAt = performance.now();
  shown = notices(latest);
  const version = [shown.map(({ text }) => text), latest.pauses.map((pause) => pause.device_id)];
  show("notices", version, () => shown.map(({ text, tone, action }) =>
    element("div", `banner ${tone}`, element("span", "", text, element("b", "countdown")),
      action ? button(action[0], "small", action[1]) : null)));
  tick();
}

/**
 * @param {Status} status
 * @returns {Notice[]}
 */
function notices({ pauses, portal, problems, upstreams, query_log: log }) {
  const list = pauseNotices(pauses);
  if (portal) {
    list.push({
      text: `Portal mode: names go in clear text to ${portal.resolvers.join(", ")}. It ends in `,
      tone: "bad",
      seconds: portal.remaining_seconds,
      action: ["End now", () => request("DELETE", "portal")],
    });
  }
  // Several would push every view off a phone's screen.
  if (problems.length > 1 && part("overview-view").hidden) {
    list.push({
      text: `${problems.length} problems need a look.`,
      tone: "bad",
      action: ["Show", async () => location.assign("#overview")],
    });
  } else {
    list.push(...problems.map(({ message }) => ({ text: message, tone: "bad" })));
  }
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

/**
 * @param {import("./api.js").Pause[]} pauses
 * @returns {Notice[]}
 */
function pauseNotices(pauses) {
  const resume = (/** @type {string | null} */ id) =>
    request("POST", "resume", { client: id ?? "" });
  const devices = pauses.filter(({ client }) => client !== null);
  const isMany = devices.length > pauseNoticeLimit;
  /** @type {Notice[]} */
  const list = pauses.filter((pause) => !isMany || !devices.includes(pause)).map((pause) => ({
    text: `Blocking is paused for ${pause.client_name || pause.client || "everyone"}. ` +
      "It starts again in ",
    tone: "warning",
    seconds: pause.remaining_seconds,
    action: ["Resume", () => resume(pause.device_id)],
  }));
  if (!isMany) return list;
  return [...list, {
    text: `Blocking is paused for ${devices.length} devices. The last pause ends in `,
    tone: "warning",
    seconds: Math.max(...devices.map((pause) => pause.remaining_seconds)),
    action: ["Resume all", () => resume(null)],
  }];
}

function tick() {
  if (!status) return;
  const left = (/** @type {number} */ seconds) =>
    countdown(seconds - (performance.now() - receivedAt) / 1000);
  const fields = part("notices").querySelectorAll(".countdown");
  shown.forEach(({ seconds }, index) => {
    fields[index].textContent = seconds === undefined ? "" : left(seconds);
  });
  const everyone = status.pauses.find(({ client }) => client === null);
  const state = part("state");
  state.textContent = everyone ? `Paused ${left(everyone.remaining_seconds)}` : "Blocking";
  state.classList.toggle("warning", Boolean(everyone));
  state.classList.toggle("good", !everyone);
}

setInterval(tick, 250);
