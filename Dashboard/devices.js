// The table of devices.
import { deviceName, devicePage, loadDevices } from "./directory.js";
import {
  address, badge, element, fillForm, find, formValues, link, part, show, showEmptyState,
} from "./dom.js";
import { ago, count, counted } from "./format.js";
import { noQueries, notRecorded } from "./rankings.js";

/** @typedef {import("./api.js").Device} Device */
/** @typedef {import("./api.js").Status} Status */

/**
 * What each order puts first. Ties stay in the order of the names.
 * @type {Map<string, (device: Device) => number>}
 */
const orders = new Map([
  ["active", ({ last_seen: time }) => time ? Date.parse(time) : 0],
  ["queries", ({ queries }) => queries ?? 0],
  ["blocked", ({ blocked }) => blocked ?? 0],
]);

const form = find("device-filters", HTMLFormElement);

/** @type {{devices: Device[], status: Status} | null} */
let latest = null;

/** @param {URLSearchParams} parameters */
export function openDevices(parameters) {
  fillForm(form, parameters);
}

/** @param {Status} status */
export async function refreshDevices(status) {
  latest = { devices: await loadDevices(), status };
  draw();
}

/**
 * @param {Device} device
 * @param {Status} status
 */
export const isPaused = ({ id }, { pauses }) =>
  pauses.some((pause) => pause.device_id === id || pause.client === null);

/**
 * @param {Device} device
 * @param {Status} status
 */
export function lastActivity({ last_seen: time }, status) {
  if (notRecorded(status, "clients")) return "";
  return time ? ago(time) : "not seen yet";
}

function draw() {
  if (!latest) return;
  const { devices, status } = latest;
  const { search, order } = formValues(form);
  const weight = orders.get(order) ?? (() => 0);
  const matching = devices.filter((device) => matches(device, search.trim().toLowerCase()))
    .sort((left, right) => weight(right) - weight(left));
  const absence = notRecorded(status, "clients");
  const states = matching.map((device) => [isPaused(device, status), lastActivity(device, status)]);
  show("device-rows", [matching, states], () => matching.map((device) => row(device, status)));
  part("device-table").hidden = matching.length === 0;
  part("device-table").classList.toggle("uncounted", absence !== null);

  const total = counted(devices.length, "device");
  part("device-count").textContent = absence
    ? `Only configured devices are listed. ${absence[1]}`
    : `${search ? `${count(matching.length)} of ${total}` : total} · counts of 24 hours`;
  part("device-count").hidden = devices.length === 0;
  showEmptyState("no-devices", matching.length === 0 && emptiness(devices, status));
}

/**
 * @param {Device[]} devices
 * @param {Status} status
 * @returns {[string, string]}
 */
function emptiness(devices, status) {
  if (devices.length > 0) return ["Nothing matches", "Try a name, an address or a group."];
  const absence = notRecorded(status, "clients");
  if (!absence) return ["No devices yet", noQueries(status)[1]];
  return [absence[0], `${absence[1]} Named devices still show.`];
}

/**
 * @param {Device} device
 * @param {string} text
 */
function matches({ name, addresses, mac, groups }, text) {
  return [name, mac, ...addresses, ...groups].join("\n").toLowerCase().includes(text);
}

/**
 * @param {Device} device
 * @param {Status} status
 */
function row(device, status) {
  const [first, ...others] = device.addresses;
  const places = [device.name ? first : device.mac, others.length > 0 && `+${others.length}`];
  return element("tr", "",
    element("td", "name", link(devicePage(device.id), deviceName(device))),
    element("td", "addresses muted", places.filter((text) => text).join(" ")),
    element("td", "groups", isPaused(device, status) && badge("Paused", "warning"),
      ...device.groups.map((group) => badge(group, ""))),
    element("td", "seen muted", lastActivity(device, status)),
    element("td", "asked number", count(device.queries ?? 0), element("small", "", " asked")),
    element("td", "stopped number", count(device.blocked ?? 0), element("small", "", " blocked")));
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  history.replaceState(null, "", address("devices", formValues(form)));
  draw();
});
