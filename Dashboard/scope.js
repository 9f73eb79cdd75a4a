// The menu that asks whom a rule or a pause is for.
import { request } from "./api.js";
import { distinctName, findDevice, loadDevices } from "./directory.js";
import { optionGroup } from "./dom.js";

/** @typedef {import("./api.js").Device} Device */
/** @typedef {import("./api.js").Status} Status */

/**
 * One device, one group, or with neither everyone.
 * @typedef {object} Scope
 * @property {string} client
 * @property {string} group
 * @property {string} label As it stands in a sentence.
 * @property {Device[]} devices Those that it covers now, as far as they are known.
 */

/** @param {string} name */
export const groupLabel = (name) => `the group ${name}`;

export class ScopeMenu {
  /** @param {HTMLSelectElement} select */
  constructor(select) {
    this.select = select;
    /** @type {Scope[]} */
    this.scopes = [];
    /** @type {Status["groups"]} */
    this.groups = [];
  }

  get chosen() {
    return this.scopes[Number(this.select.value)];
  }

  /**
   * Offers a device, its groups and everyone, with the device chosen. Without a device it offers
   * everyone, then each group and each device.
   * @param {string} client
   * @param {boolean} offersEmptyGroups Whether a group that has no known device now is of use.
   */
  async fill(client, offersEmptyGroups) {
    /** @type {[Status, Device[]]} */
    const [status, devices] = await Promise.all([request("GET", "status"), loadDevices()]);
    this.groups = status.groups;
    this.scopes = [];
    const everyone = this.option("Everyone", { label: "everyone", devices });
    if (client) {
      const device = findDevice(devices, client);
      this.select.replaceChildren(
        device ? this.deviceOption(device) : this.option(client, { client, label: client }),
        ...(device?.groups ?? []).map((name) => this.groupOption(name, devices)), everyone);
      return;
    }
    const caller = findDevice(devices, status.caller);
    const own = { client: status.caller, label: "this device", devices: caller ? [caller] : [] };
    const groups = status.groups.map(({ name }) => name)
      .filter((name) => offersEmptyGroups || devices.some(({ groups }) => groups.includes(name)));
    this.select.replaceChildren(everyone,
      this.option(`This device (${caller?.name || status.caller})`, own),
      ...optionGroup("Groups", groups.map((name) => this.groupOption(name, devices))),
      ...optionGroup("Devices", devices.filter((device) => device !== caller)
        .map((device) => this.deviceOption(device))));
  }

  /**
   * @param {string} text
   * @param {Partial<Scope> & {label: string}} scope
   */
  option(text, scope) {
    this.scopes.push({ client: "", group: "", devices: [], ...scope });
    return new Option(text, `${this.scopes.length - 1}`);
  }

  /** @param {Device} device */
  deviceOption(device) {
    const label = distinctName(device);
    return this.option(label, { client: device.id, label, devices: [device] });
  }

  /**
   * @param {string} group
   * @param {Device[]} known
   */
  groupOption(group, known) {
    const devices = known.filter(({ groups }) => groups.includes(group));
    return this.option(`The group ${group}`, { group, label: groupLabel(group), devices });
  }
}
