// The live query log.
import { request, RequestError } from "./api.js";
import { devicePage, refreshSuggestions } from "./directory.js";
import {
  address, attempt, badge, button, element, emptyState, fillForm, find, formValues, link, part,
  show,
} from "./dom.js";
import { capitalised, exact, milliseconds, moment } from "./format.js";
import { noQueries } from "./rankings.js";
import { askForRule } from "./rule-dialog.js";

/** @typedef {import("./api.js").Query} Query */
/** @typedef {{queries: Query[], next: number | null}} Page */

const pageSize = 50;
/** @type {Record<string, string>} */
const tones = {
  blocked: "bad", forwarded: "good", cached: "good", stale: "warning", failed: "warning",
};

const form = find("filters", HTMLFormElement);
const live = find("live", HTMLInputElement);
const rows = part("query-rows");
const older = part("older");

/** The filters that the rows on show were fetched with, or null to fetch again. */
let fetchedWith = /** @type {string | null} */ (null);
/** Where the next older page starts. */
let next = /** @type {number | null} */ (null);
let typingTimer = 0;

/** @param {URLSearchParams} parameters */
export function openQueries(parameters) {
  fillForm(form, parameters);
  fetchedWith = null;
}

const filters = () => JSON.stringify(formValues(form));

/**
 * @param {Record<string, string>} range
 * @returns {Promise<Page>}
 */
function fetchPage(range) {
  return request("GET", "queries", { ...formValues(form), ...range, limit: `${pageSize}` });
}

/** Rows must not move under a pointer or a keyboard that is about to press one of them. */
function isHeld() {
  const isPointedAt = matchMedia("(hover: hover)").matches && rows.matches(":hover");
  const isAsking = document.querySelector("dialog[open]") !== null;
  return !live.checked || isAsking || isPointedAt ||
    rows.querySelector(":focus-visible") !== null || rows.getBoundingClientRect().top < -100;
}

/** @param {import("./api.js").Status} status */
export async function refreshQueries(status) {
  const wanted = filters();
  const mustWait = () => wanted !== filters() || (wanted === fetchedWith && isHeld());
  if (mustWait()) return;
  const isFiltered = Object.values(formValues(form)).some((value) => value);
  /** @type {[string, string]} */
  let whenEmpty = isFiltered && status.query_log.mode !== "off"
    ? ["Nothing matches", "Try a shorter search, or fewer filters."] : noQueries(status);
  const page = await fetchPage({}).catch((error) => {
    if (!(error instanceof RequestError) || error.status !== 400) throw error;
    whenEmpty = ["Nothing matches", error.message];
    return { queries: [], next: null };
  });
  if (mustWait()) return;
  // Older pages may have been added, so a fresh start always redraws.
  const start = wanted === fetchedWith || Date.now();
  fetchedWith = wanted;
  show("query-rows", [page.queries, start], () => page.queries.map(queryRow));
  const isEmpty = page.queries.length === 0;
  part("query-table").hidden = isEmpty;
  show("no-queries", isEmpty && whenEmpty, () => isEmpty ? [emptyState(...whenEmpty)] : []);
  offerOlder(page);
  await refreshSuggestions();
}

/** @param {Page} page */
function offerOlder(page) {
  next = page.next;
  older.hidden = next === null;
}

/** @param {Query} query */
export function queryRow(query) {
  const { name } = query;
  const client = query.device_id ?? query.client;
  const type = query.type === "A" ? "" : query.type;
  const result = element("td", "result",
    badge(capitalised(query.result), tones[query.result] || ""), " ",
    element("small", "", detail(query)));
  result.title = detail(query);
  const asker = element("td", "client", client === null ? element("span", "muted", "hidden")
    : link(devicePage(client), query.device || query.client_name || query.client));
  asker.title = query.client || "";
  return element("tr", "",
    element("td", "time muted", moment(query.time)),
    element("td", "name",
      name === null ? element("span", "muted", "hidden")
        : link(address("why", { name: exact(name), client: client || "", type }), name),
      " ", element("small", "", query.type)),
    asker,
    result,
    element("td", "number muted", milliseconds(query.duration_ms)),
    element("td", "", name !== null && name !== "." && actionButton(query, name)));
}

/** @param {Query} query */
function detail({ list, cause, rule, alias, upstream, response_code: code }) {
  const reason = list || (cause || "").replace("_", " ");
  return [upstream, reason, rule, alias && `via ${alias}`, code !== "NOERROR" && code]
    .filter((text) => text).join(" · ");
}

/**
 * @param {Query} query
 * @param {string} name
 */
function actionButton(query, name) {
  const action = query.result === "blocked" ? "allow" : "block";
  const { service, rule } = query;
  const client = query.device_id ?? query.client ?? "";
  return button(capitalised(action), "small",
    () => askForRule(action, { client, name, service, rule }), `${capitalised(action)} ${name}`);
}

older.addEventListener("click", () => attempt(async () => {
  live.checked = false;
  const [wanted, before] = [filters(), next];
  const page = await fetchPage({ before: `${before}` });
  if (wanted !== fetchedWith || before !== next) return;
  rows.append(...page.queries.map(queryRow));
  offerOlder(page);
}));

live.addEventListener("change", () => {
  if (live.checked) fetchedWith = null;
  dispatchEvent(new Event("pinion-change"));
});

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  history.replaceState(null, "", address("queries", formValues(form)));
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => dispatchEvent(new Event("pinion-change")), 200);
});
