// Lists of requests that change while a person is about to tap.

import { SETTLING, fill, h } from "./dom.js";
import { marked } from "./words.js";

/**
 * @param {ApprovalRequest} request
 * @param {string} href
 * @param {Node} corner
 * @param {...import("./dom.js").Child} footer
 */
export function row({ tool_name, leaves_sandbox, summary }, href, corner, ...footer) {
  const call = summary === null ? h("span", "quiet", "The input is no longer kept.") : h("code", {}, marked(summary));
  const tool = h("span", "tool", tool_name, leaves_sandbox && h("span", "urgent", " outside the sandbox"));
  const link = h("a", { class: "row", href }, tool, corner, call, h("span", "facts", footer));
  return h("li", {}, link);
}

/** @param {Element} list */
const rowsOf = (list) => new Map([...list.querySelectorAll("a")].map((link) => [link.hash, link]));

/**
 * Replaces a list's content and keeps the focus. A row that is not where it was ignores taps for a moment.
 * @param {Element} list
 * @param {import("./dom.js").Child[]} content
 */
export function redraw(list, content) {
  const before = rowsOf(list);
  const tops = new Map([...before].map(([key, link]) => [key, link.getBoundingClientRect().top]));
  const focused = [...before].find(([, link]) => link === document.activeElement)?.[0];
  fill(list, content);
  for (const [key, link] of rowsOf(list)) {
    const hasMoved = before.size > 0 && tops.get(key) !== link.getBoundingClientRect().top;
    if (hasMoved || before.get(key)?.ariaDisabled) hold(link);
    if (key === focused) link.focus({ preventScroll: true });
  }
  markCurrent(list);
}

/** @param {HTMLAnchorElement} link */
function hold(link) {
  link.ariaDisabled = "true";
  link.addEventListener("click", (event) => link.ariaDisabled && event.preventDefault());
  setTimeout(() => (link.ariaDisabled = null), SETTLING);
}

/** @param {Element} list */
export function markCurrent(list) {
  for (const [key, link] of rowsOf(list)) link.ariaCurrent = key === location.hash ? "true" : null;
}

/**
 * Moves the focus between rows with the arrow keys, or `j` and `k`.
 * @param {KeyboardEvent} event
 */
export function step(event) {
  const target = /** @type {Element} */ (event.target);
  /** @type {Record<string, number>} */
  const arrows = target.matches(".row") ? { ArrowDown: 1, ArrowUp: -1 } : {};
  const by = { ...arrows, j: 1, k: -1 }[event.key];
  if (!by || target.closest("form") || event.ctrlKey || event.metaKey || event.altKey) return;
  const rows = [...document.querySelectorAll("a")].filter((link) => link.matches(".row"));
  const isHere = (/** @type {Element} */ link) => (target.matches(".row") ? link === target : link.ariaCurrent);
  rows[rows.findIndex(isHere) + by]?.focus();
  event.preventDefault();
}
