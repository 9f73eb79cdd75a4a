// Builds the page from nodes and text. Nothing is ever parsed as HTML, because names and list
// lines are untrusted.

/** @typedef {Node | string | null | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children Null, false and empty ones are left out.
 */
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children) if (child) node.append(child);
  return node;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function find(id, kind) {
  const node = document.getElementById(id);
  if (!(node instanceof kind)) throw new Error(`the page has no #${id}`);
  return node;
}

/** @param {string} id */
export const part = (id) => find(id, HTMLElement);

/** @type {WeakMap<HTMLElement, string>} */
const shown = new WeakMap();

/**
 * Replaces a part's content when `data` has changed, and keeps the keyboard's place in it.
 * @param {string} id
 * @param {unknown} data
 * @param {() => Node[]} build
 */
export function show(id, data, build) {
  const parent = part(id);
  const version = JSON.stringify(data);
  if (shown.get(parent) === version) return;
  shown.set(parent, version);
  const controls = () => Array.from(parent.querySelectorAll("a, button, input"));
  const focused = controls().findIndex((control) => control === document.activeElement);
  parent.replaceChildren(...build());
  const successor = controls()[focused];
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/**
 * @param {string} view
 * @param {Record<string, string>} parameters
 */
export function address(view, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return `#${view}${query.toString() && "?"}${query}`;
}

/**
 * @param {string} href
 * @param {Child[]} children
 */
export function link(href, ...children) {
  return Object.assign(element("a", "", ...children), { href });
}

/**
 * Marks which of some links leads to what is on show.
 * @param {string} selector
 * @param {string} href
 */
export function markCurrent(selector, href) {
  for (const tab of document.querySelectorAll(selector)) {
    if (tab.getAttribute("href") === href) tab.setAttribute("aria-current", "page");
    else tab.removeAttribute("aria-current");
  }
}

/**
 * A titled part of a menu, or nothing if it would be empty.
 * @param {string} label
 * @param {HTMLOptionElement[]} options
 */
export function optionGroup(label, options) {
  if (options.length === 0) return [];
  return [Object.assign(element("optgroup", "", ...options), { label })];
}

/**
 * Runs an action for a control, and reports a failure.
 * @param {() => Promise<unknown>} action
 */
export function attempt(action) {
  action().catch((error) => toast(error.message));
}

/**
 * Gives a button of the page its action.
 * @param {string} id
 * @param {() => Promise<unknown>} action
 */
export function onPress(id, action) {
  part(id).addEventListener("click", () => attempt(action));
}

/**
 * Lets a button of the page open its hidden file input.
 * @param {string} buttonID
 * @param {string} inputID
 * @param {(file: File) => void} take
 */
export function onPickFile(buttonID, inputID, take) {
  const picker = find(inputID, HTMLInputElement);
  part(buttonID).addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    const file = picker.files?.[0];
    // Otherwise picking the same file again would not count as a change.
    picker.value = "";
    if (file) take(file);
  });
}

/**
 * @param {string} text
 * @param {string} className
 * @param {() => Promise<unknown>} action
 * @param {string} [label] For a screen reader, where the text needs its row to make sense.
 */
export function button(text, className, action, label) {
  const node = element("button", className, text);
  if (label) node.setAttribute("aria-label", label);
  node.type = "button";
  node.addEventListener("click", () => attempt(action));
  return node;
}

/**
 * @param {string} text
 * @param {string} tone
 */
export const badge = (text, tone) => element("span", `badge ${tone}`, text);

/**
 * @param {string} title
 * @param {string} advice
 */
export function emptyState(title, advice) {
  return element("p", "empty", element("strong", "", title), element("span", "", advice));
}

/**
 * Fills the part that stands in for an empty table.
 * @param {string} id
 * @param {[title: string, advice: string] | false} state False while the table has rows.
 */
export function showEmptyState(id, state) {
  show(id, state, () => state ? [emptyState(...state)] : []);
}

/**
 * Terms and their values. A term without a value is left out.
 * @param {[string, Child][]} pairs
 */
export function facts(pairs) {
  const present = pairs.filter(([, value]) => value);
  return element("dl", "facts",
    ...present.flatMap(([term, value]) => [element("dt", "", term), element("dd", "", value)]));
}

/** @param {HTMLFormElement} form */
export function formValues(form) {
  return Object.fromEntries(Array.from(new FormData(form), ([key, value]) => [key, `${value}`]));
}

/**
 * @param {HTMLFormElement} form
 * @param {URLSearchParams} values
 */
export function fillForm(form, values) {
  for (const field of form.elements) {
    if (field instanceof HTMLInputElement || field instanceof HTMLSelectElement) {
      field.value = values.get(field.name) || "";
    }
  }
}

let toastTimer = 0;

/**
 * @param {string} message
 * @param {() => Promise<unknown>} [undo]
 */
export function toast(message, undo) {
  const node = part("toast");
  node.replaceChildren(element("span", "", message), ...undo ? [button("Undo", "link", undo)] : []);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => node.replaceChildren(), 8000);
}
