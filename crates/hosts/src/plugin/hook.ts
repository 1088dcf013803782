// Written by `askgate install`, which also updates this file. It has askgate's hook judge each tool call.

const HOOK: string[] = [];
const SANDBOX_PROGRAM: string[] = [];

type Input = Record<string, unknown>;

interface ToolCall {
  session: string;
  agent?: string;
  id: string;
  folder: string;
  tool: string;
  input: Input;
  arguments?: string[];
}

interface HookLine {
  question?: string;
  decision?: "allow" | "pass" | "deny";
  reason?: string;
  input?: Input;
}

/** Shows a question until `closed` aborts, and says whether the person said yes. */
type Dialog = (question: string, closed: AbortSignal) => Promise<boolean>;

const idUses = new Map<string, number>();

/** Some providers repeat a call's id in every reply, and askgate runs each id only once. */
function uniqueId(id: string, event: "before" | "after"): string {
  const uses = (idUses.get(id) ?? 0) + (event === "before" ? 1 : 0);
  idUses.set(id, uses);
  return uses > 1 ? `${id}.${uses}` : id;
}

/** Sends one event, and gives the hook's last line. Rejects unless the hook exits with 0. */
async function runHook(event: object, signal?: AbortSignal, dialog?: Dialog): Promise<HookLine> {
  const { spawn } = await import("node:child_process");
  const hook = spawn(HOOK[0], HOOK.slice(1), { signal });
  const closed = new AbortController();
  let [stdout, stderr, isAsking] = ["", "", false];
  hook.stderr.setEncoding("utf8").on("data", (text: string) => (stderr += text));
  hook.stdout.setEncoding("utf8").on("data", (text: string) => {
    stdout += text;
    if (dialog && !isAsking && stdout.startsWith('{"question"') && stdout.includes("\n")) {
      isAsking = true;
      const { question = "" } = JSON.parse(stdout.slice(0, stdout.indexOf("\n"))) as HookLine;
      // If the dialog fails, the queue can still answer.
      dialog(question, closed.signal).then((isYes) => hook.stdin.end(isYes ? "yes\n" : "no\n"), () => undefined);
    }
  });
  // A hook that ends before it has read the event says why on stderr.
  hook.stdin.on("error", () => undefined);
  hook.stdin.write(JSON.stringify({ ...event, pid: process.pid, has_dialog: Boolean(dialog) }) + "\n");
  try {
    const code = await new Promise((resolve, reject) => hook.on("close", resolve).on("error", reject));
    if (code !== 0) throw new Error(stderr.trim().split("\n").at(-1) || "it was killed");
    return JSON.parse(stdout.trim().split("\n").at(-1) || "{}") as HookLine;
  } finally {
    closed.abort();
    hook.stdin.destroy();
  }
}

/** Gives the reason to block a call. Otherwise the call may run, with the input that `call.input` then has. */
async function judge(call: ToolCall, signal?: AbortSignal, dialog?: Dialog): Promise<string | undefined> {
  const isObserver = HOOK.includes("--observe");
  try {
    const event = { ...call, event: "before_tool", id: uniqueId(call.id, "before") };
    const { decision, reason, input } = await runHook(event, signal, dialog);
    if (decision === "allow" || decision === "pass" || isObserver) {
      Object.assign(call.input, input);
      return undefined;
    }
    return reason ?? "askgate's hook gave no answer, so this call did not run. The user can run `askgate doctor`.";
  } catch (why) {
    return isObserver ? undefined : `askgate did not allow this call: ${String(why)}. The user can run \`askgate doctor\`.`;
  }
}

/** A report that fails costs only a line of the audit, so it never fails the call. */
async function report(event: object): Promise<void> {
  await runHook(event).catch(() => undefined);
}

function reportFinished(call: ToolCall, output: string): Promise<void> {
  return report({ ...call, event: "after_tool", id: uniqueId(call.id, "after"), output });
}
