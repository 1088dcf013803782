// Building pages. Strings only ever become text nodes, so nothing from a call can turn into markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | boolean | null | ((event: Event) => void)>} Attributes */

/** For this many milliseconds after a thing has appeared or moved, a tap on it was meant for something else. */
export const SETTLING = 600;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes A string is the class. A function listens for the event of its name.
 * @param {...(Child | Child[])} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value) element.setAttribute(name, value);
  }
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {...(Child | Child[])} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  // One by one, since a large diff has more lines than a call can have arguments.
  for (const child of children.flat()) if (child) element.append(child);
}

/**
 * @param {string} title
 * @param {...Child} advice
 */
export function empty(title, ...advice) {
  return h("div", "empty", h("h2", {}, title), h("p", {}, advice));
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export function field(label, control) {
  return h("label", "field", h("span", {}, label), control);
}

/** @param {unknown} error */
export function sentence(error) {
  const words = error instanceof Error ? error.message : String(error);
  return `${words.charAt(0).toUpperCase()}${words.slice(1)}.`;
}

/**
 * A form that does one thing at a time, and says why if that fails.
 * @param {() => Promise<unknown>} act
 * @param {...(Child | Child[])} children
 */
export function form(act, ...children) {
  const problem = h("p", { class: "problem", role: "alert" });
  const element = h("form", {}, ...children, problem);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    [element.ariaBusy, problem.textContent] = ["true", ""];
    act()
      .catch((error) => (problem.textContent = sentence(error)))
      .finally(() => (element.ariaBusy = null));
  });
  return element;
}

/**
 * Opens a dialog. It is gone once it is closed, or the page changes.
 * @param {string} title
 * @param {(cancel: HTMLButtonElement, close: () => void) => Child[]} content
 */
export function dialog(title, content) {
  const element = h("dialog", { "aria-label": title, close: () => element.remove() });
  const close = () => element.close();
  fill(element, h("h2", {}, title), content(h("button", { type: "button", click: close }, "Close"), close));
  document.body.append(element);
  element.showModal();
}

export function closeDialogs() {
  for (const open of document.querySelectorAll("dialog")) open.close();
}

/**
 * Asks before doing something.
 * @param {string} title
 * @param {Child[]} content
 * @param {{ label: string, look: string, act: () => Promise<unknown> }} action
 */
export function confirm(title, content, { label, look, act }) {
  const button = h("button", { class: look, disabled: true }, label);
  setTimeout(() => (button.disabled = false), SETTLING);
  dialog(title, (cancel, close) => {
    cancel.textContent = "Cancel";
    return [form(() => act().then(close), content, h("div", "buttons", cancel, button))];
  });
}

/**
 * Text to take elsewhere, with a button that copies it.
 * @param {string} text
 */
export function copyable(text) {
  const copy = () => navigator.clipboard.writeText(text).then(() => (button.textContent = "Copied"));
  const button = h("button", { type: "button", click: copy }, "Copy");
  return h("div", "copyable", h("code", {}, text), button);
}
