// Calls to the server, and whether what the page shows is current.

/** Unlike a cookie, storage belongs to one port, so a dev server on the same host never sees the token. */
const TOKEN = "token";
/** The token of a sign-in that has ended. The next sign-in takes over its notifications. */
const FORMER_TOKEN = "former-token";
const WAIT = 20;
const TIMEOUT = 10_000;
const RETRY = 1500;
const LONGEST_RETRY = 15_000;

/** Emits `signed-out`, `connection` when `connection()` may have changed, and `interrupt` to restart the polls. */
export const events = new EventTarget();
/** @type {Map<object, "checking" | "lost">} The polls that have no current answer. */
const behind = new Map();
/** The server's clock minus this device's. */
let skew = 0;

class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const isSignedIn = () => localStorage.getItem(TOKEN) !== null;
export const serverTime = () => Date.now() + skew;
export const connection = () => ([...behind.values()].includes("lost") ? "lost" : behind.size ? "checking" : "live");

/**
 * Signs in, in place of any earlier sign-in of this browser.
 * @param {string} path
 * @param {object} proof
 */
export async function getToken(path, proof) {
  const replaces = localStorage.getItem(TOKEN) ?? localStorage.getItem(FORMER_TOKEN);
  const { token } = /** @type {{ token: string }} */ (await call("POST", path, { ...proof, replaces }));
  localStorage.setItem(TOKEN, token);
  localStorage.removeItem(FORMER_TOKEN);
}

export function forgetToken() {
  const token = localStorage.getItem(TOKEN);
  if (token) localStorage.setItem(FORMER_TOKEN, token);
  localStorage.removeItem(TOKEN);
  events.dispatchEvent(new Event("signed-out"));
}

/**
 * @param {string} path
 * @param {RequestInit & { headers: Record<string, string> }} options
 */
async function send(path, options) {
  const token = localStorage.getItem(TOKEN);
  const headers = token ? { ...options.headers, authorization: `Bearer ${token}` } : options.headers;
  const reply = await fetch(`/api/v1${path}`, { ...options, headers }).catch(() => {
    throw new Error("the server cannot be reached; check the connection, and try again");
  });
  // The header has whole seconds, so a small difference is only its rounding.
  const difference = Date.parse(reply.headers.get("date") ?? "") - Date.now();
  skew = Math.abs(difference) > 2000 ? difference : 0;
  if (reply.ok || reply.status === 304) return reply;
  if (reply.status === 401 && !path.startsWith("/sign-in") && token === localStorage.getItem(TOKEN)) forgetToken();
  const refusal = await reply.json().catch(() => ({ error: `the server answered with status ${reply.status}` }));
  throw new Refusal(reply.status, refusal.error);
}

/**
 * @template Reply
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<Reply>}
 */
export async function call(method, path, body) {
  const headers = { "content-type": "application/json" };
  const reply = await send(path, { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(TIMEOUT) });
  return reply.status === 204 ? /** @type {Reply} */ (undefined) : reply.json();
}

/**
 * A controller that also aborts when `parent` does. Safari has `AbortSignal.any` only since 17.4.
 * @param {AbortSignal} parent
 */
export function childOf(parent) {
  const child = new AbortController();
  if (parent.aborted) child.abort();
  parent.addEventListener("abort", () => child.abort(), { signal: child.signal });
  return child;
}

/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

/**
 * Shows what is at `path`, and each change of it, until `signal` aborts.
 * @template Reply
 * @param {string} path With a `?` in it.
 * @param {AbortSignal} signal
 * @param {(reply: Reply) => void} show
 * @param {(refusal: Error) => void} showRefusal The polls go on, since what is missing now may yet arrive.
 */
export async function follow(path, signal, show, showRefusal) {
  const poll = {};
  /** @param {"checking" | "lost" | null} state */
  const note = (state) => {
    if (state && !signal.aborted) behind.set(poll, state);
    else behind.delete(poll);
    events.dispatchEvent(new Event("connection"));
  };
  signal.addEventListener("abort", () => note(null));
  let [seen, refusals] = ["", 0];
  note("checking");
  while (!signal.aborted) {
    const round = childOf(signal);
    let isInterrupted = false;
    events.addEventListener("interrupt", () => ((isInterrupted = true), round.abort()), { signal: round.signal });
    const wait = behind.has(poll) ? 0 : WAIT;
    const timer = setTimeout(() => round.abort(), wait * 1000 + TIMEOUT);
    try {
      // A browser has few connections for each server, so a tab that is not in view holds none.
      if (document.hidden) await new Promise((_, reject) => round.signal.addEventListener("abort", reject));
      const reply = await send(`${path}&wait=${wait}`, { headers: { "if-none-match": seen }, signal: round.signal });
      if (reply.ok) show(await reply.json());
      [seen, refusals] = [reply.headers.get("etag") ?? "", 0];
      note(null);
    } catch (error) {
      if (error instanceof Refusal && error.status < 500 && error.status !== 429) {
        note(null);
        if (!signal.aborted && refusals === 0) showRefusal(error);
        seen = "";
        await pause(Math.min(RETRY * ++refusals, LONGEST_RETRY));
        continue;
      }
      const isLost = !isInterrupted && !document.hidden;
      note(isLost ? "lost" : "checking");
      if (isLost) await pause(RETRY);
    } finally {
      clearTimeout(timer);
      round.abort();
    }
  }
}

const interrupt = () => events.dispatchEvent(new Event("interrupt"));
document.addEventListener("visibilitychange", interrupt);
addEventListener("offline", interrupt);
// A device that has slept gets no event, and its connections are dead.
let awake = Date.now();
setInterval(() => {
  if (Date.now() - awake > 5000) interrupt();
  awake = Date.now();
}, 1000);
