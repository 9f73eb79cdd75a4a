// What the family has asked for on the help page.
import { request } from "./api.js";
import { devicePage } from "./directory.js";
import { address, button, element, link, part, show } from "./dom.js";
import { report } from "./entries.js";
import { ago, exact } from "./format.js";

/** @typedef {import("./api.js").AllowRequest} AllowRequest */

/** @param {import("./api.js").Status} status */
export function showRequestCount({ requests }) {
  Object.assign(part("request-count"), { textContent: `${requests}`, hidden: !requests });
}

/** @param {import("./api.js").Status} status */
export async function refreshRequests(status) {
  /** @type {{requests: AllowRequest[]}} */
  const { requests } = status.requests ? await request("GET", "requests") : { requests: [] };
  // Oldest first, so that a new one does not push a button from under a finger.
  requests.sort((left, right) => Date.parse(left.time) - Date.parse(right.time));
  part("requests").hidden = requests.length === 0;
  show("request-rows", [requests, requests.map(({ time }) => ago(time))], () => requests.map(row));
}

/** @param {AllowRequest} asked */
function row({ id, name, device_id: client, device, time }) {
  const who = device || client;
  const grant = async () => {
    await report(`Allowed ${name} for ${who}, for 1 hour.`,
      request("POST", "requests/grant", { id, duration: "1h" }));
  };
  return element("div", "row request",
    element("span", "what stacked",
      link(address("why", { name: exact(name), client }), element("b", "", name)),
      element("span", "muted", link(devicePage(client), who), ` · ${ago(time)}`)),
    element("div", "actions",
      button("Allow for 1 hour", "small primary", grant, `Allow ${name} for ${who} for 1 hour`),
      button("Dismiss", "small", () => request("DELETE", "requests", { id }),
        `Dismiss the request of ${who} for ${name}`)));
}
