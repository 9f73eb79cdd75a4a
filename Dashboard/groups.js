// Groups: who is in each, what it blocks, and when.
import { loadBlockingSettings } from "./blocking.js";
import { distinctName, loadCatalogue, loadDevices } from "./directory.js";
import { badge, button, element, emptyState, facts, part, show } from "./dom.js";
import { addEntry, editEntry, loadEntries, originBadge, showHiddenEdits } from "./entries.js";
import {
  chipsField, choiceField, folded, inheritedField, linesField, switchField,
} from "./fields.js";
import { fileName, listed, plainClient } from "./format.js";
import { bedtime, drawWeek, scheduleField } from "./schedule.js";

/** @typedef {import("./api.js").Device} Device */
/** @typedef {import("./api.js").Entry} Entry */
/** @typedef {import("./fields.js").Choice} Choice */
/** @typedef {import("./form.js").Field} Field */
/** @typedef {string | {source: string, name?: string}} ListSource */
/** @typedef {Awaited<ReturnType<typeof loadBlockingSettings>>} Settings */

/** The list that holds every name. The form has a switch for it. */
const everything = "everything";

/** What a new group can start from. */
const templates = [
  { title: "Children", name: "children", value: { safe_search: true } },
  {
    title: "Bedtime",
    name: "bedtime",
    value: { additive: true, schedule: bedtime, lists: [everything] },
  },
  { title: "Other", name: "", value: {} },
];

/** @param {ListSource} list */
const sourceOf = (list) => typeof list === "string" ? list : list.source;

/** @param {ListSource} list */
const listName = (list) => (typeof list !== "string" && list.name) || fileName(sourceOf(list));

/** @param {ListSource} list */
const isEverything = (list) => sourceOf(list) === everything;

/**
 * @param {ListSource[]} lists
 * @returns {Choice[]}
 */
const asChoices = (lists) => lists.map((list) => [list, listName(list)]);

/** @param {ListSource[]} lists */
const describeLists = (lists) => listed(lists.map(listName)) || "None";

/**
 * How a group or a device's entry best names a device. An address may pass to another one.
 * @param {Device} device
 */
export const clientFor = ({ configured, id, mac }) => configured ? id : mac ?? id;

/**
 * Whether one of a group's clients is this device, rather than a range that holds it.
 * @param {string} client
 * @param {Device} device
 */
export const isClient = (client, { id, mac, addresses, tag }) =>
  [id, mac, ...addresses, tag && `device:${tag}`]
    .some((key) => key?.toLowerCase() === plainClient(client).toLowerCase());

/**
 * @param {string[]} clients
 * @param {Device[]} devices
 * @returns {Field}
 */
function membersField(clients, devices) {
  const ownersOf = (/** @type {Device} */ device) =>
    clients.filter((client) => isClient(client, device));
  const chips = chipsField({ key: "clients", label: "Devices" },
    devices.map((device) => [device, distinctName(device)]),
    (device) => ownersOf(device).length > 0);
  const others = linesField({
    key: "others",
    label: "Other devices",
    hint: "One a line: an address, a range or a MAC address.",
  }, clients.filter((client) => !devices.some((device) => isClient(client, device)))
    .map(plainClient), "192.168.1.64/28");
  const more = folded("Other devices", others, listed).node;
  if (devices.length === 0) more.setAttribute("open", "");
  chips.node.append(more);
  return {
    ...chips,
    read: () => [
      .../** @type {Device[]} */ (chips.read()).flatMap((device) =>
        ownersOf(device).length > 0 ? ownersOf(device) : [clientFor(device)]),
      .../** @type {string[]} */ (others.read()),
    ],
  };
}

/**
 * @param {import("./fields.js").Caption} caption
 * @param {ListSource[]} chosen
 * @param {Choice[]} offered
 */
function listsField(caption, chosen, offered) {
  // A chosen list keeps its own keys, such as its format.
  const sources = new Set();
  const choices = [...asChoices(chosen), ...offered].filter(([list]) => {
    const source = sourceOf(/** @type {ListSource} */ (list));
    return !sources.has(source) && sources.add(source);
  });
  return chipsField(caption, choices, (list) => chosen.includes(list));
}

/**
 * The general lists that are switched on, as a group would write them.
 * @param {Entry[]} entries
 * @returns {ListSource[]}
 */
const enabledLists = (entries) => entries.filter(({ value }) => value.enabled !== false)
  .map(({ name, value }) => name === value.source ? name : { ...value, name });

