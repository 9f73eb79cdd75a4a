// Asks what to allow or block, for whom and for how long, and says what that will do.
import { byCategory, findService, loadServices, serviceTitle, stopsService } from "./directory.js";
import { find, optionGroup, part } from "./dom.js";
import { capitalised, exact, listed } from "./format.js";
import { addRule } from "./rules.js";
import { ScopeMenu } from "./scope.js";

/** @typedef {import("./api.js").Service} Service */

/**
 * What led to the dialog, such as a row of the log. Without a name, the dialog asks for one.
 * @typedef {object} Subject
 * @property {string} client The device, or empty for none.
 * @property {string} [name]
 * @property {string | null} [service] The service that the name belongs to.
 * @property {string | null} [rule] The rule that decided on the name.
 */

const dialog = find("rule-dialog", HTMLDialogElement);
const form = find("rule-form", HTMLFormElement);
const target = find("rule-target", HTMLSelectElement);
const typed = find("rule-name", HTMLInputElement);
const duration = find("rule-duration", HTMLSelectElement);
const scopes = new ScopeMenu(find("rule-scope", HTMLSelectElement));

let action = "allow";
/** The subject's name, or empty if one is to be typed. */
let givenName = "";

/**
 * Starts from the choice that opens least: one device, for an hour.
 * @param {string} wanted "allow" or "block".
 * @param {Subject} subject
 */
export async function askForRule(wanted, subject) {
  const [services] = await Promise.all([loadServices(), scopes.fill(subject.client, true)]);
  action = wanted;
  givenName = subject.name ?? "";
  target.replaceChildren(...givenName ? targetsOf(subject) : allTargets(services));
  typed.value = "";
  duration.value = action === "allow" ? "1h" : "";
  part("rule-title").textContent = capitalised(action);
  part("rule-confirm").textContent = capitalised(action);
  describe();
  dialog.showModal();
}

/**
 * The name, and its service. An app needs all of its names, so a blocked service is chosen whole.
 * @param {Subject} subject
 */
function targetsOf({ name, service: serviceName = null, rule = null }) {
  const service = findService(serviceName);
  if (!service) return [new Option(name, "")];
  const isChosen = action === "allow" && stopsService(rule, service);
  return [new Option(`Only ${name}`, ""),
    new Option(`All of ${service.title}`, service.name, isChosen, isChosen)];
}

/** @param {Service[]} services */
function allTargets(services) {
  return [new Option("A site", ""), ...byCategory(services).flatMap(({ title, members }) =>
    optionGroup(title, members.map((service) => new Option(service.title, service.name))))];
}

function describe() {
  typed.disabled = givenName !== "" || target.value !== "";
  part("rule-name-field").hidden = typed.disabled;
  part("rule-error").textContent = "";
  const what = target.value ? `all of ${serviceTitle(target.value)}`
    : `${givenName || typed.value.trim() || "the site"} and the names below it`;
  const term = duration.value ? `for ${duration.selectedOptions[0].text}` : "until you remove it";
  const verb = action === "allow" ? "Opens" : "Blocks";
  part("rule-effect").textContent =
    `${verb} ${what} for ${scopes.chosen.label}, ${term}. ${consequences()}`;
}

function consequences() {
  const { client, group, devices } = scopes.chosen;
  const narrower = client ? "" : ` A rule for one device${group ? "" : " or group"} still wins.`;
  if (action === "block") return `An app that is already connected may carry on.${narrower}`;
  const scheduled = scopes.groups.filter(({ schedule }) => schedule !== null)
    .map(({ name }) => name).filter((name) => devices.some(({ groups }) => groups.includes(name)));
  const schedules = scheduled.length > 0 ? `, ${listed(scheduled)} included` : "";
  return `No list, blocked service or schedule will stop it${schedules}. Safe search stays on.` +
    narrower;
}

form.addEventListener("input", describe);
form.addEventListener("change", describe);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const { client, group } = scopes.chosen;
  const name = target.value ? "" : exact(givenName) || typed.value;
  addRule({ action, name, service: target.value, client, group, duration: duration.value })
    .then(() => dialog.close(), (error) => part("rule-error").textContent = error.message);
});
part("rule-cancel").addEventListener("click", () => dialog.close());
