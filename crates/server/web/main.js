// Shows the page that the address names: a list, and beside or over it one request.

import { call, connection, events, isSignedIn } from "./api.js";
import { closeDialogs, empty, fill, h, sentence } from "./dom.js";
import { history } from "./history.js";
import { inbox } from "./inbox.js";
import { people } from "./people.js";
import { request } from "./request.js";
import { markCurrent, step } from "./rows.js";
import { settings } from "./settings.js";
import { finishAtProvider, signIn } from "./sign-in.js";

/** @type {Record<string, { title: string, hasRequests?: true, draw: (signal: AbortSignal, me: Me) => Node[] }>} */
const PAGES = {
  requests: { title: "Inbox", hasRequests: true, draw: inbox },
  history: { title: "History", hasRequests: true, draw: history },
  settings: { title: "Settings", draw: settings },
  people: { title: "People", draw: people },
};
const RETRY = 3000;

const [main, nav, banner] = ["main", "nav", "#connection"].map((it) => /** @type {HTMLElement} */ (document.querySelector(it)));
const [page, detail] = [h("div", "page"), h("div", "detail")];
let [shown, ofPage, ofDetail] = ["", new AbortController(), new AbortController()];
/** @type {Me | undefined} */
let me;

function route() {
  const [path, query] = location.hash.split("?");
  const [, asked, id] = path.split("/");
  const name = Object.hasOwn(PAGES, asked) ? asked : "requests";
  closeDialogs();
  if (asked === "sign-in") return showAlone(signIn(id, () => ((me = undefined), location.replace("#/requests"))));
  // The address stays, so that a link to a request leads there after all.
  if (!isSignedIn()) return showAlone(signIn(undefined, start));
  if (!me) return start();

  const { hasRequests, draw } = PAGES[name];
  const isOpen = Boolean(hasRequests && /^\w+$/.test(id ?? ""));
  const [isNewPage, wasOpen] = [shown !== name, main.matches(".open")];
  if (isNewPage) showPage(name, (signal) => draw(signal, /** @type {Me} */ (me)));
  const link = (/** @type {string} */ to) => h("a", { href: `#/${to}`, "aria-current": to === name && "page" }, PAGES[to].title);
  fill(nav, Object.keys(PAGES).filter((to) => to !== "people" || me?.is_admin).map(link));
  nav.hidden = false;
  main.className = isOpen ? "split open" : hasRequests ? "split" : "";

  ofDetail.abort();
  ofDetail = new AbortController();
  const back = `#/${name}${query ? `?${query}` : ""}`;
  fill(detail, isOpen ? request(id, back, ofDetail.signal) : h("p", "empty", "Choose a request to see all of it."));
  // The list stays where it was, with the focus on the row that was open.
  const place = /** @type {HTMLElement | null} */ (page.querySelector(".row[aria-current]") ?? page.querySelector("h1"));
  const isTyping = document.activeElement?.closest(".filters");
  if (!isOpen && (isNewPage || wasOpen) && !isTyping) place?.focus({ preventScroll: true });
  markCurrent(page);
}

/**
 * @param {string} name
 * @param {(signal: AbortSignal) => Node[]} draw
 */
function showPage(name, draw) {
  ofPage.abort();
  [shown, ofPage] = [name, new AbortController()];
  fill(page, draw(ofPage.signal));
  fill(main, page, detail);
  page.scrollTop = 0;
}

/** @param {Node[]} content */
function showAlone(content) {
  ofDetail.abort();
  fill(detail);
  [nav.hidden, main.className] = [true, ""];
  showPage("", () => content);
}

async function start() {
  try {
    me = await call("GET", "/me");
    route();
  } catch (error) {
    if (!isSignedIn() || location.hash.startsWith("#/sign-in")) return;
    showAlone([h("h1", {}, "Not connected"), empty(sentence(error), "This page tries again by itself.")]);
    setTimeout(() => me ?? route(), RETRY);
  }
}

events.addEventListener("connection", () => {
  const words = connection() === "lost" ? "The connection is lost, so this page may be out of date. Trying again…" : "";
  if (banner.textContent !== words) banner.textContent = words;
  document.body.dataset.connection = connection();
});
events.addEventListener("signed-out", () => ((me = undefined), route()));
addEventListener("hashchange", route);
addEventListener("keydown", step);
if ("serviceWorker" in navigator) void navigator.serviceWorker.register("/worker.js");
finishAtProvider().then(route, (error) => showAlone(signIn(undefined, start, error)));
