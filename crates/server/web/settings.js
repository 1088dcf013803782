// This device, the others, and the machines.

import { call, forgetToken } from "./api.js";
import { confirm, copyable, dialog, empty, field, fill, form, h, sentence } from "./dom.js";
import { canPush, subscribe } from "./push.js";
import { date } from "./words.js";

/** @param {Me} me */
export function settings(me) {
  const body = h("div");
  const load = async () => {
    const { tokens } = /** @type {{ tokens: Token[] }} */ (await call("GET", "/tokens"));
    const listed = (/** @type {boolean} */ areMachines) =>
      tokens.filter(({ kind }) => (kind === "machine") === areMachines).map((token) => entry(token, me, load));
    const addDevice = async () => {
      showLink("Add a device", await call("POST", "/links"));
      await load();
    };
    const none = [h("li", "entry quiet", "No machine is connected yet.")];
    fill(body, [
      notifications(me, tokens.find(({ id }) => id === me.token_id)?.has_push ?? false, load),
      section("Devices", form(addDevice, h("button", {}, "Add a device")), listed(false)),
      section("Machines", h("button", { click: () => addMachine(me, load) }, "Add a machine"), listed(true)[0] ? listed(true) : none),
    ]);
  };
  load().catch((error) => fill(body, empty("No settings", sentence(error))));
  return [h("div", "title", h("h1", { tabindex: "-1" }, "Settings"), h("p", "quiet", `Signed in as ${me.owner}`)), body];
}

/**
 * @param {string} title
 * @param {Node} action
 * @param {Node[]} entries
 */
export function section(title, action, entries) {
  return h("section", "card", h("div", "entry", h("h2", {}, title), action), h("ul", {}, entries));
}

/**
 * @param {string} title
 * @param {{ url: string, qr: string }} link
 */
export function showLink(title, { url, qr }) {
  const isLocal = ["127.0.0.1", "localhost", "[::1]"].includes(new URL(url).hostname);
  dialog(title, (close) => [
    isLocal && h("p", "notice", "This works only on the server's own machine. For others, give the server a --public-url."),
    h("p", "quiet", "Scan the code or open the link on that device. It works once, within a day."),
    h("img", { class: "qr", alt: "The link as a QR code", src: `data:image/svg+xml,${encodeURIComponent(qr)}` }),
    copyable(url),
    h("div", "buttons", close),
  ]);
}

/**
 * @param {Me} me
 * @param {boolean} isOn
 * @param {() => Promise<void>} reload
 */
function notifications(me, isOn, reload) {
  const toggle = () => (isOn ? call("DELETE", "/me/push") : subscribe(me.push_key)).then(reload);
  const state = !canPush
    ? "This browser has none here. On an iPhone, add the page to the home screen and sign in there."
    : `They are ${isOn ? "on" : "off"} for this device.`;
  const button = canPush && h("button", isOn ? "" : "primary", isOn ? "Turn off" : "Turn on");
  const words = h("div", {}, h("h2", {}, "Notifications"), h("p", "quiet", state));
  return h("section", "card", form(toggle, h("div", "entry", words, button)));
}

/**
 * @param {Token} token
 * @param {Me} me
 * @param {() => Promise<void>} reload
 */
function entry({ id, kind, name, owner, used_at }, me, reload) {
  const isThis = id === me.token_id;
  const label = isThis ? "Sign out" : "Revoke";
  const act = () => call("DELETE", `/tokens/${id}`).then(isThis ? forgetToken : reload);
  const effect = kind === "machine" ? "Its requests will no longer come here." : "It can then no longer see or answer requests.";
  const revoke = () => confirm(`${label} ${name}?`, [h("p", {}, effect)], { label, look: "danger", act });
  const facts = [
    owner !== me.owner && h("span", {}, owner),
    kind === "personal" && h("span", {}, "API token"),
    h("span", {}, isThis ? "This device" : used_at ? ["Last used ", date(used_at)] : "Never used"),
  ];
  const button = h("button", { class: "refuse", "aria-label": `${label} ${name}`, click: revoke }, label);
  return h("li", "entry", h("div", {}, h("strong", {}, name), h("p", "facts", facts)), button);
}

/**
 * @param {Me} me
 * @param {() => Promise<void>} reload
 */
function addMachine(me, reload) {
  const name = h("input", { required: true, maxlength: "100", placeholder: "laptop", autocapitalize: "none" });
  const owner = h("input", { required: true, value: me.owner, autocapitalize: "none" });
  const act = async () => {
    const { token } = /** @type {{ token: string }} */ (await call("POST", "/tokens", { name: name.value, owner: owner.value }));
    dialog(`Connect ${name.value}`, (close) => [
      h("p", {}, "Run this on the machine:"),
      copyable(`askgate connect ${me.public_url}`),
      h("p", {}, "Then paste this token. It is not shown again."),
      copyable(token),
      h("div", "buttons", close),
    ]);
    await reload();
  };
  const fields = [field("Name", name), field("Its requests go to (a person, or group:NAME)", owner)];
  confirm("Add a machine", fields, { label: "Make its token", look: "primary", act });
}
