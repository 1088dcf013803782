/** Puts an Agent SDK app's tool calls through askgate. All judging is done by the `askgate` binary. */

import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { resolve } from "node:path";

import type { CanUseTool, HookCallback, HookCallbackMatcher } from "@anthropic-ai/claude-agent-sdk";

export interface Options {
  /** Names the session in the queue and the audit. The callback makes one up, and the hook uses the SDK's. */
  session?: string;
  /** The `cwd` that the query was given, if any. */
  cwd?: string;
  /** `"deny"` refuses at once what would wait for a person. */
  ask?: "wait" | "deny";
  /** Cuts a request's life short of the policy's `expires_after`: `"90s"`, `"5m"`. */
  maxWait?: string;
  /** The policy file, if not the usual one. */
  policy?: string;
  /** The database, if not the usual one. */
  db?: string;
  /** The binary, if it is not `askgate` on the PATH. */
  binary?: string;
}

type Reply = { behavior: "allow" | "ask" } | { behavior: "deny"; message: string };

/** In seconds. No request lives longer than a day, so askgate always answers first. */
const HOOK_TIMEOUT = 25 * 60 * 60;

/** A `canUseTool` callback. It sees the calls that the SDK's own rules leave open. */
export function askgate(options: Options = {}): CanUseTool {
  const session = options.session ?? `sdk_${randomUUID()}`;
  return async (toolName, input, { signal, toolUseID, agentID }) => {
    const reply = await settle({ toolName, input, toolUseID, agentID }, { ...options, session }, signal);
    if (reply.behavior === "allow") return { behavior: "allow", updatedInput: input };
    return reply.behavior === "deny" ? reply : failure("it gave no verdict");
  };
}

/** An entry for `hooks.PreToolUse`. It sees every call, so use it in place of the callback. */
export function askgateHook(options: Options = {}): HookCallbackMatcher {
  // An event's `cwd` follows the agent's shell, so the project is where the session's first call was made.
  const starts = new Map<string, string>();
  const hook: HookCallback = async (event, _id, { signal }) => {
    if (event.hook_event_name !== "PreToolUse") return {};
    const cwd = options.cwd ?? starts.get(event.session_id) ?? event.cwd;
    starts.set(event.session_id, cwd);
    const reply = await settle(event, { ...options, cwd }, signal);
    return {
      hookSpecificOutput: {
        hookEventName: "PreToolUse",
        permissionDecision: reply.behavior,
        ...(reply.behavior === "allow" && { updatedInput: event.tool_input as Record<string, unknown> }),
        ...(reply.behavior === "deny" && { permissionDecisionReason: reply.message }),
      },
    };
  };
  return { hooks: [hook], timeout: HOOK_TIMEOUT, onFailure: "block" };
}

/** Never rejects: whatever goes wrong is a deny. An abort sends SIGTERM, which cancels the request. */
async function settle(call: object, options: Options, signal: AbortSignal): Promise<Reply> {
  const { binary = "askgate", session, cwd = ".", ask, maxWait, policy, db } = options;
  const flags = { session, cwd: resolve(cwd), ask, "max-wait": maxWait, policy, db, "app-pid": process.pid };
  const args = Object.entries(flags).flatMap(([flag, value]) => (value === undefined ? [] : `--${flag}=${value}`));
  try {
    signal.throwIfAborted();
    const input = JSON.stringify(call);
    const output = await new Promise<string>((done, fail) => {
      const child = execFile(binary, ["can-use-tool", ...args], { signal, maxBuffer: Infinity }, (error, stdout) => {
        if (error) fail(new Error(error.message));
        else done(stdout);
      });
      // A binary that ends without reading is reported above.
      child.stdin?.on("error", () => undefined).end(input);
    });
    const { behavior, message } = JSON.parse(output) as { behavior?: unknown; message?: unknown };
    if (behavior === "allow" || behavior === "ask") return { behavior };
    return behavior === "deny" && typeof message === "string" ? { behavior, message } : failure("it gave no verdict");
  } catch (error) {
    return failure(error instanceof Error ? error.message.trim() : String(error));
  }
}

function failure(why: string): Reply & { behavior: "deny" } {
  return { behavior: "deny", message: `Denied because askgate failed (${why}). The user must check its installation.` };
}
