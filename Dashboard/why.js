// Explains what happens to a name, and offers the opposite.
import { request, RequestError } from "./api.js";
import { devicePage, loadServices, refreshSuggestions, serviceTitle } from "./directory.js";
import {
  address, badge, button, element, emptyState, facts, fillForm, find, formValues, link, show,
} from "./dom.js";
import { capitalised, count } from "./format.js";
import { askForRule } from "./rule-dialog.js";

/** @typedef {import("./api.js").Explanation} Explanation */

/** @type {Record<string, string>} */
const tones = { blocked: "bad", allowed: "good", forwarded: "good", refused: "warning" };

const form = find("why-form", HTMLFormElement);
let question = new URLSearchParams();

/** @param {URLSearchParams} parameters */
export function openWhy(parameters) {
  question = parameters;
  // A link from the log may name a type that the menu lacks.
  const [types, type] = [form.querySelector("select"), parameters.get("type")];
  if (types && type && !Array.from(types.options).some(({ value }) => value === type)) {
    types.add(new Option(type));
  }
  fillForm(form, parameters);
}

export async function refreshWhy() {
  const asked = question;
  const client = asked.get("client") ?? "";
  await Promise.all([loadServices(), refreshSuggestions()]);
  if (!asked.get("name")) {
    show("explanation", null, () => [emptyState("Ask about any name",
      "See whether it is blocked, by which rule in which list, or where it would be sent.")]);
    return;
  }
  try {
    /** @type {Explanation} */
    const answer = await request("GET", "explain", Object.fromEntries(asked));
    if (asked === question) show("explanation", [answer, client], () => [verdict(answer, client)]);
  } catch (error) {
    if (!(error instanceof RequestError) || error.status !== 400) throw error;
    const { message } = error;
    show("explanation", message, () => [emptyState("That cannot be explained", message)]);
  }
}

/**
 * @param {Explanation} answer
 * @param {string} client As it was typed.
 */
function verdict(answer, client) {
  const { name, rule, list, line, service, groups } = answer;
  const action = answer.verdict === "blocked" ? "allow" : "block";
  return element("div", "verdict",
    badge(capitalised(answer.verdict), tones[answer.verdict] || ""),
    element("div", "", element("h2", "", name), element("p", "muted", answer.reason)),
    facts([
      ["Rule", rule !== null && element("code", "", rule)],
      ["List", list !== null && list + (line === null ? "" : `, line ${count(line)}`)],
      ["Alias of", answer.alias],
      ["Service", service !== null && serviceTitle(service)],
      ["Device", client !== "" && link(devicePage(client), answer.device || client)],
      [groups.length === 1 ? "Group" : "Groups", groups.join(", ")],
      ["Upstreams", answer.upstreams.join(", ")],
      ["Not seen", answer.incomplete && "Its aliases and addresses, since no upstream answered"],
    ]),
    element("div", "actions",
      button(`${capitalised(action)}…`, "primary",
        () => askForRule(action, { client, name, service, rule })),
      Object.assign(link(address("queries", { search: name, client }), "See queries"),
        { className: "button" })));
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = address("why", formValues(form));
});
