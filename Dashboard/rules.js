// Allowing and blocking names by hand.
import { request } from "./api.js";
import {
  address, attempt, badge, button, element, emptyState, find, formValues, link, show, toast,
} from "./dom.js";
import { exact, length } from "./format.js";

/** @typedef {import("./api.js").Rule} Rule */

const form = find("rule-form", HTMLFormElement);

/** @param {string} action */
const done = (action) => action === "allow" ? "Allowed" : "Blocked";

/**
 * Makes a rule, and offers to put back what was there before.
 * @param {string} action
 * @param {string} name
 * @param {string} duration Empty for good.
 */
export async function addRule(action, name, duration = "") {
  /** @type {{rule: Rule, replaced: Rule | null, warnings: string[],
   *   save_error: string | null}} */
  const { rule, replaced, warnings, save_error: problem } =
    await request("POST", "rules", { action, name, duration });
  const span = rule.remaining_seconds === null ? "" : ` for ${length(rule.remaining_seconds)}`;
  const caveat = problem === null ? "" : ` A restart will undo this: ${problem}.`;
  const notes = warnings.map((warning) => ` Note: ${warning}`).join("");
  toast(`${done(action)} ${rule.name}${span}.${caveat}${notes}`,
    () => replaced ? restore(replaced) : removeRule(rule));
}

/** @param {Rule} rule */
function restore({ action, name, remaining_seconds: seconds }) {
  return addRule(action, exact(name), seconds === null ? "" : `${seconds}s`);
}

/** @param {Rule} rule */
async function removeRule(rule) {
  await request("DELETE", "rules", { name: exact(rule.name) });
  toast(`Removed the rule for ${rule.name}.`, () => restore(rule));
}

export async function refreshRules() {
  /** @type {{rules: Rule[]}} */
  const { rules } = await request("GET", "rules");
  const terms = rules.map(({ remaining_seconds: seconds }) =>
    seconds === null ? "for good" : `${length(seconds)} left`);
  show("rule-rows", [rules.map(({ name, action }) => [name, action]), terms], () => {
    if (rules.length > 0) return rules.map((rule, index) => ruleRow(rule, terms[index]));
    return [emptyState("No rules of your own",
      "When a site breaks, find what was blocked under Queries and press Allow.")];
  });
}

/**
 * @param {Rule} rule
 * @param {string} term
 */
function ruleRow(rule, term) {
  const remove = button("Remove", "small", () => removeRule(rule));
  remove.setAttribute("aria-label", `Remove the rule for ${rule.name}`);
  return element("div", "row",
    badge(done(rule.action), rule.action === "allow" ? "good" : "bad"),
    element("span", "what",
      link(address("why", { name: exact(rule.name) }), rule.name),
      element("span", "muted", term)),
    remove);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const { action, name, duration } = formValues(form);
  attempt(() => addRule(action, name, duration).then(() => form.reset()));
});
