// Every edit in one place, and the backup that holds them.
import { request, send } from "./api.js";
import { attempt, emptyState, onPickFile, onPress, part, show } from "./dom.js";
import { editRow, loadEdits, report } from "./entries.js";
import { confirmFirst } from "./form.js";
import { ago, counted } from "./format.js";

export async function refreshBackup() {
  const edits = await loadEdits();
  part("reset-all").hidden = edits.length === 0;
  show("edit-rows", [edits, edits.map(({ time }) => ago(time))], () => edits.length > 0
    ? edits.map(editRow) : [emptyState("No edits", "All is as the configuration file has it.")]);
}

/** @param {File} file */
async function restore(file) {
  const answer = await send("POST", "restore", {}, file);
  await report(`Restored ${counted(answer.edits, "edit")} and ${counted(answer.rules, "rule")}.`,
    answer);
}

onPickFile("restore", "backup-file", (file) => {
  attempt(() => confirmFirst(`Restore ${file.name}?`,
    "Its edits and rules take the place of all the present ones. To be able to go back, " +
    "download a backup first.", "Restore", () => restore(file)));
});
onPress("reset-all", () => confirmFirst("Reset every edit?",
  "All that was added, changed or removed here goes back to what the configuration file says.",
  "Reset all", () => report("Reset every edit.", request("DELETE", "edits", { all: "true" }))));
