// Signing in. Opening a link spends nothing: only the button does.

import { call, keepToken } from "./api.js";
import { field, form, h, sentence } from "./dom.js";

/** What this tab keeps while its person is at the OpenID provider. */
const ATTEMPT = "attempt";

/** A first guess at a name for this device. */
function deviceName() {
  const has = (/** @type {string} */ word) => navigator.userAgent.includes(word);
  const browser = ["Firefox", "Edg", "Chrome", "Safari"].find(has)?.replace("Edg", "Edge") ?? "Browser";
  const system = ["iPhone", "iPad", "Android", "Mac", "Windows", "Linux"].find(has);
  return system ? `${browser} on ${system}` : browser;
}

/**
 * @param {string | undefined} secret From the link that opened the page.
 * @param {() => void} done
 * @param {unknown} [failure] Why the sign-in at the provider has just failed.
 */
export function signIn(secret, done, failure) {
  const link = h("input", { required: true, autocomplete: "off", placeholder: `${location.origin}/#/sign-in/…` });
  const device = h("input", { required: true, maxlength: "100", value: deviceName() });
  const spend = async () => {
    const body = { secret: secret ?? link.value.trim().split("/").at(-1), device: device.value };
    keepToken(/** @type {{ token: string }} */ (await call("POST", "/sign-in", body)).token);
    done();
  };
  const advice = secret
    ? ["This link works once. Use it on the device from which you want to answer requests."]
    : ["Get a link from Settings on a device that is signed in, or from ", h("code", {}, "askgate serve invite NAME"), "."];
  const fields = [!secret && field("Sign-in link", link), field("Name of this device", device)];
  const button = h("button", "primary", "Sign in");
  const byLink = form(spend, h("p", "quiet", advice), fields, button);
  const offerProvider = (/** @type {{ has_oidc: boolean }} */ { has_oidc }) => {
    if (!has_oidc || secret) return;
    byLink.before(form(() => beginAtProvider(device.value), h("button", "primary", "Use single sign-on")));
    button.className = "";
  };
  // If the server cannot be reached, the form says so when it is used.
  call("GET", "/sign-in").then(offerProvider, () => {});
  const problem = failure !== undefined && h("p", { class: "problem", role: "alert" }, sentence(failure));
  return [h("div", "card sign-in", h("h1", { tabindex: "-1" }, "Sign in"), problem, byLink)];
}

/** @param {string} device */
async function beginAtProvider(device) {
  const { url, state, verifier } = /** @type {Record<string, string>} */ (await call("POST", "/sign-in/oidc"));
  sessionStorage.setItem(ATTEMPT, JSON.stringify({ state, verifier, device, page: location.hash }));
  location.assign(url);
}

/** If the provider has just sent the browser back, finishes that sign-in. */
export async function finishAtProvider() {
  const reply = new URLSearchParams(location.search);
  if (!reply.has("state")) return;
  const { state, verifier, device, page = "" } = JSON.parse(sessionStorage.getItem(ATTEMPT) ?? "{}");
  sessionStorage.removeItem(ATTEMPT);
  history.replaceState(null, "", `/${page}`);
  if (reply.get("state") !== state) throw new Error("that sign-in did not begin in this tab; try again");
  if (!reply.has("code")) throw new Error(`the provider refused: ${reply.get("error_description") ?? reply.get("error")}`);
  const body = { code: reply.get("code"), verifier, device };
  keepToken(/** @type {{ token: string }} */ (await call("POST", "/sign-in/oidc/code", body)).token);
}
