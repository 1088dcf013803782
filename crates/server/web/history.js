// The requests that have ended. The address holds the filters and the page, so a reload and Back keep them.

import { childOf, follow } from "./api.js";
import { empty, field, fill, h, sentence } from "./dom.js";
import { redraw, row } from "./rows.js";
import { date, run, verdict } from "./words.js";

const PAGE = 50;
const TYPING_PAUSE = 250;
/** Where this tab keeps how far the list with a query was scrolled. */
const placeOf = (/** @type {string} */ query) => `history${query}`;

/** The query in the address. It has one `before` for each page that comes before this one. */
const asked = () => new URLSearchParams(location.hash.split("?")[1]);
/** @param {URLSearchParams} query */
const suffix = (query) => `?${query}`.replace(/\?$/, "");

/** @param {AbortSignal} signal */
export function history(signal) {
  const choices = { "": "Any", approved: "Approved", denied: "Denied", expired: "Expired" };
  const options = Object.entries(choices).map(([value, label]) => new Option(label, value));
  const part = () => h("input", { type: "search", autocapitalize: "none" });
  const filters = {
    text: h("input", { type: "search", autocapitalize: "none", placeholder: "Command, repository or rule" }),
    repository: part(),
    day: h("input", { type: "date", min: "2000-01-01", max: "2999-12-31" }),
    status: h("select", {}, options),
    actor: part(),
    machine: part(),
  };
  const chosen = () => Object.entries(filters).flatMap(([name, it]) => (it.value && it.validity.valid ? [[name, it.value]] : []));
  const list = h("div");
  let [current, timer] = [childOf(signal), 0];
  /** @type {string | undefined} */
  let loaded;

  /** @param {URLSearchParams} query */
  const load = (query) => {
    const [key, cursors] = [suffix(query), query.getAll("before")];
    current.abort();
    [current, loaded] = [childOf(signal), key];
    /** @type {(label: string, to: string[]) => Node} */
    const turn = (label, to) => {
      const next = suffix(new URLSearchParams([...chosen(), ...to.map((id) => ["before", id])]));
      const click = () => {
        sessionStorage.removeItem(placeOf(next));
        location.assign(`#/history${next}`);
      };
      return h("button", { click }, label);
    };
    let isFirst = true;
    /** @param {Requests} reply */
    const show = ({ requests, has_more }) => {
      const none = chosen().length
        ? empty("Nothing matches", "Try fewer filters.")
        : empty("No history yet", "Requests appear here once they are answered or have expired.");
      const newer = cursors.length > 0 && turn("Newer", cursors.slice(0, -1));
      const older = has_more && turn("Older", [...cursors, requests[requests.length - 1].id]);
      const rows = requests.map((request) => ended(request, `#/history/${request.id}${key}`));
      redraw(list, [rows.length ? h("ul", "card", rows) : none, h("div", "buttons", newer, older)]);
      const pane = list.closest(".page");
      if (!isFirst || !pane) return;
      isFirst = false;
      pane.scrollTop = Number(sessionStorage.getItem(placeOf(key)));
      const keepPlace = () => sessionStorage.setItem(placeOf(key), String(pane.scrollTop));
      pane.addEventListener("scroll", keepPlace, { signal: current.signal });
    };
    const path = `/requests?${new URLSearchParams([...chosen().flatMap(forServer), ["before", cursors.at(-1) ?? ""]])}`;
    void follow(`${path}&ended=true&limit=${PAGE}`, current.signal, show, (error) => fill(list, empty("No history", sentence(error))));
  };
  const followAddress = () => {
    const query = asked();
    if (signal.aborted || suffix(query) === loaded) return;
    for (const [name, control] of Object.entries(filters)) control.value = query.get(name) ?? "";
    load(query);
  };
  followAddress();
  addEventListener("hashchange", followAddress, { signal });
  signal.addEventListener("abort", () => clearTimeout(timer));

  const apply = () => {
    const query = new URLSearchParams(chosen());
    sessionStorage.removeItem(placeOf(suffix(query)));
    load(query);
    location.replace(`#/history${suffix(query)}`);
  };
  const input = () => {
    clearTimeout(timer);
    timer = setTimeout(apply, TYPING_PAUSE);
  };
  const search = h(
    "form",
    { class: "filters", role: "search", input, submit: (event) => event.preventDefault() },
    [field("Search", filters.text), field("Repository", filters.repository), field("Day", filters.day)],
    [field("Outcome", filters.status), field("Decided by", filters.actor), field("Machine", filters.machine)],
  );
  return [h("div", "title", h("h1", { tabindex: "-1" }, "History")), search, list];
}

/**
 * The server takes a day as two times, since it does not know this device's time zone.
 * @param {string[]} filter
 */
function forServer([name, value]) {
  if (name !== "day") return [[name, value]];
  const [year, month, day] = value.split("-").map(Number);
  const midnight = (/** @type {number} */ later) => new Date(year, month - 1, day + later).toISOString();
  return [["since", midnight(0)], ["until", midnight(1)]];
}

/**
 * @param {ApprovalRequest} request
 * @param {string} href
 */
function ended(request, href) {
  const facts = [h("span", request.status, verdict(request)), h("span", {}, run(request))];
  const place = h("span", {}, `${request.repository} on ${request.machine}`);
  return row(request, href, date(request.created_at), ...facts, place);
}
