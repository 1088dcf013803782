// The buttons that answer a request.

import { call, connection, events } from "./api.js";
import { SETTLING, confirm, field, form, h } from "./dom.js";
import { marked, waiting } from "./words.js";

/**
 * They work once they have been still for a moment, and while the page is current. Approving also needs the
 * request's end to have been in view.
 * @param {ApprovalRequest} request
 * @param {Element} end
 * @param {AbortSignal} signal
 */
export function answer(request, end, signal) {
  /** @param {object} fields */
  const decide = (fields) => call("POST", `/requests/${request.id}/decision`, { digest: request.digest, ...fields });
  const deny = () => {
    const message = h("textarea", { rows: "3", maxlength: "2000", placeholder: "Push to a branch instead." });
    const act = () => decide({ decision: "deny", message: message.value });
    confirm("Deny this call", [field("Tell the agent why (optional)", message)], { label: "Deny", look: "danger", act });
  };
  const grant = () => {
    const kinds = request.offer.map((words) => h("li", {}, marked(words)));
    const content = [h("p", {}, "This call runs. From now on, its session may also:"), h("ul", "offer", kinds)];
    const act = () => decide({ decision: "allow", for: "session" });
    confirm("Approve for the session", content, { label: "Approve for the session", look: "primary", act });
  };
  const scroll = () => {
    const pane = end.closest("article");
    pane?.scrollBy({ top: pane.clientHeight * 0.9 });
  };

  const mayApprove = request.may_approve && Boolean(request.detail?.input);
  const more = h("button", { type: "button", click: scroll }, "Read to the end to approve");
  const approvals = [
    ...(request.offer.length ? [h("button", { type: "button", click: grant }, "For session…")] : []),
    h("button", "primary", "Approve"),
  ];
  const refusal = h("button", { type: "button", class: "refuse", click: deny }, "Deny…");
  const buttons = h("fieldset", { class: "buttons", "aria-label": "Answer", disabled: true }, refusal);

  let [isStill, timer] = [false, 0];
  const update = () => (buttons.disabled = !isStill || connection() !== "live");
  /** @param {Node[]} others */
  const offer = (others) => {
    more.remove();
    if (mayApprove) buttons.append(...others);
    isStill = false;
    update();
    clearTimeout(timer);
    timer = setTimeout(() => ((isStill = true), update()), SETTLING);
  };
  const reading = new IntersectionObserver((changes) => {
    const isRead = changes.some((change) => change.isIntersecting);
    if (isRead) reading.disconnect();
    offer(isRead ? approvals : [more]);
  });
  reading.observe(end);
  events.addEventListener("connection", update, { signal });
  signal.addEventListener("abort", () => reading.disconnect());

  const [whom, others] = [waiting(request), request.approved_by.join(" and ")];
  const note = whom && h("p", "quiet", others && `Approved by ${others}. `, `${whom}.`);
  return [form(() => decide({ decision: "allow" }), note, buttons)];
}
