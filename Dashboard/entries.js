// What every kind of setting has in common: where an entry comes from, and how it is saved,
// removed and reset.
import { refreshView, request, RequestError, send } from "./api.js";
import { attempt, badge, button, element, show, toast } from "./dom.js";
import { switchInput, textField } from "./fields.js";
import { confirmFirst, Conflict, openForm } from "./form.js";
import { ago } from "./format.js";

/** @typedef {import("./api.js").Edit} Edit */
/** @typedef {import("./api.js").Entry} Entry */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./form.js").Field} Field */
/** @typedef {import("./form.js").Values} Values */

/**
 * How the entries of one kind are edited.
 * @typedef {object} Editor
 * @property {string} kind
 * @property {string} title Of the form for a new entry.
 * @property {(value: any) => Field[]} fields
 * @property {(values: Values) => Values} [encode] Turns the changed fields into the entry's keys.
 * @property {(value: any) => string} [nameFor] Spares the user naming a new entry.
 * @property {string} [nameHint]
 * @property {Child[]} [intro]
 * @property {(name: string) => void} [onSaved]
 */

export const readOnlyReason =
  "Editing is off, because admin.editing is false. Change these in the configuration file.";

let isEditable = true;

export const canEdit = () => isEditable;

/** @param {boolean} editing */
export function setEditable(editing) {
  isEditable = editing;
  document.body.classList.toggle("read-only", !editing);
}

/**
 * @param {string} kind
 * @returns {Promise<Entry[]>}
 */
export const loadEntries = async (kind) => (await request("GET", `settings/${kind}`)).entries;

/** @returns {Promise<Edit[]>} */
export const loadEdits = async () => (await request("GET", "edits")).edits;

/** @param {Entry} entry */
export const originBadge = ({ origin }) =>
  origin === "edit" ? badge("Edited", "outline edited") : badge("File", "outline");

/** @param {Entry} entry */
function originNote({ origin, hides_file: hidesFile }) {
  if (!isEditable) return readOnlyReason;
  if (origin !== "edit") return "As the configuration file has it. A change is kept as an edit.";
  return hidesFile ? "Edited here. This beats the configuration file until you reset it."
    : "Made here. The configuration file does not have it.";
}

/**
 * @param {string} kind
 * @param {string} name
 */
const route = (kind, name) => `settings/${kind}/${encodeURIComponent(name)}`;

/**
 * Sends a change, and reports it with any warnings.
 * @param {string} outcome
 * @param {Promise<{warnings?: string[]}>} change
 */
export async function report(outcome, change) {
  const { warnings = [] } = await change;
  toast([outcome, ...warnings.map((warning) => `Note: ${warning}`)].join(" "));
}

/**
 * @param {string} kind
 * @param {Pick<Entry, "name" | "revision">} entry
 * @param {unknown} value
 */
export function saveEntry(kind, entry, value) {
  const { name, revision } = entry;
  return noticingConflict(kind, entry, kind === "blocking"
    ? send("PATCH", "settings/blocking", { revision }, { [name]: value ?? null })
    : send("PUT", route(kind, name), { revision }, value));
}

/** A change was refused because the entry is no longer the one that was shown. */
class OutdatedEntry extends Error {
  /**
   * @param {string} name
   * @param {Entry | undefined} latest Undefined if it has been removed.
   */
  constructor(name, latest) {
    super(`Someone else has ${latest ? "changed" : "removed"} ${name} in the meantime, so your ` +
      "change was not made.");
    this.latest = latest;
  }
}

/**
 * Tells someone else's change from the other causes of a 409, such as a full disk.
 * @param {string} kind
 * @param {Pick<Entry, "name" | "revision">} entry
 * @param {Promise<{warnings: string[]}>} change
 */
async function noticingConflict(kind, { name, revision }, change) {
  try {
    return await change;
  } catch (error) {
    if (!(error instanceof RequestError) || error.status !== 409) throw error;
    const latest = (await loadEntries(kind)).find((entry) => entry.name === name);
    if ((latest?.revision ?? "new") === revision) throw error;
    refreshView();
    throw new OutdatedEntry(name, latest);
  }
}

/**
 * A switch that changes some keys of an entry without a form. It moves once the change is in force.
 * @param {string} kind
 * @param {Entry} entry
 * @param {boolean} isOn
 * @param {Values} changes
 * @param {string} outcome
 */
export function entrySwitch(kind, entry, isOn, changes, outcome) {
  const input = switchInput(isOn);
  input.disabled = !isEditable;
  input.addEventListener("click", (event) => {
    event.preventDefault();
    if (input.hasAttribute("aria-busy")) return;
    input.setAttribute("aria-busy", "true");
    attempt(() => report(outcome, saveEntry(kind, entry, { ...entry.value, ...changes }))
      .finally(() => input.removeAttribute("aria-busy")));
  });
  return input;
}

/**
 * @param {string} kind
 * @param {string} name
 */
const resetEntry = (kind, name) =>
  report(`Reset ${name}.`, request("DELETE", "edits", { kind, name }));

/**
 * Opens the form for a new entry.
 * @param {Editor} editor
 * @param {string} name What the form starts with.
 * @param {Values} value
 */
