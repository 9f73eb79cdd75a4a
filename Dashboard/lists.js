// Blocklists and allowlists, and the catalogue to pick them from.
import { refreshView, request } from "./api.js";
import { loadCatalogue } from "./directory.js";
import {
  badge, button, element, emptyState, facts, link, onPress, part, show, toast,
} from "./dom.js";
import {
  addEntry, canEdit, editEntry, entrySwitch, loadEntries, originBadge, report, saveEntry,
  showHiddenEdits,
} from "./entries.js";
import { choiceField, textField } from "./fields.js";
import { openForm } from "./form.js";
import { count, counted, elapsed, fileName } from "./format.js";

/** @typedef {import("./api.js").Entry} Entry */
/** @typedef {import("./api.js").List} List */
/** @typedef {{name: string, entry?: Entry, list?: List}} Row */

const formats = ["hosts", "names", "wildcard", "adblock", "dnsmasq", "unbound", "rpz", "regex"];

/** Counting the rules that no other list has is slow, so it waits until a list has changed. */
const uniqueRules = { version: "", counts: new Map() };

/** The catalogue's list for someone who does not know which to take. */
const suggested = "hagezi-pro";

/**
 * Whether someone chose this as a list. The proxy also counts the settings' rules, the blocked
 * services and addresses, and "Block everything" as lists.
 * @param {List} list
 */
export const isRealList = ({ source }) =>
  !/^(everything|addresses|(rules|services)(:.*)?)$/.test(source);

/**
 * @param {string} kind
 * @returns {import("./entries.js").Editor}
 */
const editor = (kind) => ({
  kind,
  title: kind === "lists" ? "Add a blocklist" : "Add an allowlist",
  nameHint: "Optional. The log calls the list by it.",
  nameFor: ({ source }) => fileName(source),
  fields: ({ source, format }) => [
    textField({ key: "source", label: source ? "Source" : "Web address" }, source,
      { required: true, inputMode: "url", placeholder: "https://example.org/list.txt" }),
    choiceField({ key: "format", label: "Format" }, format ?? "auto", [
      ["auto", "Work it out"],
      ...formats.map((name) => /** @type {[string, string]} */ ([name, name])),
    ]),
  ],
});

/** @param {import("./api.js").Status} status */
export async function refreshLists({ lists }) {
  const [blocklists, allowlists] = await Promise.all(
    [loadEntries("lists"), loadEntries("allowlists")]);
  const withState = (/** @type {Entry} */ entry) =>
    ({ name: entry.name, entry, list: lists.find(({ name }) => name === entry.name) });
  const general = new Set([...blocklists, ...allowlists].map(({ name }) => name));
  const ofGroups = lists.filter((list) => isRealList(list) && !general.has(list.name))
    .map((list) => ({ name: list.name, list }));
  showTable("lists", blocklists.map(withState),
    ["No blocklists", "Pick one from the catalogue to block ads and trackers."]);
  showTable("allowlists", allowlists.map(withState),
    ["No allowlists", "No list blocks a name that is on an allowlist."]);
  showTable("group-lists", ofGroups, ["", ""]);
  part("group-lists-card").hidden = ofGroups.length === 0;
  await showHiddenEdits("list-edits", "lists", "allowlists");

  const version = JSON.stringify(lists.map(({ name, rules }) => [name, rules]));
  if (version === uniqueRules.version) return;
  /** @type {{lists: List[]}} */
  const answer = await request("GET", "lists", { unique: "true" });
  const counts = new Map(answer.lists.map((list) => [list.name, list.unique]));
  Object.assign(uniqueRules, { version, counts });
  refreshView();
}

/**
 * @param {string} kind
 * @param {Row[]} rows
 * @param {[string, string]} whenEmpty
 */
function showTable(kind, rows, whenEmpty) {
  const version = rows.map(({ entry, list }) =>
    [entry, list && { ...list, age_seconds: age(list) }]);
  show(`${kind}-table`, [version, uniqueRules.version, canEdit()], () => {
    if (rows.length === 0) return [emptyState(...whenEmpty)];
    const titles = element("tr", "", element("th", "on", element("span", "unseen", "On")),
      element("th", "", "Name"),
      ...["Rules", "Unique", "Hits"].map((title) => element("th", "number", title)));
    return [element("table", "table lists", element("thead", "", titles),
      element("tbody", "", ...rows.map((row) => tableRow(kind, row))))];
  });
}

