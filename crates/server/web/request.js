// One request in full. The address alone says which, so no change in a list can put another in its place.

import { answer } from "./answer.js";
import { follow } from "./api.js";
import { empty, fill, h, sentence } from "./dom.js";
import { isOpen, machineOf, marked, names, run, timeOf, verdict } from "./words.js";

/** @type {Record<string, string>} */
const LABELS = {
  change: "Change",
  command: "Command",
  content: "New contents",
  description: "The agent says",
  file_path: "File",
  url: "URL",
};

/**
 * @param {string} id
 * @param {string} back The address of the list that it came from.
 * @param {AbortSignal} signal
 */
export function request(id, back, signal) {
  const [body, end] = [h("article", { tabindex: "0" }), h("div", "end")];
  const footer = h("div", { class: "footer", "aria-live": "polite" });
  /** @type {ReturnType<typeof answer> | undefined} */
  let controls;
  /** @param {ApprovalRequest} request */
  const show = (request) => {
    // A request's content never changes, so what a person reads or types stays as it is while the state does.
    if (!controls) {
      fill(body, describe(request, end));
      body.querySelector("h1")?.focus({ preventScroll: true });
      controls = answer(request, end, signal);
    }
    controls.update(request);
    body.querySelector(".title time")?.replaceWith(timeOf(request));
    // A request that has expired opens again when its machine says that it is parked.
    if (!isOpen(request)) fill(footer, result(request, back));
    else if (!footer.contains(controls.element)) fill(footer, controls.element);
  };
  /** @param {Error} refusal */
  const showRefusal = (refusal) => {
    controls = undefined;
    fill(body, empty("No such request", sentence(refusal), " If it was only just made, it appears here by itself."));
    fill(footer);
  };
  void follow(`/requests/${id}?`, signal, show, showRefusal);
  return [h("a", { class: "back", href: back }, back.startsWith("#/history") ? "History" : "Inbox"), body, footer];
}

/**
 * @param {ApprovalRequest} request
 * @param {Node} end It follows all that must be read.
 */
function describe(request, end) {
  const { detail, repository, branch, title } = request;
  const heading = [
    h("div", "title", h("h1", { tabindex: "-1" }, `${request.tool_name} in ${repository}`), h("time")),
    h("p", "facts", branch && h("span", "branch", branch), h("span", {}, machineOf(request)), title && h("span", {}, title)),
    detail && h("p", "facts", h("code", "folder", marked(detail.folder))),
    request.leaves_sandbox && h("p", "notice", h("strong", {}, "With an approval, this runs outside the sandbox.")),
  ];
  const facts = [
    ["Session", request.session_id],
    ["Request", request.id],
  ].flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : []));
  const dropped = h("p", "notice", "The input is no longer kept on the server. The machine's audit still has the call.");
  return [...heading, ...(detail ? explain(detail, /^[A-Z]/.test(request.tool_name)) : [dropped]), end, h("dl", {}, facts)];
}

/**
 * @param {Detail} detail
 * @param {boolean} isBuiltIn
 */
function explain({ input, is_masked, reasons, actions }, isBuiltIn) {
  const action = (/** @type {Detail["actions"][0]} */ { words, is_allowed, verdict }) =>
    h("li", is_allowed ? "allowed" : "held", h("code", {}, marked(words)), h("span", "quiet", verdict));
  return [
    ...(input?.map((it) => block(it, isBuiltIn)) ?? [h("p", "notice", "This call is too large to show here, or masking its credentials would hide too much. Approve it on its machine.")]),
    is_masked && h("p", "notice", "Text that looks like a credential is shown as ***. The call has the real text."),
    h("h2", {}, "Why it is held"),
    ...reasons.map((reason) => h("p", {}, reason)),
    actions.length > 0 && h("h2", {}, "What it would do"),
    actions.length > 0 && h("ul", "actions", actions.map(action)),
  ];
}

/**
 * @param {Block} block
 * @param {boolean} isBuiltIn The fields of other tools may mean anything, so they keep their names.
 */
function block({ label, lines }, isBuiltIn) {
  const line = (/** @type {Block["lines"][0]} */ [mark, text]) =>
    h(mark === "added" ? "ins" : mark === "removed" ? "del" : "span", mark, marked(text));
  const caption = h("figcaption", {}, isBuiltIn && Object.hasOwn(LABELS, label) ? LABELS[label] : marked(label));
  return h("figure", lines.length > 1 ? "numbered" : "", caption, h("pre", {}, lines.map(line)));
}

/**
 * What became of a request that has ended.
 * @param {ApprovalRequest} request
 * @param {string} back
 */
function result(request, back) {
  const { decision, outcome, status, actor } = request;
  const isOvertaken = decision !== null && decision.actor !== actor;
  const why = status === "approved" && outcome?.run === "not_run" && outcome.reason_code?.replaceAll("_", " ");
  const words = [
    h("p", {}, h("strong", status, verdict(request)), " · ", run(request), why && ` (${why})`),
    isOvertaken && h("p", "quiet", `It had ended on the machine before ${names(decision.actor)}'s answer arrived.`),
    !isOvertaken && decision?.message && h("p", "quiet", `“${decision.message}”`),
    !isOvertaken && decision?.grant[0] && h("p", "quiet", `For the session: ${decision.grant.join("; ")}`),
  ];
  return [h("div", "result", h("div", {}, words), h("a", { class: "button", href: back }, "Done"))];
}
