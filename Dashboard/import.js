// Bringing another blocker's settings over: the upload, its preview, and Apply.
import { request, RequestError, send } from "./api.js";
import { element, find, link, onPickFile, part, show } from "./dom.js";
import { capitalised, count, counted } from "./format.js";

/** @typedef {import("./api.js").ImportPreview} Preview */

/** The dashboard's words for what `carried` names. */
const titles = new Map([
  ["lists", "Blocklists"], ["allowlists", "Allowlists"], ["rules", "Allow and block rules"],
  ["addresses", "Blocked addresses"], ["services", "Blocked apps"], ["safe_search", "Safe search"],
  ["devices", "Named devices"], ["groups", "Groups"], ["records", "Local names"],
  ["upstreams", "Upstreams"], ["response", "The answer to a blocked name"],
  ["ttl", "How long devices keep a block"], ["refresh", "How often lists are updated"],
  ["rebinding_protection", "Rebinding protection"], ["private_relay", "Blocking Private Relay"],
]);
/** The route of the upload that is on show. */
let route = "";
let hasImported = false;

/** Whether this page has applied an import. */
export const isImported = () => hasImported;

/**
 * Starts with a capital, unless the first word is a key, a URL or a program's name.
 * @param {string} text
 */
const sentence = (text) =>
  /^(?!pinion|blocky|stubby)[a-z]+ /.test(text) ? capitalised(text) : text;

/**
 * Runs one step at a time. A failure stays on the page, since it may say what to do instead.
 * @param {() => Promise<void>} step
 */
async function run(step) {
  if (!part("import-progress").hidden) return;
  showProgress("One moment…");
  part("import-error").textContent = "";
  try {
    await step();
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    part("import-error").textContent = sentence(error.message);
    part("import-error").scrollIntoView({ block: "center" });
  } finally {
    showProgress("");
  }
}

/** @param {string} text */
function showProgress(text) {
  Object.assign(part("import-progress"), { textContent: text, hidden: !text });
}

/** @param {File} file */
async function upload(file) {
  part("import-preview").hidden = true;
  const { id, piece_size: pieceSize } = await request("POST", "imports", { size: `${file.size}` });
  route = `imports/${id}`;
  for (let offset = 0; offset < file.size; offset += pieceSize) {
    showProgress(`Sending ${file.name}: ${Math.round(offset / file.size * 100)}%`);
    await send("PUT", route, { offset: `${offset}` }, file.slice(offset, offset + pieceSize));
  }
  showProgress(`Reading ${file.name}…`);
  await loadPreview();
}

async function loadPreview() {
  /** @type {Preview} */
  const preview = await request("POST", `${route}/preview`);
  const { peer, warnings, carried, omitted, changed, existing } = preview;
  show("import-warnings", warnings, () => warnings.map((text) =>
    element("p", "bad", element("b", "", "Deal with this before you switch"), sentence(text))));
  show("import-carried", carried, () => carried.map(carriedFold));
  showNotes("import-omitted", omitted);
  showNotes("import-changed", changed);
  showNotes("import-existing", ["Lists, rules, groups, devices and local names that pinion has " +
    "already stay, and go on working beside the imported ones.", ...existing]);
  show("import-next", null, () => []);
  find("import-yaml", HTMLAnchorElement).href = `api/v1/${route}/yaml`;
  // Apply is a long way down, so what matters most is said again beside it.
  part("import-reminder").textContent = warnings.map(sentence).join(" ");
  part("import-confirm").hidden = carried.length === 0;
  part("import-preview").hidden = false;
  showOutcome(carried.length > 0 ? `From ${peer}` : `Nothing new from ${peer}`,
    carried.length > 0 ? "Will carry over" : "Nothing to carry over");
}

/**
 * Moves the keyboard and the screen to the top of the preview.
 * @param {string} title
 * @param {string} carriedTitle
 */
function showOutcome(title, carriedTitle) {
  part("import-title").textContent = title;
  part("import-carried-title").textContent = carriedTitle;
  part("import-title").focus({ preventScroll: true });
  part("import-title").scrollIntoView();
}

/** @param {Preview["carried"][number]} entries */
function carriedFold({ kind, count: total, names }) {
  return element("details", "fold",
    element("summary", "", element("span", "what",
      element("b", "", titles.get(kind) ?? kind, total > 1 && ` (${count(total)})`),
      element("span", "muted", names.slice(0, 5).join(", ")))),
    element("ul", "", ...names.map((name) => element("li", "", name)),
      total > names.length && element("li", "muted", `and ${count(total - names.length)} more`)));
}

/**
 * Fills a card's list, and hides the card if that is empty.
 * @param {string} id
 * @param {string[]} notes
 */
function showNotes(id, notes) {
  const items = (/** @type {string[]} */ texts) =>
    element("ul", "notes", ...texts.map((text) => element("li", "", sentence(text))));
  const rest = notes.slice(20);
  part(`${id}-card`).hidden = notes.length === 0;
  show(id, notes, () => [items(notes.slice(0, 20)), ...rest.length === 0 ? [] : [
    element("details", "fold",
      element("summary", "", element("b", "", counted(rest.length, "more note"))), items(rest)),
  ]]);
}

async function apply() {
  /** @type {{warnings: string[]}} */
  const { warnings } = await request("POST", `${route}/apply`).catch(async (error) => {
    if (error.status === 409) await loadPreview();
    throw error;
  });
  hasImported = true;
  part("import-confirm").hidden = true;
  show("import-next", warnings, () => [
    element("p", "effect good", "The settings are in force and saved. New lists start to block " +
      "once they are downloaded."),
    ...warnings.map((warning) => element("p", "effect warning", sentence(warning))),
    Object.assign(link("#backup", "See or reset each edit ›"), { className: "more" }),
  ]);
  showOutcome("Imported", "Carried over");
}

onPickFile("import-pick", "import-file", (file) => run(() => upload(file)));
part("import-apply").addEventListener("click", () => run(apply));
