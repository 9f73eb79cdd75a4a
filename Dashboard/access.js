// Who can open the dashboard: the password, the sessions, and a link for another phone.
import { request, RequestError } from "./api.js";
import { badge, button, element, emptyState, onPress, part, show, toast } from "./dom.js";
import { textField } from "./fields.js";
import { openForm } from "./form.js";
import { ago, date } from "./format.js";

/** @typedef {import("./api.js").Session} Session */

/** A scanner needs this many light modules around a QR code (ISO/IEC 18004). */
const quietZone = 4;

/** @param {import("./api.js").Status} status */
export async function refreshAccess({ has_password: hasPassword }) {
  /** @type {{sessions: Session[]}} */
  const { sessions } = await request("GET", "sessions");
  part("password-state").textContent = hasPassword
    ? "Changing it signs out the other browsers that used it."
    : "There is none yet, so signing in takes a link or the token.";
  part("set-password").textContent = hasPassword ? "Change…" : "Set a password…";
  // By age, so that a row does not move whenever its browser asks for something.
  sessions.sort((left, right) => Date.parse(right.created) - Date.parse(left.created));
  const version = sessions.map(({ id, address, last_seen: time }) => [id, address, ago(time)]);
  show("session-rows", version, () => sessions.length > 0 ? sessions.map(sessionRow)
    : [emptyState("No sessions", "Browsers that sign in from now on will be here.")]);
}

/** @param {Session} session */
function sessionRow({ id, created, last_seen: lastSeen, address, browser, current }) {
  const name = browser || "A browser";
  const end = async () => {
    await request("DELETE", "sessions", { id });
    toast(`Signed ${name} out.`);
  };
  return element("div", "row",
    element("span", "what stacked",
      element("span", "badges", element("b", "", name), current && badge("This one", "good")),
      element("span", "muted", `${address} · active ${ago(lastSeen)} · since ${date(created)}`)),
    button("Sign out", "small", end, `Sign out ${name} at ${address}`));
}

export async function askForPassword() {
  const properties = { type: "password", autocomplete: "new-password", required: true };
  openForm({
    title: "Set a password",
    intro: [element("p", "muted note", "Whoever knows it can change every setting, and see " +
      "what each device asked for. If you forget it, run sudo pinion password.")],
    fields: [
      textField({ key: "password", label: "New password" }, "", properties),
      textField({ key: "again", label: "The same again" }, "", properties),
    ],
    async save({ password, again }) {
      if (password !== again) throw new RequestError(400, "The two differ.", "again");
      await request("PUT", "password", { password }).catch((error) => {
        throw error.status === 400 ? new RequestError(400, error.message, "password") : error;
      });
      toast("The password is set.");
    },
  });
}

/** @param {string[]} rows Each module is "1" for dark. */
function drawQRCode(rows) {
  const size = rows.length + 2 * quietZone;
  const canvas = Object.assign(element("canvas", "qr"), { width: size, height: size });
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", "The link as a QR code");
  const context = canvas.getContext("2d");
  rows.forEach((row, y) => [...row].forEach((module, x) => {
    if (module === "1") context?.fillRect(x + quietZone, y + quietZone, 1, 1);
  }));
  return canvas;
}

async function showLoginLink() {
  /** @type {{url: string, qr: string[], warning: string | null}} */
  const { url, qr, warning } = await request("POST", "login");
  openForm({
    title: "Sign another phone in",
    intro: [
      element("p", "muted note",
        "Point its camera at this code, on your home network. It works once, for ten minutes."),
      warning && element("p", "effect warning", warning),
      drawQRCode(qr),
      element("code", "effect", url),
    ],
  });
}

onPress("set-password", askForPassword);
onPress("show-login-link", showLoginLink);
