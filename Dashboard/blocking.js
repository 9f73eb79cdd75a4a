// The settings under `blocking`, which hold for every device that no group says otherwise for.
import { loadCatalogue, loadServices, serviceTitle } from "./directory.js";
import { element, show } from "./dom.js";
import { editEntry, entryRow, loadEntries, showHiddenEdits } from "./entries.js";
import {
  choiceField, choiceText, linesField, servicesField, switchField, textField,
} from "./fields.js";
import { count, counted, listed } from "./format.js";

/** @typedef {import("./api.js").Entry} Entry */
/** @typedef {import("./fields.js").Caption} Caption */
/** @typedef {import("./fields.js").Choice} Choice */

/**
 * @typedef {object} Control
 * @property {(caption: Caption, value: any) => import("./form.js").Field} field
 * @property {(value: any) => string} describe
 */
/** @typedef {Caption & Control} Setting */

/** The Rules page shows this many of the configuration's rules. The form has them all. */
const shownRules = 50;

/** @type {Control} */
const onOrOff = { field: switchField, describe: (value) => value ? "On" : "Off" };
/** @type {Control} */
const duration = { field: textField, describe: (value) => `${value}` };

/**
 * @param {string} noun
 * @param {string} example
 * @returns {Control}
 */
const lines = (noun, example) => ({
  field: (caption, value) => linesField(caption, value ?? [], example),
  describe: (value) => value?.length ? counted(value.length, noun) : "None",
});

/**
 * @param {Choice[]} choices
 * @param {(value: any) => unknown} normalise For a value that can be written in several ways.
 * @returns {Control & {choices: Choice[], normalise: (value: any) => unknown}}
 */
const oneOf = (choices, normalise = (value) => value) => ({
  choices,
  normalise,
  field: (caption, value) => choiceField(caption, normalise(value), choices),
  describe: (value) => choiceText(normalise(value), choices),
});

/** @param {string[]} engines */
function safeSearchControl(engines) {
  const others = engines.filter((name) => !name.startsWith("youtube")).sort();
  const mild = [...others, "youtube-moderate"].sort();
  const strict = [...others, "youtube"].sort();
  return oneOf([
    [false, "Off"], [true, "On"], [mild, "On, with YouTube's milder mode"],
    [others, "On, except for YouTube"],
  ], (value) => {
    if (!Array.isArray(value)) return Boolean(value);
    const sorted = [...value].sort();
    return sorted.length > 0 && (`${sorted}` === `${strict}` || sorted);
  });
}

/** The settings, by key. A group has some of them too. */
export async function loadBlockingSettings() {
  const [services, catalogue] = await Promise.all([loadServices(), loadCatalogue()]);
  return {
    services: {
      key: "services",
      label: "Blocked apps",
      field: (/** @type {Caption} */ caption, /** @type {string[] | null} */ value) =>
        servicesField(caption, value ?? [], services),
      describe: (/** @type {string[] | null} */ value) =>
        listed((value ?? []).map(serviceTitle)) || "None",
    },
    safe_search: {
      key: "safe_search",
      label: "Safe search",
      hint: "Search engines and YouTube leave adult results out.",
      ...safeSearchControl(catalogue.safe_search),
    },
    self_service: {
      key: "self_service",
      label: "Self-service",
      hint: `What a device can do at ${new URL("help", location.href)} when a list breaks a ` +
        "site. A device in a group has it only if the group says so.",
      ...oneOf([["off", "Off"], ["ask", "Ask me"], ["allow", "Allow it for an hour"]],
        (value) => value || "off"),
    },
    rules: {
      key: "rules",
      label: "Rules",
      hint: "One a line: a name to block, or @@||name^ to let one through. They beat the lists.",
      ...lines("rule", "ads.example.com"),
    },
    private_relay: {
      key: "private_relay",
      label: "Block iCloud Private Relay",
      hint: "It would take Apple devices past pinion.",
      ...onOrOff,
    },
    rebinding_protection: {
      key: "rebinding_protection",
      label: "Rebinding protection",
      hint: "Blocks answers from the internet that point into your own network.",
      ...onOrOff,
    },
    addresses: {
      key: "addresses",
      label: "Blocked addresses",
      hint: "One address or range a line. An answer that holds one is blocked, for every device.",
      ...lines("range", "203.0.113.0/24"),
    },
    response: {
      key: "response",
      label: "Answer to a blocked name",
      ...oneOf([
        ["null_ip", "0.0.0.0 and ::"], ["nxdomain", "No such name (NXDOMAIN)"],
        ["nodata", "No address (NODATA)"], ["refused", "Refused"],
      ]),
    },
    ttl: { key: "ttl", label: "Devices remember a block for", hint: "Such as 10s.", ...duration },
    refresh: {
      key: "refresh",
      label: "Check lists for updates every",
      hint: "Such as 24h, or 0 for only when you ask.",
      ...duration,
    },
  };
}

/**
 * @param {Setting} setting
 * @param {Entry} entry
 */
function settingRow(setting, entry) {
  const fields = (/** @type {unknown} */ value) => [setting.field(setting, value)];
  return entryRow(setting.label, setting.describe(entry.value), entry,
    () => editEntry({ kind: "blocking", title: "For everyone", fields }, entry));
}

export async function refreshBlocking() {
  const [settings, entries] = await Promise.all([loadBlockingSettings(), loadEntries("blocking")]);
  show("blocking-rows", entries, () => Object.values(settings).flatMap((setting) =>
    entries.filter(({ name }) => name === setting.key).map((entry) => settingRow(setting, entry))));
  await showHiddenEdits("blocking-edits", "blocking");
}

/**
 * The rules that are settings rather than made by hand, for the Rules page.
 * @param {(group: Entry) => Promise<unknown>} editGroup
 */
export async function showConfiguredRules(editGroup) {
  const [settings, general, groups] = await Promise.all(
    [loadBlockingSettings(), loadEntries("blocking"), loadEntries("groups")]);
  const entries = general.filter(({ name }) => name === "rules");
  show("configured-rules", [entries, groups], () => [
    ...entries.flatMap((entry) => [
      settingRow({ ...settings.rules, label: "Rules for everyone" }, entry),
      ...ruleLines(entry.value),
    ]),
    ...groups.filter(({ value }) => value.rules?.length).flatMap((group) => [
      entryRow(`Rules for the group ${group.name}`, settings.rules.describe(group.value.rules),
        group, () => editGroup(group)),
      ...ruleLines(group.value.rules),
    ]),
  ]);
}

/** @param {string[]} rules */
function ruleLines(rules) {
  if (rules.length === 0) return [];
  return [element("ul", "rule-lines",
    ...rules.slice(0, shownRules).map((rule) => element("li", "", element("code", "", rule))),
    rules.length > shownRules &&
      element("li", "muted", `and ${count(rules.length - shownRules)} more`))];
}