/** @param {List} list */
const age = ({ age_seconds: seconds }) => seconds === null ? "" : elapsed(seconds);

/** @param {List | undefined} list */
function health(list) {
  if (!list) return null;
  if (list.updating) return badge("Updating", "");
  if (!list.loaded) return badge("Not loaded", "bad");
  return list.last_error === null ? null : badge("Update failed", "warning");
}

/**
 * @param {string} kind
 * @param {Row} row
 */
function tableRow(kind, { name, entry, list }) {
  const source = entry?.value.source ?? list?.source;
  const number = (/** @type {number | undefined} */ value, /** @type {string} */ unit) =>
    element("td", "number", typeof value === "number" ? count(value) : "–",
      element("small", "", ` ${value === 1 ? unit.replace(/s$/, "") : unit}`));
  const notes = [source !== name && source, list && age(list) && `updated ${age(list)}`];
  return element("tr", entry?.value.enabled === false ? "off" : "",
    element("td", "on", entry ? element("label", "switch", listSwitch(kind, entry)) : null),
    element("td", "name",
      element("div", "badges",
        entry ? button(name, "link", () => editList(kind, entry, list), `Open ${name}`)
          : element("b", "", name),
        entry ? originBadge(entry) : null, health(list)),
      element("small", "source", notes.filter((text) => text).join(" · ")),
      list?.last_error ? element("small", "problem", list.last_error) : null),
    number(list?.rules, "rules"),
    number(list && uniqueRules.counts.get(name), "unique"),
    number(list?.hits, "hits"));
}

/**
 * @param {string} kind
 * @param {Entry} entry
 */
function listSwitch(kind, entry) {
  const isOn = entry.value.enabled !== false;
  const input = entrySwitch(kind, entry, isOn, { enabled: !isOn },
    `Switched ${entry.name} ${isOn ? "off" : "on"}.`);
  input.setAttribute("aria-label", `Use ${entry.name}`);
  return input;
}

/**
 * @param {string} kind
 * @param {Entry} entry
 * @param {List | undefined} list
 */
function editList(kind, entry, list) {
  const intro = list ? [facts([
    ["Updated", age(list)], ["Read as", list.format], ["Skipped", counted(list.skipped, "line")],
    ["Failed updates", count(list.failures)],
  ])] : [];
  return editEntry({ ...editor(kind), intro }, entry);
}

export async function openCatalogue() {
  const [{ lists }, entries] = await Promise.all([loadCatalogue(), loadEntries("lists")]);
  lists.sort((left, right) => Number(right.name === suggested) - Number(left.name === suggested));
  const rows = lists.map(({ name, url, covers, home, terms }) => {
    const added = badge("Added", "good");
    added.tabIndex = -1;
    const problem = element("span", "problem note");
    const add = button("Add", "small", async () => {
      try {
        await report(`Added ${name}.`,
          saveEntry("lists", { name, revision: "new" }, { source: name }));
        add.replaceWith(added);
        added.focus();
      } catch (error) {
        if (error instanceof Error) problem.textContent = error.message;
      }
    }, `Add ${name}`);
    const isAdded = entries.some(({ value }) => [name, url].includes(value.source));
    const publisher = Object.assign(link(home, name), { target: "_blank", rel: "noreferrer" });
    return element("div", "row",
      element("span", "what stacked", element("b", "", covers),
        element("span", "muted", publisher, ` · ${terms}`), problem),
      isAdded ? added : add);
  });
  openForm({
    title: "Catalogue",
    intro: [
      element("p", "muted note", "pinion downloads a list from its publisher, and keeps it up to " +
        "date. These are for everyone; a group can have others. One list for ads is enough. " +
        "If in doubt, take the first."),
      element("div", "catalogue", ...rows),
    ],
  });
}

onPress("open-catalogue", openCatalogue);
for (const kind of ["lists", "allowlists"]) {
  onPress(`add-${kind}`, () => addEntry(editor(kind)));
}
onPress("update-lists", async () => {
  await request("POST", "lists/update");
  toast("Checking the subscribed lists for updates.");
});
