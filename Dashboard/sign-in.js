// The sign-in form, and one-time links.
import { request } from "./api.js";
import { find, part } from "./dom.js";
import { capitalised } from "./format.js";

const secret = find("token", HTMLInputElement);
let usesPassword = false;

/** @param {boolean} isPassword */
function askFor(isPassword) {
  usesPassword = isPassword;
  part("secret-label").textContent = isPassword ? "Password" : "Token";
  part("token-advice").hidden = isPassword;
  part("other-secret").textContent = `Use the ${isPassword ? "token" : "password"} instead`;
  secret.focus();
}

/** @param {boolean} isSignedIn */
export async function showSignedIn(isSignedIn) {
  part("app").hidden = !isSignedIn;
  if (isSignedIn) part("login").hidden = true;
  if (isSignedIn || !part("login").hidden) return;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const session = await request("GET", "session").catch(() => ({ has_password: false }));
  if (!part("app").hidden) return;
  part("other-secret").hidden = !session.has_password;
  part("login").hidden = false;
  askFor(session.has_password);
}

/** @param {Record<string, string>} credential */
async function signIn(credential) {
  part("login-error").textContent = "";
  try {
    await request("POST", "session", credential);
    secret.value = "";
  } catch (error) {
    if (error instanceof Error) part("login-error").textContent = capitalised(error.message);
  }
}

/** Spends the code of a link from `pinion login`, if the page's address has one. */
export async function followLoginLink() {
  const code = new URLSearchParams(location.hash.slice(1)).get("login");
  if (code === null) return;
  history.replaceState(null, "", "#overview");
  await signIn({ code });
}

part("other-secret").addEventListener("click", () => askFor(!usesPassword));
part("login").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(usesPassword ? { password: secret.value } : { token: secret.value.trim() });
});
