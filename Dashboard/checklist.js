// The first steps after installing, at the top of the overview.
import { askForPassword } from "./access.js";
import { deviceName, devicePage, loadDevices } from "./directory.js";
import { button, element, link, part, show } from "./dom.js";
import { isImported } from "./import.js";
import { isRealList, openCatalogue } from "./lists.js";
import { notRecorded } from "./rankings.js";

/** @typedef {import("./api.js").Device} Device */
/** @typedef {import("./api.js").Status} Status */
/** @typedef {import("./dom.js").Child} Child */

const storageKey = "pinion-checklist";

/**
 * Once "open", the list stays until it is "closed", so that its last step is seen to be done.
 * @param {string} [state] To remember.
 */
function remembered(state) {
  try {
    if (state) localStorage.setItem(storageKey, state);
    return localStorage.getItem(storageKey);
  } catch {
    // A browser may forbid storage.
    return state ?? null;
  }
}

/** @param {Status} status */
const isLoopbackOnly = ({ listen }) => listen.every((address) => /^(127\.|\[::1\])/.test(address));

/**
 * @param {Status} status
 * @param {number} queries In the overview's period.
 */
export async function refreshChecklist(status, queries) {
  const state = remembered();
  if (state === "closed" || notRecorded(status)) {
    part("checklist").hidden = true;
    return;
  }
  const own = ["127.0.0.1", "::1", ...status.addresses];
  const first = (await loadDevices()).find(({ last_seen: time, addresses }) =>
    time !== null && addresses.some((address) => !own.includes(address)));
  const hasArrived = Boolean(first) || (queries > 0 && notRecorded(status, "clients") !== null);
  // On a laptop, the host's own queries are all that will ever come.
  const isInUse = hasArrived || (queries > 0 && isLoopbackOnly(status));
  // Where pinion takes another server's place, devices arrive before anyone has signed in.
  const lacksPassword = !status.has_password && status.editing && !isLoopbackOnly(status);
  const isWanted = state === "open" || !isInUse || lacksPassword;
  part("checklist").hidden = !isWanted;
  if (!isWanted) return;
  remembered("open");

  const hasLists = status.lists.some((list) => isRealList(list) && list.source !== "builtin");
  const { has_password: hasPassword, addresses, listen, editing } = status;
  const version =
    [hasPassword, isImported(), hasLists, hasArrived, first?.id, addresses, listen, editing];
  show("checklist-steps", version, () => [
    step("Set a password", hasPassword,
      element("p", "", "Then any browser at home can sign in with it."),
      button("Set a password…", "", askForPassword)),
    // Whoever has picked lists instead has nothing to bring.
    step("Bring your old settings, if you have any", isImported() || hasLists,
      element("p", "", "Lists, rules and devices can come over from Pi-hole or AdGuard Home."),
      editing ? button("Import…", "", async () => location.assign("#import"))
        : element("p", "", "Run pinion import on its file.")),
    step("Pick lists", hasLists,
      element("p", "", "The built-in list is short. A maintained one blocks far more."),
      editing ? button("Open the catalogue", "", openCatalogue)
        : element("p", "", "Add one under blocking.lists in the configuration.")),
    step("Point the router here", hasArrived, ...routerAdvice(status)),
    hasArrived ? step("The first device has arrived", true, first ? arrival(first) : null)
      : step("See the first device arrive", false,
        element("p", "", "Turn a phone's Wi-Fi off and on again. It will show up here.")),
  ]);
}

/**
 * @param {string} title
 * @param {boolean} isDone
 * @param {Child[]} advice Only a link stays once the step is done.
 */
function step(title, isDone, ...advice) {
  return element("li", isDone ? "done" : "",
    element("b", "", title, isDone && element("span", "unseen", " (done)")),
    ...advice.filter((node) => !isDone || node instanceof HTMLAnchorElement));
}

/** @param {Device} device */
const arrival = (device) =>
  Object.assign(link(devicePage(device.id), `${deviceName(device)} ›`), { className: "more" });

/** @param {Status} status */
function routerAdvice(status) {
  const { addresses, listen } = status;
  if (isLoopbackOnly(status)) {
    return [
      element("p", "", "pinion answers only its own machine so far, which is right for a laptop. " +
        "To serve a network, run this on it:"),
      element("code", "effect", "sudo pinion-lan"),
    ];
  }
  return [
    element("p", "", "In the router's DHCP or LAN settings, make this machine the only DNS " +
      "server, and reserve its address."),
    addresses.length > 0 && element("code", "effect", addresses.join("\n")),
    !listen.some((address) => address.endsWith(":53")) && element("p", "",
      `Devices ask on port 53, but pinion listens on ${listen.join(", ")}. Change listen in the ` +
      "configuration, unless a container or a firewall passes port 53 on."),
  ];
}

part("close-checklist").addEventListener("click", () => {
  remembered("closed");
  part("checklist").hidden = true;
});
