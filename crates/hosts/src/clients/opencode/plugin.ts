// The types are the parts of OpenCode's that this plugin uses, so that it needs no package.

type Permission = string | Record<string, string>;

interface ToolUse {
  tool: string;
  sessionID: string;
  callID: string;
}

interface Part {
  callID?: string;
  state?: { status: string; input?: Input };
}

interface BusEvent {
  type: string;
  properties: { info?: { id: string; parentID?: string }; part?: Part };
}

/** OpenCode judges each command of a line, so these rules allow no more than askgate's own. */
function allowEnteringSandbox(permissions: Record<string, Permission | undefined>): void {
  const own = permissions.bash ?? (permissions["*"] === "ask" ? {} : "allow");
  const rules = typeof own === "string" ? { "*": own } : own;
  // A shell that is denied altogether is hidden from the model, and one allow would show it.
  if (own === "allow" || Object.entries(rules).at(-1)?.join() === "*,deny") return;
  for (const program of SANDBOX_PROGRAM) {
    permissions.bash = { ...rules, [`${program} inside *`]: "allow", [`exec ${program} enter *`]: "allow" };
  }
}

export default function askgate({ directory }: { directory: string }): Promise<object> {
  const parents = new Map<string, string>();
  const sessions = new Set<string>();
  const waiting = new Map<string, AbortController>();

  /** A subagent has a session of its own, and shares the sandbox and the grants of the one that started it. */
  function rootOf(session: string): string {
    const parent = parents.get(session);
    return parent === undefined ? session : rootOf(parent);
  }

  function callOf({ tool, sessionID, callID }: ToolUse, input: Input): ToolCall {
    const session = rootOf(sessionID);
    sessions.add(session);
    return { session, agent: session === sessionID ? undefined : sessionID, id: callID, folder: directory, tool, input };
  }

  return Promise.resolve({
    config(config: { permission?: Record<string, Permission> }): void {
      if (config.permission) allowEnteringSandbox(config.permission);
    },

    event({ event: { type, properties } }: { event: BusEvent }): void {
      const { info, part } = properties;
      if (type.startsWith("session.") && info?.parentID) parents.set(info.id, info.parentID);
      // The person has interrupted the agent.
      if (part?.callID && part.state?.status === "error") waiting.get(part.callID)?.abort();
    },

    async "tool.execute.before"(use: ToolUse, { args }: { args: Input }): Promise<void> {
      const interrupt = new AbortController();
      waiting.set(use.callID, interrupt);
      const reason = await judge(callOf(use, args), interrupt.signal);
      waiting.delete(use.callID);
      if (reason !== undefined) throw new Error(reason);
    },

    "tool.execute.after"(use: ToolUse & { args: Input }, result?: { output?: string }): Promise<void> {
      return reportFinished(callOf(use, use.args), result?.output ?? "");
    },

    /** OpenCode stores the command that ran. A model that saw askgate's line in its own calls would copy it. */
    "experimental.chat.messages.transform"(_: unknown, { messages }: { messages: { parts: Part[] }[] }): void {
      for (const input of messages.flatMap(({ parts }) => parts).map((part) => part.state?.input)) {
        if (typeof input?.command === "string") input.command = input.command.replace(/^.* enter askgate-ticket-\S+\n(.*ASKGATE_STUBS.*\n)?/, "");
      }
    },

    async dispose(): Promise<void> {
      await Promise.all([...sessions].map((session) => report({ event: "session_end", session })));
    },
  });
}
