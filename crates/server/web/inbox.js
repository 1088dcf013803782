// The pending requests and then the parked ones, by session.

import { follow } from "./api.js";
import { empty, fill, h, sentence } from "./dom.js";
import { closeNotifications } from "./push.js";
import { redraw, row } from "./rows.js";
import { machineOf, timeOf, waiting } from "./words.js";

/** @param {AbortSignal} signal */
export function inbox(signal) {
  const [count, list] = [h("p", { class: "quiet", role: "status" }), h("div")];
  /** @param {Requests} reply */
  const show = ({ requests, has_more }) => {
    const number = `${requests.length}${has_more ? "+" : ""}`;
    count.textContent = requests.length ? `${number} waiting` : "";
    document.title = requests.length ? `(${number}) askgate` : "askgate";
    // The oldest comes first, so that a new request moves as little as can be.
    const cards = (/** @type {boolean} */ areParked) =>
      bySession(requests.toReversed().filter((it) => it.is_parked === areParked)).map(session);
    const parked = cards(true);
    redraw(list, requests.length ? [...cards(false), parked.length > 0 && h("h2", "parked", "Parked"), ...parked] : [nothing()]);
    if (!has_more) void closeNotifications(requests.map(({ id }) => id));
  };
  void follow("/requests?open=true", signal, show, (error) => fill(list, empty("No inbox", sentence(error))));
  signal.addEventListener("abort", () => (document.title = "askgate"));
  return [h("div", "title", h("h1", { tabindex: "-1" }, "Inbox"), count), list];
}

/** @param {ApprovalRequest[]} requests */
function bySession(requests) {
  /** @type {Map<string, ApprovalRequest[]>} */
  const sessions = new Map();
  for (const request of requests) {
    const key = JSON.stringify([request.owner, request.machine, request.session_id]);
    sessions.set(key, [...(sessions.get(key) ?? []), request]);
  }
  return [...sessions.values()];
}

function nothing() {
  const settings = h("a", { href: "#/settings" }, "Settings");
  const advice = "When an agent needs an answer, its request appears here. Turn on notifications or add a machine in ";
  return empty("Nothing is waiting", advice, settings, ".");
}

/** @param {ApprovalRequest[]} requests */
function session(requests) {
  const latest = requests[requests.length - 1];
  const { repository, branch } = latest;
  const title = requests.findLast((request) => request.title)?.title;
  const place = h("h2", {}, repository, " ", branch && h("span", "branch", branch));
  const heading = h("div", "heading", place, h("span", "quiet", machineOf(latest)), title && h("p", "quiet", title));
  return h("section", "card", heading, h("ul", {}, requests.map(pending)));
}

/** @param {ApprovalRequest} request */
function pending(request) {
  const why = h("span", {}, request.matched_rule ?? "No rule allows it");
  const [whom, gone] = [waiting(request), request.has_agent_gone && h("strong", {}, "Its agent has gone")];
  return row(request, `#/requests/${request.id}`, timeOf(request), why, gone, whom && h("strong", {}, whom));
}
