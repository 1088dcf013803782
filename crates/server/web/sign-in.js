// Signing in. Opening a link spends nothing: only the button does.

import { call, getToken, isSignedIn } from "./api.js";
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
  const whose = h("p", { role: "status", hidden: true });
  const secretInUse = () => secret ?? link.value.trim().split("/").at(-1) ?? "";
  const sayWhose = async () => {
    const asked = secretInUse();
    // The form says what is wrong with a link when it is used.
    const words = /^askgate_\w{64}$/.test(asked) ? await describeLink(asked).catch(() => "") : "";
    if (asked === secretInUse()) [whose.hidden, whose.textContent, button.disabled] = [!words, words, false];
  };
  const link = h("input", { input: sayWhose, required: true, autocomplete: "off", placeholder: `${location.origin}/#/sign-in/…` });
  const device = h("input", { required: true, maxlength: "100", value: deviceName() });
  const spend = async () => {
    await getToken("/sign-in", { secret: secretInUse(), device: device.value });
    done();
  };
  const advice = secret
    ? ["This link works once. Use it on the device from which you want to answer requests."]
    : ["Get a link from Settings on a device that is signed in, or from ", h("code", {}, "askgate serve invite NAME"), "."];
  const fields = [!secret && field("Sign-in link", link), field("Name of this device", device)];
  const button = h("button", { class: "primary", disabled: true }, "Sign in");
  const byLink = form(spend, h("p", "quiet", advice), fields, whose, button);
  void sayWhose();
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

/**
 * Says whom a link signs in, and whom it signs out.
 * @param {string} secret
 */
async function describeLink(secret) {
  const { person } = /** @type {{ person: string }} */ (await call("POST", "/sign-in/link", { secret }));
  const me = isSignedIn() ? /** @type {Me | null} */ (await call("GET", "/me").catch(() => null)) : null;
  const replaced = me && me.owner !== person ? ` It replaces this browser's sign-in as ${me.owner}.` : "";
  return `This link signs you in as ${person}.${replaced}`;
}

/**
 * @param {string} device
 * @param {boolean} [withoutGroups]
 */
async function beginAtProvider(device, withoutGroups = false) {
  const attempt = await call("POST", `/sign-in/oidc?without_groups=${withoutGroups}`);
  const { url, state, verifier } = /** @type {Record<string, string>} */ (attempt);
  sessionStorage.setItem(ATTEMPT, JSON.stringify({ state, verifier, device, withoutGroups, page: location.hash }));
  location.assign(url);
}

/** If the provider has just sent the browser back, finishes that sign-in. */
export async function finishAtProvider() {
  const reply = new URLSearchParams(location.search);
  if (!reply.has("state")) return;
  const { state, verifier, device, withoutGroups, page = "" } = JSON.parse(sessionStorage.getItem(ATTEMPT) ?? "{}");
  sessionStorage.removeItem(ATTEMPT);
  history.replaceState(null, "", `/${page}`);
  if (reply.get("state") !== state) throw new Error("that sign-in did not begin in this tab; try again");
  // Keycloak advertises the scopes of its whole realm, and refuses those that a client lacks.
  if (reply.get("error") === "invalid_scope" && !withoutGroups) return beginAtProvider(device, true);
  if (!reply.has("code")) throw new Error(`the provider refused: ${reply.get("error_description") ?? reply.get("error")}`);
  await getToken("/sign-in/oidc/code", { code: reply.get("code"), verifier, device });
}
