// Asks whom to pause blocking for and for how long, and says what that lifts.
import { request } from "./api.js";
import { distinctName } from "./directory.js";
import { attempt, find, part } from "./dom.js";
import { listed } from "./format.js";
import { ScopeMenu } from "./scope.js";

const dialog = find("pause-dialog", HTMLDialogElement);
const keepsSchedules = find("pause-schedules", HTMLInputElement);
const scopes = new ScopeMenu(find("pause-scope", HTMLSelectElement));

/** @param {string} client The device to start from, or empty for everyone. */
export async function askForPause(client) {
  await scopes.fill(client, false);
  keepsSchedules.checked = true;
  describe();
  dialog.returnValue = "";
  dialog.showModal();
}

/** @param {import("./api.js").Group[]} groups */
const groupNames = (groups) =>
  `the ${groups.length === 1 ? "group" : "groups"} ${listed(groups.map(({ name }) => name))}`;

function describe() {
  const { client, group, label, devices } = scopes.chosen;
  const hasSchedules = scopes.groups.some(({ schedule }) => schedule !== null);
  const isKeeping = hasSchedules && keepsSchedules.checked;
  const isEveryone = !client && !group;
  const inForce = scopes.groups.filter(({ name, in_force: isInForce }) =>
    isEveryone ? isInForce : devices.some(({ groups }) => groups.includes(name)));
  const kept = inForce.filter(({ schedule }) => isKeeping && schedule !== null);
  const lifted = inForce.filter((item) => !kept.includes(item));
  const whom = group ? listed(devices.map(distinctName)) : label;
  const sentences = [
    `Lifts the lists, blocked services and rules for ${whom}.`,
    lifted.length > 0 && `That includes those of ${groupNames(lifted)}.`,
    isKeeping && "Schedules still apply.",
    kept.length > 0 && `That keeps ${groupNames(kept)} in force.`,
    hasSchedules && !isKeeping && "Schedules are lifted too.",
    "Safe search stays on.",
  ];
  part("pause-effect").textContent = sentences.filter((text) => text).join(" ");
  part("pause-schedules-field").hidden = !hasSchedules;
}

/**
 * A pause is for one device or for everyone, so a group's is one for each of its devices.
 * @param {string} duration
 */
async function pause(duration) {
  const { client, group, devices } = scopes.chosen;
  const values = { duration, keep_schedules: `${keepsSchedules.checked}` };
  for (const id of group ? devices.map(({ id }) => id) : [client]) {
    await request("POST", "pause", { ...values, client: id });
  }
}

dialog.addEventListener("change", describe);
dialog.addEventListener("close", () => {
  const duration = dialog.returnValue;
  if (duration) attempt(() => pause(duration));
});
