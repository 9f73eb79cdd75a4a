// Local records: names that pinion answers itself.
import { emptyState, onPress, show } from "./dom.js";
import { addEntry, editEntry, entryRow, loadEntries, showHiddenEdits } from "./entries.js";
import { linesField } from "./fields.js";

/** @param {string} line A record, or just the address for one. */
function withType(line) {
  if (/^[\d.]+$/.test(line)) return `A ${line}`;
  return /^[\da-f.]*:[\da-f:.]*$/i.test(line) ? `AAAA ${line}` : line;
}

/** @type {import("./entries.js").Editor} */
const editor = {
  kind: "records",
  title: "Add a local name",
  nameHint: "Such as nas.home.arpa, or *.dev.home.arpa for all the names below one.",
  fields: ({ records }) => [linesField({
    key: "records",
    label: "Address",
    hint: "One a line. A record of another type works too, such as CNAME nas.home.arpa.",
  }, records, "192.168.1.5")],
  encode: ({ records = [] }) => ({ records: records.map(withType) }),
};

export async function refreshRecords() {
  const entries = await loadEntries("records");
  show("record-rows", entries, () => entries.length > 0
    ? entries.map((entry) =>
      entryRow(entry.name, entry.value.records.join(", "), entry, () => editEntry(editor, entry)))
    : [emptyState("No local names", "Give a machine at home a name, such as nas.home.arpa.")]);
  await showHiddenEdits("record-edits", "records");
}

onPress("add-record", () => addEntry(editor));
