// The clock of pinion's machine, which schedules follow.
import { request } from "./api.js";
import { element } from "./dom.js";

/** A phone's clock may be a little off too. */
const toleranceMinutes = 10;

/** @param {number} minutes East of Greenwich. */
function zoneName(minutes) {
  const [hours, rest] = [Math.floor(Math.abs(minutes) / 60), Math.abs(minutes) % 60];
  if (minutes === 0) return "UTC";
  return `UTC${minutes < 0 ? "−" : "+"}${hours}${rest ? `:${`${rest}`.padStart(2, "0")}` : ""}`;
}

/** @param {import("./api.js").Status} status */
function describe({ local_time: localTime, utc_offset_seconds: offsetSeconds }) {
  const hostTime = new Date(`${localTime}Z`);
  const reading = hostTime.toLocaleString(undefined,
    { weekday: "short", hour: "numeric", minute: "2-digit", timeZone: "UTC" });
  const fact =
    `Schedules follow pinion's clock. It says ${reading} (${zoneName(offsetSeconds / 60)}).`;
  const ownOffset = -new Date().getTimezoneOffset();
  if (offsetSeconds / 60 !== ownOffset) {
    const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    return warning(`${fact} This browser is in ${zoneName(ownOffset)}, so they will start at ` +
      "other hours than you see here. If you are at home, run this on pinion's machine, or set " +
      "TZ for a container:",
    `sudo timedatectl set-timezone ${zone}\nsudo systemctl restart pinion`);
  }
  if (Math.abs(hostTime.getTime() - offsetSeconds * 1000 - Date.now()) > toleranceMinutes * 60e3) {
    return warning(`${fact} This browser's clock differs. If pinion's is the wrong one, run this ` +
      "on its machine:", "sudo timedatectl set-ntp true");
  }
  return [element("p", "hint", fact)];
}

/**
 * @param {string} text
 * @param {string} remedy
 */
const warning = (text, remedy) =>
  [element("p", "effect warning", text), element("code", "effect", remedy)];

/** Says what time it is there, once pinion has answered, and warns if this browser disagrees. */
export function hostClock() {
  const node = element("div", "host-clock");
  node.setAttribute("role", "status");
  request("GET", "status").then(
    (status) => node.replaceChildren(...describe(status)),
    () => node.replaceChildren(element("p", "hint", "Schedules follow pinion's clock.")));
  return node;
}