export async function addEntry(editor, name = "", value = {}) {
  const { kind, title, intro, nameFor, encode = (values) => values } = editor;
  const nameField = textField({ key: "name", label: "Name", hint: editor.nameHint }, name,
    { required: !nameFor });
  const fields = editor.fields(value);
  openForm({
    title,
    intro,
    fields: nameFor ? [...fields, nameField] : [nameField, ...fields],
    async save(values, changes) {
      const wanted = { ...value, ...encode(changes), name: undefined };
      const entry = { name: values.name ?? nameFor?.(wanted), revision: "new" };
      await report(`Added ${entry.name}.`, saveEntry(kind, entry, wanted)).catch((error) => {
        if (!(error instanceof OutdatedEntry)) throw error;
        throw new RequestError(409, `The name “${entry.name}” is taken. Choose another.`, "name");
      });
      editor.onSaved?.(entry.name);
    },
  });
}

/**
 * Opens the form for an entry. Keys that the form lacks, or that are left alone, stay as they are.
 * @param {Editor} editor
 * @param {Entry} entry
 */
export async function editEntry(editor, entry) {
  const { kind, intro = [], encode = (values) => values } = editor;
  const { name } = entry;
  const isSingleKey = kind === "blocking";
  const fields = editor.fields(entry.value);

  /**
   * @param {Pick<Entry, "name" | "revision" | "value">} base
   * @param {Values} changes
   */
  async function save(base, changes) {
    if (Object.keys(changes).length === 0) return;
    const value = isSingleKey ? changes[name] : { ...base.value, ...encode(changes) };
    await report("Saved.", saveEntry(kind, base, value)).catch((error) => {
      if (!(error instanceof OutdatedEntry)) throw error;
      const theirs = error.latest;
      throw new Conflict(error.message, [
        ...theirs ? [showing(theirs)] : [],
        ["Save my changes anyway", () => save(theirs ?? { ...entry, revision: "new" }, changes)],
      ]);
    });
  }

  /**
   * @param {Entry} theirs
   * @returns {import("./form.js").Action}
   */
  const showing = (theirs) => ["Show their version", () => editEntry(editor, theirs)];

  /** @type {import("./form.js").Action[]} */
  const actions = [];
  if (entry.origin === "edit" && (entry.hides_file || isSingleKey)) {
    actions.push(["Reset to the file", () => resetEntry(kind, name)]);
  }
  if (!isSingleKey) actions.push(["Remove…", () => askToRemove(kind, entry)]);
  openForm({
    title: isSingleKey ? editor.title : name,
    intro: [element("p", "muted note", originNote(entry)), ...intro],
    fields,
    save: isEditable && fields.length > 0 ? (_, changes) => save(entry, changes) : undefined,
    actions: isEditable ? actions : [],
  });
}

/**
 * @param {string} kind
 * @param {Entry} entry
 * @param {string} reason Why the question comes up, if the user did not ask for it.
 */
export function askToRemove(kind, entry, reason = "") {
  const { name, origin, revision, hides_file: hidesFile } = entry;
  const consequence = origin === "edit" && !hidesFile ? "This cannot be undone."
    : "It stays in the configuration file, and you can bring that version back.";
  return confirmFirst(`Remove ${name}?`, `${reason} ${consequence}`.trim(), "Remove", () =>
    report(`Removed ${name}.`,
      noticingConflict(kind, entry, send("DELETE", route(kind, name), { revision }))));
}

/**
 * A row that opens an entry.
 * @param {string} title
 * @param {string} summary
 * @param {Entry} entry
 * @param {() => Promise<unknown>} open
 */
export function entryRow(title, summary, entry, open) {
  const row = button("", "row opens", open);
  row.append(element("span", "what", element("b", "", title), element("span", "muted", summary)),
    originBadge(entry));
  return row;
}

/** @param {Edit} edit */
export function editRow({ kind, name, time, removed, hides_file: hidesFile, problem }) {
  const change = removed ? "removed" : hidesFile || kind === "blocking" ? "edited" : "added";
  const verb = problem ? "Discard" : removed ? "Bring back" : "Reset";
  const reset = () => change !== "added" ? resetEntry(kind, name)
    : confirmFirst(`${verb} ${name}?`, "The configuration file does not have it, so it will go.",
      verb, () => resetEntry(kind, name));
  return element("div", "row",
    element("span", "what stacked", element("b", "", name),
      element("span", "muted", `${change} ${ago(time)} · ${kind}`),
      problem && element("span", "problem note", `Not in force: ${problem}`)),
    button(verb, "small edits", reset, `${verb} ${name}`));
}

/**
 * The edits that no entry shows: removals, and those that are not in force.
 * @param {string} id
 * @param {string[]} kinds
 */
export async function showHiddenEdits(id, ...kinds) {
  const edits = (await loadEdits())
    .filter(({ kind, removed, problem }) => kinds.includes(kind) && (removed || problem));
  show(id, [edits, edits.map(({ time }) => ago(time))], () => edits.length === 0 ? [] : [
    element("div", "card flush",
      element("div", "heading", element("h2", "", "Removed or not in force")),
      ...edits.map(editRow)),
  ]);
}
