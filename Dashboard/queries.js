// The live query log.
import { refreshView, request, RequestError } from "./api.js";
import { devicePage, refreshSuggestions } from "./directory.js";
import {
  address, badge, button, element, fillForm, find, formValues, link, onPress, part, show,
  showEmptyState,
} from "./dom.js";
import { capitalised, exact, milliseconds, moment } from "./format.js";
import { noQueries } from "./rankings.js";
import { askForRule } from "./rule-dialog.js";

/** @typedef {import("./api.js").Query} Query */
/** @typedef {{queries: Query[], next: number | null}} Page */

const pageSize = 50;
/** Milliseconds after a touch in which another is likely. */
const touchInterval = 5000;
/** @type {Record<string, string>} */
const tones = {
  blocked: "bad", forwarded: "good", cached: "good", stale: "warning", failed: "warning",
};

const form = find("filters", HTMLFormElement);
const live = find("live", HTMLInputElement);
const rows = part("query-rows");
const older = part("older");
const newer = part("newer");

/** The filters that the rows on show were fetched with, or null to fetch again. */
let fetchedWith = /** @type {string | null} */ (null);
/** Where the next older page starts. */
let next = /** @type {number | null} */ (null);
/** The ID of the first row on show. */
let newest = /** @type {number | undefined} */ (undefined);
let typingTimer = 0;
let touchedAt = -Infinity;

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

/** A finger, unlike a pointer, gives no warning before it comes down. */
const isTouchScreen = () => matchMedia("(pointer: coarse)").matches;

/**
 * Whether a pointer, a finger or the keyboard is at these rows, which then must not move.
 * @param {HTMLElement} body
 */
function isInUse(body) {
  const isPointedAt = matchMedia("(hover: hover)").matches && body.matches(":hover");
  return isPointedAt || performance.now() - touchedAt < touchInterval ||
    body.querySelector(":focus-visible") !== null;
}

/**
 * Whether rows that have no Live switch must stay as they are.
 * @param {HTMLElement} body
 */
export function couldBeTapped(body) {
  const { top, bottom } = body.getBoundingClientRect();
  const isInSight = top < innerHeight && bottom > 0;
  return body.childElementCount > 0 && isInSight && (isTouchScreen() || isInUse(body));
}

function isHeld() {
  const isAsking = document.querySelector("dialog[open]") !== null;
  return rows.childElementCount > 0 &&
    (!live.checked || isAsking || isInUse(rows) || rows.getBoundingClientRect().top < -100);
}

/** @param {import("./api.js").Status} status */
export async function refreshQueries(status) {
  const wanted = filters();
  const download = find("download-log", HTMLAnchorElement);
  download.href = address("", formValues(form)).replace("#", "api/v1/queries.csv");
  download.hidden = status.query_log.mode === "off";
  const isFiltered = Object.values(formValues(form)).some((value) => value);
  /** @type {[string, string]} */
  let whenEmpty = isFiltered && status.query_log.mode !== "off"
    ? ["Nothing matches", "Try a shorter search, or fewer filters."] : noQueries(status);
  const page = await fetchPage({}).catch((error) => {
    if (!(error instanceof RequestError) || error.status !== 400) throw error;
    whenEmpty = ["Nothing matches", error.message];
    return { queries: [], next: null };
  });
  if (wanted !== filters()) return;
  const mustWait = wanted === fetchedWith && isHeld();
  newer.hidden = !mustWait || page.queries[0]?.id === newest;
  if (mustWait) return;
  newest = page.queries[0]?.id;
  // Older pages may have been added, so a fresh start always redraws.
  const start = wanted === fetchedWith || Date.now();
  fetchedWith = wanted;
  show("query-rows", [page.queries, start], () => page.queries.map(queryRow));
  const isEmpty = page.queries.length === 0;
  part("query-table").hidden = isEmpty;
  showEmptyState("no-queries", isEmpty && whenEmpty);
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
    element("small", "", detail(query)),
    query.rule !== null && element("code", "", query.rule));
  const asker = element("td", "client", client === null ? element("span", "muted", "hidden")
    : link(devicePage(client), query.device || query.client_name || query.client));
  asker.title = query.client || "";
  return element("tr", "",
    element("td", "time muted", moment(query.time)),
    element("td", "name",
      name === null ? element("span", "muted", "hidden")
        : link(address("why", { name: exact(name), client: client || "", type }), name),
      " ", element("small", "", query.type),
      query.alias !== null && element("small", "alias", `via ${query.alias}`)),
    asker,
    result,
    element("td", "number muted", milliseconds(query.duration_ms)),
    element("td", "", name !== null && name !== "." && actionButton(query, name)));
}

/** @param {Query} query */
function detail({ list, cause, upstream, response_code: code }) {
  const reason = list || (cause || "").replace(/_/g, " ").replace("dnssec", "DNSSEC");
  return [upstream, reason, code !== "NOERROR" && code].filter((text) => text).join(" · ");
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

onPress("older", async () => {
  live.checked = false;
  const [wanted, before] = [filters(), next];
  const page = await fetchPage({ before: `${before}` });
  if (wanted !== fetchedWith || before !== next) return;
  rows.append(...page.queries.map(queryRow));
  offerOlder(page);
});

function showNewest() {
  fetchedWith = null;
  refreshView();
}

// On a touch screen, new rows wait for a tap unless the user asks for them live.
live.checked = !isTouchScreen();
live.addEventListener("change", () => live.checked && showNewest());
newer.addEventListener("click", () => {
  scrollTo(0, 0);
  showNewest();
});
for (const kind of ["touchstart", "touchmove", "touchend"]) {
  rows.addEventListener(kind, () => touchedAt = performance.now(), { passive: true });
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", () => {
  history.replaceState(null, "", address("queries", formValues(form)));
  clearTimeout(typingTimer);
  typingTimer = setTimeout(refreshView, 200);
});
