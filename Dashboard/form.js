// The one dialog in which settings are changed and drastic steps are confirmed.
import { RequestError } from "./api.js";
import { button, element, find, part } from "./dom.js";
import { capitalised } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {Record<string, any>} Values */
/** @typedef {[text: string, run: () => Promise<unknown>]} Action */

/**
 * @typedef {object} Field
 * @property {string} key As the API calls it, which is how a refusal finds its field.
 * @property {HTMLElement} node
 * @property {() => unknown} read Gives undefined to leave the key out.
 */

/**
 * @typedef {object} Form
 * @property {string} title
 * @property {Child[]} [intro]
 * @property {Field[]} [fields]
 * @property {string} [verb] The text of the button that saves.
 * @property {(values: Values, changes: Values) => Promise<unknown>} [save] Without it, the form
 *   only shows its fields.
 * @property {Action[]} [actions] Other ways to finish, such as removing the entry.
 */

/** A refusal that the user can answer in more ways than by changing a field. */
export class Conflict extends Error {
  /**
   * @param {string} message
   * @param {Action[]} remedies
   */
  constructor(message, remedies) {
    super(message);
    this.remedies = remedies;
  }
}

const dialog = find("form-dialog", HTMLDialogElement);

/** @param {Form} description */
export function openForm({ title, intro = [], fields = [], verb = "Save", save, actions = [] }) {
  const read = () => Object.fromEntries(fields.map((field) => [field.key, field.read()]));
  const initial = read();
  const problems = new Map(fields.map(({ key }) => [key, problemNode(`problem-${key}`)]));
  const generalProblem = problemNode("form-problem");
  const heading = Object.assign(element("h2", "", title), { id: "form-title", tabIndex: -1 });
  const rows = fields.map(({ key, node }) =>
    element("div", "field", node, problems.get(key) ?? null));
  const body = element("div", "form-body", ...intro, ...rows,
    actions.length > 0 && element("div", "actions", ...actions.map(actionButton)));
  const form = element("form", "", heading, body, generalProblem, element("div", "choices",
    button(save ? "Cancel" : "Close", "", async () => dialog.close()),
    save ? element("button", "primary", verb) : null));

  /** @param {Action} action */
  function actionButton([text, run]) {
    return button(text, "small", () => finish(run));
  }

  /**
   * Closes the form if a step succeeds. Otherwise all that was typed stays, with the reason.
   * @param {() => Promise<unknown>} step
   */
  async function finish(step) {
    if (form.hasAttribute("aria-busy")) return;
    form.setAttribute("aria-busy", "true");
    for (const node of [generalProblem, ...problems.values()]) node.replaceChildren();
    for (const node of form.querySelectorAll("[aria-invalid]")) {
      node.removeAttribute("aria-invalid");
    }
    try {
      await step();
      // The step may have opened another form in this one's place.
      if (form.isConnected) dialog.close();
    } catch (error) {
      if (!(error instanceof Error)) throw error;
      const blamed = error instanceof RequestError ? problems.get(error.field ?? "") : undefined;
      const remedies = error instanceof Conflict ? error.remedies.map(actionButton) : [];
      (blamed ?? generalProblem).append(
        sentence(blamed ? withoutKey(error.message) : error.message));
      if (remedies.length > 0) generalProblem.append(element("div", "actions", ...remedies));
      if (blamed) pointAt(blamed);
    } finally {
      form.removeAttribute("aria-busy");
    }
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const values = read();
    const changes = Object.entries(values)
      .filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(initial[key]));
    if (save) finish(() => save(values, Object.fromEntries(changes)));
  });
  if (!save) rows.forEach(disable);
  dialog.replaceChildren(form);
  if (!dialog.open) dialog.showModal();
  // On a field, the focus would bring up a phone's keyboard over a form that is yet to be read.
  part("form-title").focus();
}

/**
 * Asks before a step that cannot be undone.
 * @param {string} title
 * @param {string} consequence
 * @param {string} verb
 * @param {() => Promise<unknown>} save
 */
export async function confirmFirst(title, consequence, verb, save) {
  openForm({ title, intro: [element("p", "", consequence)], verb, save });
}

/** @param {string} id */
function problemNode(id) {
  const node = Object.assign(element("div", "problem"), { id });
  node.setAttribute("role", "alert");
  return node;
}

/** @param {string} message As the API gives it, which may lack a capital and a full stop. */
const sentence = (message) =>
  message.replace(/^[a-z]+ /, capitalised).replace(/[^.?]$/, "$&.");

/** @param {string} message Starts with the key that it is about, which its place makes clear. */
const withoutKey = (message) => message.replace(/^[a-z_.]+: /, "");

/** @param {HTMLElement} problem Stands in the row of the field that it is about. */
function pointAt(problem) {
  const fold = problem.parentElement?.querySelector("details");
  if (fold) fold.open = true;
  const control = problem.parentElement?.querySelector("input, select, textarea");
  if (control instanceof HTMLElement) {
    control.setAttribute("aria-invalid", "true");
    control.setAttribute("aria-errormessage", problem.id);
    control.focus({ preventScroll: true });
  }
  problem.scrollIntoView({ block: "center" });
}

/** @param {HTMLElement} row */
function disable(row) {
  for (const control of row.querySelectorAll("input, select, textarea, button")) {
    control.setAttribute("disabled", "");
  }
}
