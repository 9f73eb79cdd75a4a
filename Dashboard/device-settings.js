// Naming devices and putting them in groups.
import { devicePage } from "./directory.js";
import { attempt, button, element, emptyState, onPress, part, show } from "./dom.js";
import {
  addEntry, askToRemove, canEdit, editEntry, entryRow, entrySwitch, loadEntries, showHiddenEdits,
} from "./entries.js";
import { linesField, switchInput } from "./fields.js";
import { listed, plainClient } from "./format.js";
import { clientFor, isClient, newGroupButtons } from "./groups.js";

/** @typedef {import("./api.js").Device} Device */
/** @typedef {import("./api.js").Entry} Entry */

/** @type {import("./entries.js").Editor} */
const editor = {
  kind: "devices",
  title: "Name a device",
  nameHint: "Such as Emma's iPad. It cannot be changed later.",
  fields: ({ match }) => [linesField({
    key: "match",
    label: "Recognise it by",
    hint: "One a line: a MAC address, an IP address or device:NAME. A MAC address is best, if " +
      "the device is set to keep it. An IP address needs a reservation on the router.",
  }, match?.map(plainClient), "aa:bb:cc:dd:ee:ff")],
};

/** @param {Entry} entry */
async function openEntry(entry) {
  const isNamed = (/** @type {string} */ client) =>
    client.toLowerCase() === entry.name.toLowerCase();
  const groups = (await loadEntries("groups")).filter(({ value }) => value.clients.some(isNamed));
  const intro = [groups.length > 0 && element("p", "muted note",
    `To remove it, first take it out of ${listed(groups.map(({ name }) => name))}.`)];
  await editEntry({ ...editor, intro }, entry);
}

export async function refreshDeviceSettings() {
  const devices = await loadEntries("devices");
  show("named-rows", devices, () => devices.length > 0
    ? devices.map((device) => entryRow(device.name, device.value.match.map(plainClient).join(", "),
      device, () => openEntry(device)))
    : [emptyState("No device has a name yet",
      "Open one under Devices to name it, with its address filled in.")]);
  await showHiddenEdits("named-edits", "devices");
}

/**
 * The parts of a device's page that change its settings.
 * @param {Device} device
 * @param {Entry[]} groups
 */
export function showDeviceSettings(device, groups) {
  const { id, configured, name, mac, tag, addresses } = device;
  show("device-edit", [id, configured, name, mac, tag, addresses], () => [configured
    ? button("Edit…", "small edits", () => editDevice(device), "Edit this device")
    : button("Name this device", "primary edits", () => nameDevice(device))]);
  show("device-groups", [id, mac, tag, addresses, device.groups, groups, canEdit()],
    () => groups.map((group) => membershipRow(device, group)));
  show("device-new-group", [clientFor(device), groups.map((group) => group.name)],
    () => newGroupButtons([clientFor(device)], groups));
  part("device-groups-card").hidden = groups.length === 0 && !canEdit();
}

/** @param {Device} device */
function nameDevice({ name, mac, tag, addresses }) {
  // A device that names itself may be anywhere, and its present address someone else's tomorrow.
  const known = [...mac ? [mac] : [], ...tag ? [`device:${tag}`] : []];
  const onSaved = (/** @type {string} */ saved) => location.replace(devicePage(saved));
  return addEntry({ ...editor, onSaved }, name ?? "",
    { match: known.length > 0 ? known : addresses });
}

/** @param {Device} device */
async function editDevice({ id }) {
  const entry = (await loadEntries("devices")).find(({ name }) => name === id);
  if (!entry) throw new Error(`${id} is no longer among the named devices.`);
  await openEntry(entry);
}

/**
 * @param {Device} device
 * @param {Entry} group
 */
function membershipRow(device, group) {
  const { name, value } = group;
  const others = value.clients.filter((/** @type {string} */ client) => !isClient(client, device));
  const isListed = others.length < value.clients.length;
  const isInRange = !isListed && device.groups.includes(name);
  const clients = isListed ? others : [...others, clientFor(device)];
  const input = clients.length === 0 ? lastMemberSwitch(group)
    : entrySwitch("groups", group, isListed || isInRange, { clients },
      `${isListed ? "Taken out of" : "Put in"} the group ${name}.`);
  if (isInRange) input.disabled = true;
  const isOverridden = isListed && !value.schedule && !device.groups.includes(name);
  const note = isInRange ? "through a range of addresses"
    : isOverridden ? "no effect now: an earlier group has this device" : value.schedule ?? "always";
  return element("label", "row switch",
    element("span", "what", element("b", "", name), element("span", "muted", note)), input);
}

/**
 * A group needs a device, so taking the last one out removes the group.
 * @param {Entry} group
 */
function lastMemberSwitch(group) {
  const input = switchInput(true);
  input.disabled = !canEdit();
  input.addEventListener("click", (event) => {
    event.preventDefault();
    attempt(() => askToRemove("groups", group, "This is the group's only device."));
  });
  return input;
}

onPress("add-device", () => addEntry(editor));
