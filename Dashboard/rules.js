// The rules made by hand: showing, adding and removing them, each with a way back.
import { request } from "./api.js";
import { devicePage, loadServices, serviceTitle } from "./directory.js";
import { address, badge, button, element, emptyState, link, show, toast } from "./dom.js";
import { capitalised, exact, length } from "./format.js";
import { groupLabel } from "./scope.js";

/** @typedef {import("./api.js").Rule} Rule */

/** @param {Rule} rule */
const verdict = ({ action }) => action === "allow" ? "Allowed" : "Blocked";

/** @param {Rule} rule */
const target = ({ name, service }) => service ? serviceTitle(service) : name ?? "";

/** @param {Rule} rule */
const scope = ({ group, client, client_name: name }) =>
  group ? groupLabel(group) : name || client || "everyone";

/** @param {Rule} rule */
export const term = ({ remaining_seconds: seconds }) =>
  seconds === null ? "for good" : `${length(seconds)} left`;

/**
 * A rule's target and scope, as the API takes them. A lasting and a timed rule may share these.
 * @param {Rule} rule
 */
const key = ({ name, service, client, group }) =>
  ({ name: exact(name ?? ""), service: service ?? "", client: client ?? "", group: group ?? "" });

/**
 * @param {Rule[]} rules
 * @param {Rule} rule
 */
const sharingKey = (rules, rule) =>
  rules.filter((other) => JSON.stringify(key(other)) === JSON.stringify(key(rule)));

/** @returns {Promise<Rule[]>} */
export async function loadRules() {
  const [{ rules }] = await Promise.all([request("GET", "rules"), loadServices()]);
  return rules;
}

/** @param {string | null} problem */
const unsaved = (problem) => problem === null ? "" : ` A restart will undo this: ${problem}.`;

/**
 * Makes a rule, and offers to put back what was there before.
 * @param {Record<string, string>} values As the API takes them.
 */
export async function addRule(values) {
  const before = await loadRules();
  /** @type {{rule: Rule, warnings: string[], save_error: string | null}} */
  const { rule, warnings, save_error: problem } = await request("POST", "rules", values);
  const span = rule.remaining_seconds === null ? "" : `, for ${length(rule.remaining_seconds)}`;
  const notes = warnings.map((warning) => ` Note: ${warning}`).join("");
  toast(`${verdict(rule)} ${target(rule)} for ${scope(rule)}${span}.${unsaved(problem)}${notes}`,
    () => undo(rule, sharingKey(before, rule)));
}

/** @param {Rule} rule */
async function removeRule(rule) {
  const before = sharingKey(await loadRules(), rule);
  const problem = await replaceRules(rule,
    before.filter((other) => isLasting(other) !== isLasting(rule)));
  toast(`Removed the rule on ${target(rule)} for ${scope(rule)}.${unsaved(problem)}`,
    () => undo(rule, before));
}

/**
 * @param {Rule} rule
 * @param {Rule[]} before
 */
async function undo(rule, before) {
  toast(`Undone.${unsaved(await replaceRules(rule, before))}`);
}

/** @param {Rule} rule */
const isLasting = (rule) => rule.remaining_seconds === null;

/**
 * Leaves only `wanted` under a rule's key. The API removes a key's rules together, and ending a
 * child's extra half hour must not take the lasting block with it.
 * @param {Rule} rule
 * @param {Rule[]} wanted A lasting rule comes first, and replaces all others by itself.
 * @returns {Promise<string | null>} Why the change could not be saved.
 */
async function replaceRules(rule, wanted) {
  let answer = { save_error: null };
  if (!wanted.some(isLasting) && sharingKey(await loadRules(), rule).length > 0) {
    answer = await request("DELETE", "rules", key(rule));
  }
  for (const { action, remaining_seconds: seconds, self_service: isSelfService } of wanted) {
    const duration = seconds === null ? "" : `${Math.max(seconds, 1)}s`;
    // Without its mark, a self-service rule would come back as one that beats a bedtime.
    answer = await request("POST", "rules",
      { ...key(rule), action, duration, self_service: isSelfService ? "true" : "" });
  }
  return answer.save_error;
}

export async function refreshRules() {
  showRules("rule-rows", await loadRules(), ["No rules of your own",
    "When a site breaks, find what was blocked under Queries and press Allow."]);
}

/**
 * @param {string} id
 * @param {Rule[]} rules
 * @param {[string, string]} whenEmpty
 */
export function showRules(id, rules, whenEmpty) {
  show(id,
    rules.map((rule) => [key(rule), rule.action, scope(rule), term(rule), rule.self_service]),
    () => rules.length > 0 ? rules.map(ruleRow) : [emptyState(...whenEmpty)]);
}

/** @param {Rule} rule */
function ruleRow(rule) {
  const { name, client } = rule;
  const what = name === null ? element("b", "", `All of ${target(rule)}`)
    : link(address("why", { name: exact(name), client: client ?? "" }), element("b", "", name));
  const whom = client === null ? capitalised(scope(rule)) : link(devicePage(client), scope(rule));
  return element("div", "row manual-rule",
    badge(verdict(rule), rule.action === "allow" ? "good" : "bad"),
    element("span", "what", what, element("span", "muted", whom, ` · ${term(rule)}`,
      rule.self_service && " · self-service")),
    button("Remove", "small", () => removeRule(rule),
      `Remove the rule that ${rule.action}s ${target(rule)} for ${scope(rule)}`));
}
