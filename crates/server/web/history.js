// The requests that have ended.

import { follow } from "./api.js";
import { empty, field, fill, h, sentence } from "./dom.js";
import { redraw, row } from "./rows.js";
import { date, run, verdict } from "./words.js";

const PAGE = 50;
const TYPING_PAUSE = 250;

/** @param {AbortSignal} signal */
export function history(signal) {
  const choices = { "": "Any", approved: "Approved", denied: "Denied", expired: "Expired" };
  const options = Object.entries(choices).map(([value, label]) => new Option(label, value));
  const filters = {
    text: h("input", { type: "search", placeholder: "Command, repository or rule" }),
    status: h("select", {}, options),
    actor: h("input", { type: "search", autocapitalize: "none" }),
    machine: h("input", { type: "search", autocapitalize: "none" }),
  };
  const list = h("div");
  let [current, timer] = [new AbortController(), 0];

  /** @param {string[]} cursors Where this page starts, and each one before it. */
  const load = (cursors) => {
    current.abort();
    current = new AbortController();
    const chosen = Object.entries(filters).flatMap(([name, { value }]) => (value ? [[name, value]] : []));
    const query = new URLSearchParams([...chosen, ["limit", String(PAGE)], ["before", cursors.at(-1) ?? ""]]);
    /** @type {(label: string, to: string[]) => Node} */
    const turn = (label, to) => h("button", { click: () => (list.scrollIntoView(false), load(to)) }, label);
    /** @param {Requests} reply */
    const show = ({ requests, has_more }) => {
      const none = chosen.length
        ? empty("Nothing matches", "Try fewer filters.")
        : empty("No history yet", "Requests appear here once they are answered or have expired.");
      const newer = cursors.length > 0 && turn("Newer", cursors.slice(0, -1));
      const older = has_more && turn("Older", [...cursors, requests[requests.length - 1].id]);
      redraw(list, [requests.length ? h("ul", "card", requests.map(ended)) : none, h("div", "buttons", newer, older)]);
    };
    follow(`/requests?ended=true&${query}`, AbortSignal.any([signal, current.signal]), show).catch((error) =>
      fill(list, empty("No history", sentence(error))),
    );
  };
  load([]);

  const input = () => {
    clearTimeout(timer);
    timer = setTimeout(load, TYPING_PAUSE, []);
  };
  const search = h(
    "form",
    { class: "filters", role: "search", input, submit: (event) => event.preventDefault() },
    [field("Search", filters.text), field("Outcome", filters.status)],
    [field("Decided by", filters.actor), field("Machine", filters.machine)],
  );
  return [h("div", "title", h("h1", { tabindex: "-1" }, "History")), search, list];
}

/** @param {ApprovalRequest} request */
function ended(request) {
  const facts = [h("span", request.status, verdict(request)), h("span", {}, run(request))];
  const place = h("span", {}, `${request.repository} on ${request.machine}`);
  return row(request, `#/history/${request.id}`, date(request.created_at), ...facts, place);
}
