// Calls to the server, and whether what the page shows is current.

/** Unlike a cookie, storage belongs to one port, so a dev server on the same host never sees the token. */
const TOKEN = "token";
const WAIT = 20;
const TIMEOUT = 10_000;
const RETRY = 1500;

/** Emits `signed-out`, `connection` when `connection()` may have changed, and `interrupt` to restart the polls. */
export const events = new EventTarget();
/** @type {Map<object, "checking" | "lost">} The polls that have no current answer. */
const behind = new Map();
/** The server's clock minus this device's. */
let skew = 0;

export class Refusal extends Error {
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

/** @param {string} token */
export function keepToken(token) {
  localStorage.setItem(TOKEN, token);
}

export function forgetToken() {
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
 * Shows what is at `path`, and each change of it, until `signal` aborts. It fails only if the server refuses.
 * @template Reply
 * @param {string} path With a `?` in it.
 * @param {AbortSignal} signal
 * @param {(reply: Reply) => void} show
 */
export async function follow(path, signal, show) {
  const poll = {};
  /** @param {"checking" | "lost" | null} state */
  const note = (state) => {
    if (state && !signal.aborted) behind.set(poll, state);
    else behind.delete(poll);
    events.dispatchEvent(new Event("connection"));
  };
  signal.addEventListener("abort", () => note(null));
  let seen = "";
  note("checking");
  while (!signal.aborted) {
    const round = new AbortController();
    events.addEventListener("interrupt", () => round.abort(), { signal: round.signal });
    const wait = behind.has(poll) ? 0 : WAIT;
    const stop = AbortSignal.any([signal, round.signal, AbortSignal.timeout(wait * 1000 + TIMEOUT)]);
    try {
      // A browser has few connections for each server, so a tab that is not in view holds none.
      if (document.hidden) await new Promise((_, reject) => stop.addEventListener("abort", reject));
      const reply = await send(`${path}&wait=${wait}`, { headers: { "if-none-match": seen }, signal: stop });
      if (reply.ok) show(await reply.json());
      seen = reply.headers.get("etag") ?? "";
      note(null);
    } catch (error) {
      if (error instanceof Refusal && error.status < 500 && error.status !== 429) {
        note(null);
        throw error;
      }
      const isLost = !round.signal.aborted && !document.hidden;
      note(isLost ? "lost" : "checking");
      if (isLost) await new Promise((resume) => setTimeout(resume, RETRY));
    } finally {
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
