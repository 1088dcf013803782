// For admins: who is here, and in which groups.

import { call, follow } from "./api.js";
import { confirm, empty, field, fill, form, h, sentence } from "./dom.js";
import { section, showLink } from "./settings.js";

/**
 * @param {AbortSignal} signal
 * @param {Me} me
 */
export function people(signal, me) {
  const body = h("div");
  /** @param {{ people: Person[] }} reply */
  const show = ({ people }) => {
    const add = h("button", { click: () => edit(null) }, "Add a person");
    const tokens = h("p", "quiet hint", "Everyone's devices and machines are in ", h("a", { href: "#/settings" }, "Settings"), ".");
    fill(body, section("Everyone", add, people.map((person) => entry(person, me))), tokens);
  };
  void follow("/people?", signal, show, (error) => fill(body, empty("No people", sentence(error))));
  return [h("div", "title", h("h1", { tabindex: "-1" }, "People")), body];
}

/** @param {string} name */
const pathOf = (name) => `/people/${encodeURIComponent(name)}`;

/** @param {string} name */
async function invite(name) {
  showLink(`A sign-in link for ${name}`, await call("POST", `${pathOf(name)}/links`));
}

/**
 * @param {Person} person
 * @param {Me} me
 */
function entry(person, me) {
  const { name, groups, claimed_groups } = person;
  const remove = () => {
    const effect = h("p", {}, "Their sign-ins and their machines' tokens end at once. What they decided stays in the history.");
    confirm(`Remove ${name}?`, [effect], { label: "Remove", look: "danger", act: () => call("DELETE", pathOf(name)) });
  };
  const chips = [...groups, ...claimed_groups.map((group) => `${group} (provider)`)].map((it) => h("span", "chip", it));
  const actions = h(
    "div",
    "actions-row",
    h("button", { type: "button", "aria-label": `Groups of ${name}`, click: () => edit(person) }, "Groups"),
    h("button", { "aria-label": `Link for ${name}` }, "Link"),
    name !== me.owner && h("button", { type: "button", class: "refuse", "aria-label": `Remove ${name}`, click: remove }, "Remove"),
  );
  const words = h("div", {}, h("strong", {}, name), h("p", "facts", chips.length ? chips : "In no group"));
  return h("li", {}, form(() => invite(name), h("div", "entry wraps", words, actions)));
}

/** @param {Person | null} person Null for a new one. */
function edit(person) {
  const name = h("input", { required: true, pattern: ".*\\w.*", autocapitalize: "none", value: person?.name ?? "" });
  const groups = h("input", { autocapitalize: "none", placeholder: "ops, admin", value: person?.groups.join(", ") ?? "" });
  const act = async () => {
    // The server refuses the change if another admin's has come first.
    const seen = person ? { previous_groups: person.groups } : { is_new: true };
    await call("PUT", pathOf(name.value.trim()), { groups: groups.value.split(/[\s,]+/).filter(Boolean), ...seen });
    if (!person) await invite(name.value.trim());
  };
  const fields = [!person && field("Name", name), field("Groups (those in admin manage this server)", groups)];
  confirm(person ? `Groups of ${person.name}` : "Add a person", fields, { label: "Save", look: "primary", act });
}
