// Notifications on this device.

import { call } from "./api.js";

/** On an iPhone, only a page on the home screen has them. */
export const canPush = "serviceWorker" in navigator && "PushManager" in window;

export const BLOCKED = "the browser blocks notifications from this site; allow them in its settings";

/** @param {string} key */
export async function subscribe(key) {
  if ((await Notification.requestPermission()) !== "granted") throw new Error(BLOCKED);
  const { pushManager } = await navigator.serviceWorker.ready;
  // An earlier one may be for another key.
  await unsubscribe();
  const subscription = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
  await call("PUT", "/me/push", subscription.toJSON());
}

/** After this no notification arrives, whichever sign-in asked for them. */
export async function unsubscribe() {
  const worker = canPush ? await navigator.serviceWorker.getRegistration() : undefined;
  await (await worker?.pushManager.getSubscription())?.unsubscribe();
}

/**
 * Takes away the notifications of requests that have ended.
 * @param {string[]} pending
 */
export async function closeNotifications(pending) {
  const worker = canPush ? await navigator.serviceWorker.getRegistration() : undefined;
  for (const shown of (await worker?.getNotifications()) ?? []) if (!pending.includes(shown.tag)) shown.close();
}
