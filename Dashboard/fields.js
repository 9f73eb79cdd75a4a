// The kinds of field that forms are made of.
import { byCategory } from "./directory.js";
import { button, element } from "./dom.js";
import { listed } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./form.js").Field} Field */
/** @typedef {{key: string, label: string, hint?: string}} Caption */
/** @typedef {[value: unknown, text: string]} Choice */

/** Names and addresses are not prose. */
const verbatim = { autocapitalize: "none", autocomplete: "off", spellcheck: false };

/** @param {string | undefined} text */
const hintNode = (text) => text ? element("small", "hint", text) : null;

/**
 * @param {Caption} caption
 * @param {HTMLElement} control
 * @param {() => unknown} read
 * @returns {Field}
 */
function labelled({ key, label, hint }, control, read) {
  control.setAttribute("name", key);
  const node = element("label", "", element("span", "caption", label), control, hintNode(hint));
  return { key, node, read };
}

/**
 * Several controls under one caption.
 * @param {Caption} caption
 * @param {Child[]} children
 */
export function fieldset({ key, label, hint }, ...children) {
  const node = element("fieldset", "", element("legend", "", label), ...children, hintNode(hint));
  return Object.assign(node, { name: key });
}

/**
 * @param {Caption} caption
 * @param {string | undefined} value
 * @param {Partial<HTMLInputElement>} properties
 */
export function textField(caption, value, properties = {}) {
  const input = Object.assign(element("input", ""), verbatim, properties, { value: value ?? "" });
  return labelled(caption, input,
    () => (input.type === "password" ? input.value : input.value.trim()) || undefined);
}

/**
 * A list of texts, one a line.
 * @param {Caption} caption
 * @param {string[] | undefined} values
 * @param {string} placeholder
 */
export function linesField(caption, values = [], placeholder = "") {
  const rows = Math.min(Math.max(values.length + 1, 2), 10);
  const area = Object.assign(element("textarea", ""), verbatim,
    { rows, placeholder, value: values.join("\n") });
  return labelled(caption, area,
    () => area.value.split("\n").map((line) => line.trim()).filter((line) => line));
}

/**
 * A menu. A value that it lacks, as the file may have, is added to it.
 * @param {Caption} caption
 * @param {unknown} value
 * @param {Choice[]} choices
 */
export function choiceField(caption, value, choices) {
  const offered = choices.some(isChoice(value)) ? choices : [...choices, ownChoice(value)];
  const select = element("select", "", ...offered.map(([, text]) => new Option(text)));
  select.selectedIndex = offered.findIndex(isChoice(value));
  return labelled(caption, select, () => offered[select.selectedIndex][0]);
}

/**
 * @param {unknown} value
 * @param {Choice[]} choices
 */
export const choiceText = (value, choices) =>
  (choices.find(isChoice(value)) ?? ownChoice(value))[1];

/** @param {unknown} value */
const isChoice = (value) => (/** @type {Choice} */ [other]) =>
  JSON.stringify(other) === JSON.stringify(value);

/**
 * @param {unknown} value
 * @returns {Choice}
 */
const ownChoice = (value) => [value, [value].flat().join(", ")];

/** @param {boolean} checked */
const checkbox = (checked) => Object.assign(element("input", ""), { type: "checkbox", checked });

/** @param {boolean} isOn */
export function switchInput(isOn) {
  const input = checkbox(isOn);
  input.setAttribute("role", "switch");
  return input;
}

/**
 * @param {Caption} caption
 * @param {boolean | undefined} value
 * @returns {Field}
 */
export function switchField({ key, label, hint }, value) {
  const input = Object.assign(switchInput(Boolean(value)), { name: key });
  const node = element("label", "switch setting",
    element("span", "", element("b", "", label), hintNode(hint)), input);
  return { key, node, read: () => input.checked };
}

/**
 * A checkbox that looks like a button.
 * @param {string} text
 * @param {boolean} isChecked
 */
export function chip(text, isChecked) {
  const input = checkbox(isChecked);
  return { input, node: element("label", "chip", input, element("span", "", text)) };
}

/**
 * Any number of the choices. `read` gives the chosen values.
 * @param {Caption} caption
 * @param {Choice[]} choices
 * @param {(value: any) => boolean} isChosen
 * @returns {Field}
 */
export function chipsField(caption, choices, isChosen) {
  const chips = choices.map(([value, text]) => ({ value, ...chip(text, isChosen(value)) }));
  return {
    key: caption.key,
    node: fieldset(caption, element("div", "chips", ...chips.map(({ node }) => node))),
    read: () => chips.filter(({ input }) => input.checked).map(({ value }) => value),
  };
}

/**
 * A part that opens on a tap, and until then says what it holds.
 * @param {string} title
 * @param {() => string} describe
 * @param {Child[]} children
 */
function fold(title, describe, ...children) {
  const digest = element("span", "muted", describe());
  const node = element("details", "",
    element("summary", "", element("b", "", title), digest), ...children);
  node.addEventListener("input", () => digest.textContent = describe());
  return node;
}

/**
 * @param {string} title
 * @param {Field} field
 * @param {(value: any) => string} describe
 * @returns {Field}
 */
export function folded(title, field, describe) {
  const node = fold(title, () => describe(field.read()), field.node);
  node.className = "fold";
  return { ...field, node };
}

/**
 * A group's key that follows the general one until it is changed. `read` then gives undefined.
 * @template Value
 * @param {(value: Value) => Field} build
 * @param {Value | undefined} own
 * @param {() => Value} general
 * @returns {Field & {redraw: () => void}}
 */
export function inheritedField(build, own, general) {
  let isOwn = own !== undefined;
  let field = build(own ?? general());
  const revert = button("Go back to the default", "link", async () => {
    isOwn = false;
    redraw();
    node.dispatchEvent(new Event("input", { bubbles: true }));
  });
  revert.hidden = !isOwn;
  const holder = element("div", "", field.node);
  const node = element("div", "inherited", holder, revert);
  holder.addEventListener("input", () => {
    isOwn = true;
    revert.hidden = false;
  });
  function redraw() {
    if (isOwn) return;
    field = build(general());
    holder.replaceChildren(field.node);
    revert.hidden = true;
  }
  return { key: field.key, node, read: () => isOwn ? field.read() : undefined, redraw };
}

/**
 * The services, by category.
 * @param {Caption} caption
 * @param {string[]} chosen
 * @param {import("./api.js").Service[]} services
 * @returns {Field}
 */
export function servicesField(caption, chosen, services) {
  const chips = services.map((service) =>
    ({ service, ...chip(service.title, chosen.includes(service.name)) }));
  const folds = byCategory(services).map(({ title, members: listing }) => {
    const members = chips.filter(({ service }) => listing.includes(service));
    const picked = () => members.filter(({ input }) => input.checked);
    const isWhole = () => picked().length === members.length;
    const all = chip(`All ${members.length}`, isWhole());
    all.input.setAttribute("aria-label", `All ${members.length} under ${title}`);
    const holder = element("div", "chips", all.node, ...members.map(({ node }) => node));
    holder.addEventListener("input", ({ target }) => {
      if (target === all.input) members.forEach(({ input }) => input.checked = all.input.checked);
      all.input.checked = isWhole();
    });
    return fold(title,
      () => isWhole() ? "all" : listed(picked().map(({ service }) => service.title)), holder);
  });
  return {
    key: caption.key,
    node: fieldset(caption, element("div", "categories", ...folds)),
    read: () => chips.filter(({ input }) => input.checked).map(({ service }) => service.name),
  };
}
