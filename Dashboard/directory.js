// The devices, groups and services that rules and pauses can name.
import { request } from "./api.js";
import { address, show } from "./dom.js";
import { capitalised } from "./format.js";

/** @typedef {import("./api.js").Device} Device */
/** @typedef {import("./api.js").Service} Service */

/** Seconds for which the suggestions in a field may lag. */
const suggestionAge = 30;

let loadedAt = -Infinity;
/** @type {Map<string | null, Service>} */
const services = new Map();

/** Fetches the devices, and renews the suggestions of the fields that take one. */
export async function loadDevices() {
  /** @type {{devices: Device[]}} */
  const { devices } = await request("GET", "devices");
  loadedAt = performance.now();
  devices.sort(byName);
  const choices = devices.map((device) => [distinctName(device), device.id]);
  show("clients", choices, () => choices.map(([label, id]) => new Option(label, id)));
  return devices;
}

export async function refreshSuggestions() {
  if (performance.now() - loadedAt > suggestionAge * 1000) await loadDevices();
}

/** The services are part of the binary, so they are fetched once. */
export async function loadServices() {
  if (services.size === 0) {
    /** @type {{services: Service[]}} */
    const answer = await request("GET", "services");
    for (const service of answer.services) services.set(service.name, service);
  }
  return [...services.values()];
}

/**
 * The lists, presets and search engines that the binary knows.
 * @returns {Promise<import("./api.js").Catalogue>}
 */
export const loadCatalogue = () => request("GET", "catalogue");

/**
 * One of the services that `loadServices` fetched.
 * @param {string | null} name
 */
export const findService = (name) => services.get(name);

/** @param {string} name */
export const serviceTitle = (name) => findService(name)?.title ?? name;

/**
 * Services under the titles of their categories, in the order of those.
 * @param {Service[]} all
 */
export function byCategory(all) {
  return [...new Set(all.map(({ category }) => category))].sort().map((category) => ({
    title: category === "ai" ? "AI" : capitalised(category),
    members: all.filter((service) => service.category === category),
  }));
}

/**
 * Whether a rule stops a service. One for a name below its domains, such as its ads', does not.
 * @param {string | null} rule
 * @param {Service} service
 */
export const stopsService = (rule, { domains }) =>
  rule !== null && !domains.some((domain) => rule.replace("*.", "").includes(`.${domain}`));

/**
 * The device that an ID, an address, a MAC address or a name stands for.
 * @param {Device[]} devices
 * @param {string} text
 */
export function findDevice(devices, text) {
  const wanted = text.trim().toLowerCase();
  const matches = (/** @type {string | null} */ key) => key?.toLowerCase() === wanted;
  return devices.find(({ id }) => matches(id)) ??
    devices.find(({ addresses, mac, name }) => [...addresses, mac, name].some(matches));
}

/** @param {Device} device */
export const deviceName = ({ name, addresses, id }) => name || addresses[0] || id;

/**
 * A name for a menu. One that a device chose, such as "iPhone", may not be the only one.
 * @param {Device} device
 */
export function distinctName(device) {
  if (device.configured || !device.name) return deviceName(device);
  return `${device.name} (${device.addresses[0] || device.id})`;
}

/** @param {string} id */
export const devicePage = (id) => address("device", { id });

const collator = new Intl.Collator(undefined, { numeric: true });

/**
 * Configured devices first, then the others that have a name.
 * @param {Device} left
 * @param {Device} right
 */
function byName(left, right) {
  const rank = (/** @type {Device} */ { configured, name }) => configured ? 0 : name ? 1 : 2;
  return rank(left) - rank(right) || collator.compare(deviceName(left), deviceName(right)) ||
    collator.compare(left.id, right.id);
}
