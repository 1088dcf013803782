// Times, actors and outcomes as people read them.

import { serverTime } from "./api.js";
import { h } from "./dom.js";

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
/** @type {Record<Outcome["run"], string>} */
const RUNS = {
  held: "Not picked up yet",
  released: "Sent to the agent",
  ran: "Ran",
  not_run: "Did not run",
  unknown: "Not known to have run",
};
/** @type {Record<string, string>} */
const ACTORS = { "askgate:policy": "by the policy", "askgate:grant": "by a grant", "askgate:server": "by the server" };

/** @param {string} moment */
export function date(moment) {
  return h("time", { datetime: moment }, DATE.format(new Date(moment)));
}

/**
 * The time left, which counts down by itself.
 * @param {string} end
 */
function countdown(end) {
  const element = h("time", { class: "countdown", datetime: end });
  tick(element);
  return element;
}

/** @param {HTMLTimeElement} element */
function tick(element) {
  const seconds = Math.max(0, Math.round((Date.parse(element.dateTime) - serverTime()) / 1000));
  const minutes = Math.floor(seconds / 60);
  const [inHours, inMinutes] = [`${Math.floor(minutes / 60)} h ${minutes % 60} min`, `${minutes} min`];
  element.textContent = `${minutes >= 60 ? inHours : minutes >= 2 ? inMinutes : `${seconds} s`} left`;
  element.classList.toggle("urgent", minutes < 2);
}

setInterval(() => {
  for (const time of document.querySelectorAll("time")) if (time.matches(".countdown")) tick(time);
}, 1000);

/**
 * `Approved by dana`, `Denied in the client`, `Expired`.
 * @param {ApprovalRequest} request
 */
export function verdict({ status, actor, outcome, is_parked }) {
  if (is_parked) return "Parked";
  if (wasCutOff(outcome)) return "Its machine was revoked";
  const what = status.charAt(0).toUpperCase() + status.slice(1);
  if (!actor) return what;
  if (actor.startsWith("host:")) return `${what} in the client`;
  if (actor.startsWith("phone:")) return `${what} from the machine's phone`;
  if (actor.startsWith("user:")) return `${what} by ${actor.slice("user:".length)} at the machine`;
  return `${what} ${ACTORS[actor] ?? `by ${names(actor)}`}`;
}

/**
 * Whether a request can still be answered.
 * @param {ApprovalRequest} request
 */
export const isOpen = ({ status, is_parked }) => status === "pending" || is_parked;

/**
 * The time that a request has left, or when it was made.
 * @param {ApprovalRequest} request
 */
export const timeOf = (request) => (request.status === "pending" ? countdown(request.expires_at) : date(request.created_at));

/** @param {Outcome | null} outcome */
const wasCutOff = (outcome) => outcome?.reason_code === "machine_revoked";

/**
 * `dana's laptop`, or `dana's laptop, for group:web`.
 * @param {ApprovalRequest} request
 */
export function machineOf({ machine, owner, person }) {
  return `${person ?? owner}'s ${machine}${person && person !== owner ? `, for ${owner}` : ""}`;
}

/** @param {string} actor One or more of `web:NAME`. */
export function names(actor) {
  return actor.replaceAll("web:", "").replaceAll(",", " and ");
}

/**
 * `Waits for dana or someone in ops`. There is nothing to say if that is just the one who reads it, for their own agent.
 * @param {ApprovalRequest} request
 */
export function waiting({ waits_for, owner, person, may_approve }) {
  if (may_approve && waits_for.every(({ rule }) => rule === null)) return null;
  const own = [...new Set([person ?? owner, owner])];
  const each = waits_for.map(({ any_of, others_only }) => {
    const who = any_of.filter((it) => !others_only || !own.includes(it)).map((it) => it.replace("group:", "someone in "));
    return `${who.join(" or ") || "someone"}${others_only ? ` other than ${own.join(" or ")}` : ""}`;
  });
  return `Waits for ${each.join(", and ")}`;
}

/**
 * Whether the call of a request that has ended ran.
 * @param {ApprovalRequest} request
 */
export function run({ outcome }) {
  if (wasCutOff(outcome)) return "May have been answered there, and run";
  return outcome ? RUNS[outcome.run] : "No word from the machine yet";
}

/**
 * A call's text, with the escapes that stand for hidden characters marked.
 * @param {string} text
 */
export function marked(text) {
  return text.split(/(\\u\{[0-9a-f]+\})/).map((piece, index) => (index % 2 ? h("mark", {}, piece) : piece));
}
