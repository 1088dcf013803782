// Signing in. Opening a link spends nothing: only the button does.

import { call, keepToken } from "./api.js";
import { field, form, h } from "./dom.js";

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
 */
export function signIn(secret, done) {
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
  const byLink = form(spend, h("p", "quiet", advice), fields, h("button", "primary", "Sign in"));
  return [h("div", "card sign-in", h("h1", { tabindex: "-1" }, "Sign in"), byLink)];
}
