// The JSON API. openapi.json describes it in full; these types are what the dashboard reads.

/**
 * @typedef {{
 *   client: string | null, client_name: string | null, device_id: string | null,
 *   remaining_seconds: number
 * }} Pause
 * @typedef {{name: string, schedule: string | null, in_force: boolean}} Group
 * @typedef {{name: string, title: string, category: string, domains: string[]}} Service
 * @typedef {{
 *   id: string, name: string | null, configured: boolean, addresses: string[], mac: string | null,
 *   tag: string | null, groups: string[], last_seen: string | null, queries: number | null,
 *   blocked: number | null
 * }} Device
 * @typedef {{resolvers: string[], remaining_seconds: number}} Portal
 * @typedef {{mode: string, privacy: string, dropped: number, error: string | null}} LogStatus
 * @typedef {{
 *   version: string, uptime_seconds: number, memory_bytes: number, listen: string[],
 *   caller: string, pauses: Pause[], portal: Portal | null, cache: {entries: number},
 *   routes: Route[],
 *   upstreams: Upstream[], lists: List[], query_log: LogStatus, profiles: string[],
 *   groups: Group[], problems: {kind: string, message: string}[], editing: boolean,
 *   addresses: string[], has_password: boolean, requests: number, local_time: string,
 *   utc_offset_seconds: number, shared_state: {replicas: Replica[]} | null
 * }} Status
 * @typedef {{
 *   name: string, address: string, version: string, self: boolean, state: string,
 *   last_contact_seconds: number | null
 * }} Replica
 * @typedef {{
 *   name: string, url: string, encrypted: boolean, match_domains: string[], up: boolean,
 *   in_force: boolean, reason: string | null, learned_domains: string[],
 *   refused_domains: {domain: string, reason: string}[],
 *   queries: number, errors: number, last_error: string | null,
 *   timings_ms: {connect: number | null, tls: number | null, query: number | null},
 *   pins: {state: string, count: number, expire: string | null, failures: number}
 * }} Upstream
 * @typedef {{
 *   domains: string[], domain_count: number, group: string | null,
 *   state: "in_force" | "fails" | "next", upstreams: string[], reason: string | null
 * }} Route
 * @typedef {{
 *   name: string, source: string, loaded: boolean, updating: boolean, format: string | null,
 *   rules: number, skipped: number, hits: number, age_seconds: number | null, failures: number,
 *   last_error: string | null, unique?: number
 * }} List
 * @typedef {{time: string, queries: number, blocked: number}} Slot
 * @typedef {{
 *   slot_seconds: number, slots: Slot[], queries: number, blocked: number,
 *   cache_hit_rate: number | null, latency_ms: {mean: number | null, p95: number | null}
 * }} Activity
 * @typedef {{name: string, count: number}} TopName
 * @typedef {{
 *   client: string, client_name: string | null, device: string | null, device_id: string | null,
 *   count: number
 * }} TopClient
 * @typedef {{
 *   names: TopName[], blocked: TopName[], clients: TopClient[], lists: TopName[],
 *   names_since: string | null
 * }} Top
 * @typedef {{
 *   id: number, time: string, name: string | null, type: string, client: string | null,
 *   client_name: string | null, result: string, response_code: string, rule: string | null,
 *   list: string | null, alias: string | null, cause: string | null, upstream: string | null,
 *   duration_ms: number, device: string | null, device_id: string | null, service: string | null
 * }} Query
 * @typedef {{
 *   name: string | null, service: string | null, action: string, group: string | null,
 *   client: string | null, client_name: string | null, remaining_seconds: number | null,
 *   self_service: boolean
 * }} Rule
 * @typedef {{
 *   name: string, verdict: string, reason: string, rule: string | null, list: string | null,
 *   line: number | null, groups: string[], upstreams: string[], alias: string | null,
 *   incomplete: boolean, device: string | null, service: string | null
 * }} Explanation
 * @typedef {{
 *   name: string, origin: string, hides_file: boolean, revision: string, value: any
 * }} Entry
 * @typedef {{
 *   kind: string, name: string, time: string, removed: boolean, hides_file: boolean,
 *   problem: string | null
 * }} Edit
 * @typedef {{
 *   lists: {name: string, url: string, covers: string, home: string, terms: string}[],
 *   presets: {name: string}[], safe_search: string[]
 * }} Catalogue
 * @typedef {{
 *   id: string, created: string, last_seen: string, address: string, browser: string | null,
 *   current: boolean
 * }} Session
 * @typedef {{
 *   id: string, name: string, device_id: string, device: string | null, time: string
 * }} AllowRequest
 * @typedef {{
 *   peer: string, warnings: string[], carried: {kind: string, count: number, names: string[]}[],
 *   omitted: string[], changed: string[], existing: string[]
 * }} ImportPreview
 */

/**
 * Every refresh starts with `status`, which is quick. A host that has lost power refuses nothing,
 * so without this limit the page would look well for minutes.
 */
const statusSeconds = 10;

/** A request that the proxy refused, or (with status 0) never answered. */
export class RequestError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   * @param {string | null} field The key of the request's body that is to blame.
   */
  constructor(status, message, field = null) {
    super(message);
    this.status = status;
    this.field = field;
  }
}

/** @typedef {"GET" | "POST" | "PUT" | "PATCH" | "DELETE"} Method */

/**
 * Sends some texts in the place where the method has them. Empty ones are left out.
 * @param {Method} method
 * @param {string} route
 * @param {Record<string, string>} values
 */
export function request(method, route, values = {}) {
  const given = Object.fromEntries(Object.entries(values).filter(([, value]) => value !== ""));
  const hasBody = method !== "GET" && method !== "DELETE";
  return hasBody ? send(method, route, {}, given) : send(method, route, given);
}

/**
 * @param {Method} method
 * @param {string} route
 * @param {Record<string, string>} parameters
 * @param {unknown} [body] A file, or a value to send as JSON.
 * @returns {Promise<any>}
 */
export async function send(method, route, parameters, body) {
  const query = new URLSearchParams(parameters).toString();
  const unanswered = () => {
    throw new RequestError(0, method === "GET" ? "pinion is not answering."
      : "pinion did not answer, so the change may not have been made.");
  };
  const response = await fetch(`api/v1/${route}${query && "?"}${query}`, {
    method,
    // Another site cannot send this header, so it shows that a change comes from this page.
    headers: { "X-Pinion-Dashboard": "1", "Content-Type": "application/json" },
    body: body instanceof Blob ? body : JSON.stringify(body),
    signal: route === "status" ? timeout(statusSeconds) : null,
  }).catch(unanswered);
  const isJSON = response.headers.get("Content-Type")?.includes("json");
  const answer = isJSON ? await response.json().catch(unanswered) : {};
  if (!response.ok) {
    const reason = answer.error || `The server answered with status ${response.status}.`;
    throw new RequestError(response.status, reason, answer.field);
  }
  if (method !== "GET") refreshView();
  return answer;
}

/** @param {number} seconds */
function timeout(seconds) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(), seconds * 1000);
  return controller.signal;
}

/** Has the open view fetch its data again now. */
export const refreshView = () => dispatchEvent(new Event("pinion-change"));
