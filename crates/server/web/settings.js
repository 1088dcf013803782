// This device, the others, and the machines.

import { call, follow, forgetToken, serverTime } from "./api.js";
import { confirm, copyable, dialog, empty, field, fill, form, h, sentence } from "./dom.js";
import { BLOCKED, canPush, subscribe, unsubscribe } from "./push.js";
import { date } from "./words.js";

/**
 * @param {AbortSignal} signal
 * @param {Me} me
 */
export function settings(signal, me) {
  const body = h("div");
  const addDevice = async () => showLink("Add a device", await call("POST", "/links"));
  /** @param {{ tokens: Token[] }} reply */
  const show = ({ tokens }) => {
    const listed = (/** @type {boolean} */ areMachines) =>
      tokens.filter(({ kind }) => (kind === "machine") === areMachines).map((token) => entry(token, me));
    const none = [h("li", "entry quiet", "No machine is connected yet.")];
    fill(body, [
      notifications(me, tokens.find(({ id }) => id === me.token_id)),
      section("Devices", form(addDevice, h("button", {}, "Add a device")), listed(false)),
      section("Machines", h("button", { click: () => addMachine(me) }, "Add a machine"), listed(true)[0] ? listed(true) : none),
    ]);
  };
  void follow("/tokens?", signal, show, (error) => fill(body, empty("No settings", sentence(error))));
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
    isLocal && h("p", "notice", "This works only on the server's own machine. For a phone, run askgate phone, or give the server a --public-url."),
    h("p", "quiet", "Open the link on that device. It works once, within a day."),
    !isLocal && h("img", { class: "qr", alt: "The link as a QR code", src: `data:image/svg+xml,${encodeURIComponent(qr)}` }),
    copyable(url),
    h("div", "buttons", close),
  ]);
}

/**
 * @param {Me} me
 * @param {Token | undefined} device
 */
function notifications(me, device) {
  const card = h("section", "card");
  const draw = () => {
    const isOn = canPush && Boolean(device?.has_push) && Notification.permission === "granted";
    const toggle = () => (isOn ? call("DELETE", "/me/push").then(unsubscribe) : subscribe(me.push_key).then(draw));
    const state = () => {
      if (!canPush) return "This browser has none here. On an iPhone, add the page to the home screen and sign in there.";
      if (Notification.permission === "denied") return sentence(BLOCKED);
      if (isOn && device?.push_problem) return sentence(`the last one did not arrive: ${device.push_problem}`);
      return `They are ${isOn ? "on" : "off"} for this device.`;
    };
    const button = canPush && h("button", isOn ? "" : "primary", isOn ? "Turn off" : "Turn on");
    fill(card, form(toggle, h("div", "entry", h("div", {}, h("h2", {}, "Notifications"), h("p", "quiet", state())), button)));
  };
  draw();
  return card;
}

/**
 * @param {Token} token
 * @param {Me} me
 */
function entry({ id, kind, name, owner, person, used_at, ends_at }, me) {
  const isThis = id === me.token_id;
  const label = isThis ? "Sign out" : "Revoke";
  const act = async () => {
    await call("DELETE", `/tokens/${id}`);
    if (isThis) await unsubscribe().finally(forgetToken);
  };
  const effect = {
    machine: "Its requests will no longer come here.",
    link: "Nobody can then sign in with it.",
    device: "It can then no longer see or answer requests. Unused links that it made stop working.",
    personal: "It can then no longer see or answer requests.",
  }[kind];
  const revoke = () => confirm(`${label} ${name}?`, [h("p", {}, effect)], { label, look: "danger", act });
  const facts = [
    person && person !== owner && h("span", {}, `${person}'s`),
    owner !== me.owner && h("span", {}, owner),
    kind === "machine" && !person && h("span", "urgent", "Nobody is recorded for it; add it again"),
    kind === "personal" && h("span", {}, "API token"),
    ends_at && Date.parse(ends_at) < serverTime() && h("span", {}, "Signed out, but still notified"),
    h("span", {}, isThis ? "This device" : used_at ? ["Last used ", date(used_at)] : "Never used"),
  ];
  const button = h("button", { class: "refuse", "aria-label": `${label} ${name}`, click: revoke }, label);
  return h("li", "entry", h("div", {}, h("strong", {}, name), h("p", "facts", facts)), button);
}

/** @param {Me} me */
function addMachine(me) {
  const name = h("input", { required: true, maxlength: "100", placeholder: "laptop", autocapitalize: "none" });
  const person = h("input", { required: true, value: me.owner, autocapitalize: "none" });
  const group = h("input", { autocapitalize: "none" });
  const act = async () => {
    const owner = group.value.trim() ? `group:${group.value.trim().replace(/^group:/i, "")}` : null;
    const machine = { name: name.value, person: person.value, owner };
    const { token } = /** @type {{ token: string }} */ (await call("POST", "/tokens", machine));
    dialog(`Connect ${name.value}`, (close) => [
      h("p", {}, "Run this on the machine:"),
      copyable(`askgate connect ${me.public_url}`),
      h("p", {}, "Then paste this token. It is not shown again."),
      copyable(token),
      h("div", "buttons", close),
    ]);
  };
  const fields = [
    field("Name", name),
    me.is_admin && field("The person whose agents run on it", person),
    field("A group that gets its requests instead (optional)", group),
  ];
  confirm("Add a machine", fields, { label: "Make its token", look: "primary", act });
}
