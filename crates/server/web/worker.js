// The service worker: it shows notifications, and keeps the pages for when the server cannot be reached.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

worker.addEventListener("install", () => void worker.skipWaiting());
worker.addEventListener("activate", (event) => event.waitUntil(worker.clients.claim()));

worker.addEventListener("push", (event) => {
  const { id, title, body } = event.data?.json() ?? {};
  event.waitUntil(worker.registration.showNotification(title, { body, tag: id, icon: "/icon.png" }));
});

worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(openPage(`/#/requests/${event.notification.tag}`));
});

/** @param {string} url */
async function openPage(url) {
  const [page] = await worker.clients.matchAll({ type: "window" });
  await (page ? Promise.all([page.navigate(url), page.focus()]) : worker.clients.openWindow(url));
}

// No reply of the API is ever kept, and no address with a query.
worker.addEventListener("fetch", (event) => {
  const { pathname, search } = new URL(event.request.url);
  if (!pathname.startsWith("/api/") && !search) event.respondWith(freshOrKept(event.request));
});

/** @param {Request} request */
async function freshOrKept(request) {
  const cache = await caches.open("pages");
  const fresh = await fetch(request).catch(() => Response.error());
  if (!fresh.ok) return (await cache.match(request)) ?? fresh;
  await cache.put(request, fresh.clone());
  return fresh;
}