/** @returns {Promise<import("./entries.js").Editor>} */
async function loadEditor() {
  const [settings, devices, catalogue, blocking, lists, allowlists] = await Promise.all([
    loadBlockingSettings(), loadDevices(), loadCatalogue(), loadEntries("blocking"),
    loadEntries("lists"), loadEntries("allowlists"),
  ]);
  /** @type {Record<string, any>} */
  const general = {
    ...Object.fromEntries(blocking.map(({ name, value }) => [name, value])),
    lists: enabledLists(lists).filter((list) => !isEverything(list)),
    allowlists: enabledLists(allowlists),
  };
  /** @type {Choice[]} */
  const published = catalogue.lists.map(({ name, covers }) => [name, `${name}: ${covers}`]);
  /** @type {() => ListSource[] | undefined} */
  let readLists = () => undefined;

  /** @param {any} value */
  function fields(value) {
    const additive = switchField({
      key: "additive",
      label: "Add to a device's other rules",
      hint: "As a bedtime should. When off, a device gets only the first group that has it.",
    }, value.additive);

    /**
     * @param {import("./blocking.js").Setting} setting
     * @param {unknown} own
     */
    function inherited(setting, own = value[setting.key]) {
      const fallback = () => additive.read() ? [] : general[setting.key] ?? [];
      const field = inheritedField((shown) => setting.field(setting, shown), own ?? undefined,
        fallback);
      const fold = folded(setting.label, field, (shown) => setting.describe(shown ?? fallback()));
      additive.node.addEventListener("input", () => {
        field.redraw();
        fold.node.dispatchEvent(new Event("input"));
      });
      return fold;
    }

    const blocksAll = switchField({
      key: everything,
      label: "Block everything",
      hint: "No site or app works, except for allowlists and what you allow.",
    }, value.lists?.some(isEverything));
    const ownLists = value.lists?.filter((/** @type {ListSource} */ list) => !isEverything(list));
    const listField = inherited({
      key: "lists",
      label: "Lists",
      hint: "Once changed, these no longer follow the lists for everyone.",
      field: (caption, chosen) =>
        listsField(caption, chosen, [...asChoices([...general.lists, "builtin"]), ...published]),
      describe: describeLists,
    }, blocksAll.read() && ownLists.length === 0 ? null : ownLists);
    readLists = () => {
      const chosen = /** @type {ListSource[] | undefined} */ (listField.read());
      return blocksAll.read() ? [...chosen ?? [], everything] : chosen;
    };
    const { safe_search: safeSearch, self_service: selfService } = settings;
    return [
      membersField(value.clients ?? [], devices),
      scheduleField({
        key: "schedule",
        label: "When",
        hint: "A night belongs to the day on which it starts.",
      }, value.schedule),
      blocksAll,
      choiceField(safeSearch,
        value.safe_search === undefined ? undefined : safeSearch.normalise(value.safe_search),
        [[undefined, "Not set here"], ...safeSearch.choices]),
      inherited(settings.services),
      listField,
      inherited({
        key: "allowlists",
        label: "Allowlists",
        hint: general.allowlists.length === 0 ? "Add one under Lists first." : "",
        field: (caption, chosen) => listsField(caption, chosen, asChoices(general.allowlists)),
        describe: describeLists,
      }),
      inherited(settings.rules),
      choiceField(selfService, value.self_service ?? undefined,
        [[undefined, "Not set here"], ...selfService.choices]),
      additive,
    ];
  }

  return {
    kind: "groups",
    title: "New group",
    fields,
    encode: (changes) => everything in changes || "lists" in changes
      ? { ...changes, [everything]: undefined, lists: readLists() } : changes,
  };
}

/** @param {Entry} group */
export const editGroup = async (group) => editEntry(await loadEditor(), group);

/**
 * A button for each way to start a group.
 * @param {string[]} clients Those that it starts with.
 * @param {Entry[]} existing
 */
export function newGroupButtons(clients, existing) {
  return templates.map(({ title, name, value }) => {
    const isTaken = existing.some((group) => group.name === name);
    const open = async () =>
      addEntry(await loadEditor(), isTaken ? "" : name, { ...value, clients });
    return button(`+ ${title}`, "small edits", open, `New group: ${title}`);
  });
}

/** @param {import("./api.js").Status} status */
export async function refreshGroups(status) {
  const [groups, settings, devices] = await Promise.all(
    [loadEntries("groups"), loadBlockingSettings(), loadDevices()]);
  const names = groups.map(({ value }) => value.clients.map((/** @type {string} */ client) => {
    const device = devices.find((device) => isClient(client, device));
    return device ? distinctName(device) : plainClient(client);
  }));
  const inForce = status.groups.filter((group) => group.in_force).map(({ name }) => name);
  show("new-group", groups.map(({ name }) => name), () => newGroupButtons([], groups));
  show("group-cards", [groups, names, inForce], () => groups.length > 0
    ? groups.map((group, index) =>
      groupCard(group, names[index], inForce.includes(group.name), settings))
    : [element("div", "card", emptyState("No groups",
      "A group gives some devices rules of their own, such as safe search or a bedtime."))]);
  part("group-order").hidden = groups.filter(({ value }) => !value.additive).length < 2;
  await showHiddenEdits("group-edits", "groups");
}

/**
 * @param {Entry} group
 * @param {string[]} members
 * @param {boolean} isInForce
 * @param {Settings} settings
 */
function groupCard(group, members, isInForce, settings) {
  const { name, value } = group;
  const describe = (/** @type {import("./blocking.js").Setting} */ { key, describe }) =>
    value[key] !== undefined && describe(value[key]);
  const names = (/** @type {ListSource[] | undefined} */ lists) =>
    lists !== undefined && describeLists(lists);
  const blocksAll = value.lists?.some(isEverything);
  return element("article", "card item",
    element("div", "heading",
      element("div", "", element("h2", "", name), element("div", "badges",
        Boolean(value.schedule) && (isInForce ? badge("In force", "good") : badge("Not now", "")),
        Boolean(value.additive) && badge("Adds to other rules", ""), originBadge(group))),
      button("Open", "small", () => editGroup(group), `Open ${name}`)),
    facts([
      ["Devices", listed([...new Set(members)]) || "None"],
      blocksAll ? ["Blocks", "Everything"] : ["Lists", names(value.lists)],
      ["Blocked apps", describe(settings.services)],
      ["Allowlists", names(value.allowlists)],
      ["Rules", describe(settings.rules)],
      ["Safe search", describe(settings.safe_search)],
      ["Self-service", describe(settings.self_service)],
      ["When", value.schedule],
    ]),
    Boolean(value.schedule) && drawWeek(value.schedule));
}
