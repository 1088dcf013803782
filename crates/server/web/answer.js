// The buttons that answer a request.

import { call, connection, events } from "./api.js";
import { SETTLING, closeDialogs, confirm, field, form, h } from "./dom.js";
import { isOpen, marked, verdict, waiting } from "./words.js";

/** @type {Map<string, string>} The denials that were begun, by request. */
const drafts = new Map();

/**
 * The buttons work once they have been still for a moment, and while the page is current. Approving also needs the
 * request's end to have been in view. `update` takes each later state of the request, and leaves a dialog open.
 * @param {ApprovalRequest} request
 * @param {Element} end
 * @param {AbortSignal} signal
 */
export function answer(request, end, signal) {
  /** @param {object} fields */
  const decide = (fields) => call("POST", `/requests/${request.id}/decision`, { digest: request.digest, ...fields });
  const keepDraft = () => drafts.set(request.id, message.value);
  const message = h("textarea", { rows: "3", maxlength: "2000", placeholder: "Push to a branch instead.", input: keepDraft });
  message.value = drafts.get(request.id) ?? "";
  const tooLate = h("p", { class: "problem", role: "status" });
  const deny = () => {
    const act = () => decide({ decision: "deny", message: message.value });
    confirm("Deny this call", [field("Tell the agent why (optional)", message), tooLate], { label: "Deny", look: "danger", act });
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

  const approvals = [
    ...(request.offer.length ? [h("button", { type: "button", click: grant }, "For session…")] : []),
    h("button", "primary", "Approve"),
  ];
  const refusal = h("button", { type: "button", class: "refuse", click: deny }, "Deny…");
  const buttons = h("fieldset", { class: "buttons", "aria-label": "Answer", disabled: true }, refusal);
  // It has a row of its own and stays there, so that Approve never appears under a thumb that keeps tapping it.
  const more = h("button", { type: "button", hidden: true, click: scroll }, "Read to the end to approve");
  const note = h("p", "quiet");

  let [isRead, isStill, timer] = [false, false, 0];
  const enable = () => (buttons.disabled = !isStill || connection() !== "live");
  const arrange = () => {
    const mayApprove = request.may_approve && Boolean(request.detail?.input);
    if (mayApprove && isRead) buttons.append(...approvals);
    else for (const button of approvals) button.remove();
    if (mayApprove && !isRead) more.hidden = false;
    if (isRead) [more.disabled, more.textContent] = [true, "That was the end"];
    isStill = false;
    enable();
    clearTimeout(timer);
    timer = setTimeout(() => ((isStill = true), enable()), SETTLING);
  };
  const reading = new IntersectionObserver((changes) => {
    isRead = changes.some((change) => change.isIntersecting);
    if (isRead) reading.disconnect();
    arrange();
  });
  reading.observe(end);
  events.addEventListener("connection", enable, { signal });
  signal.addEventListener("abort", () => reading.disconnect());

  /** @param {ApprovalRequest} current */
  const update = (current) => {
    const hasOtherButtons = current.may_approve !== request.may_approve;
    request = current;
    if (!isOpen(request)) {
      tooLate.textContent = `This request has ended: ${verdict(request)}.`;
      if (!message.isConnected || !message.value) closeDialogs();
      return;
    }
    const [whom, others] = [waiting(request), request.approved_by.join(" and ")];
    const notes = [
      request.has_agent_gone && "Its agent has gone.",
      request.is_parked && "It is parked: an approval runs it once its session is continued with askgate resume.",
      whom && `${others && `Approved by ${others}. `}${whom}.`,
    ].filter(Boolean);
    [note.hidden, note.textContent, tooLate.textContent] = [!notes.length, notes.join(" "), ""];
    if (hasOtherButtons) arrange();
  };
  return { element: form(() => decide({ decision: "allow" }), note, buttons, more), update };
}
