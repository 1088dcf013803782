import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

interface ToolEvent {
  toolCallId: string;
  toolName: string;
  input: object;
}

function callOf(event: ToolEvent, context: ExtensionContext): ToolCall {
  const session = context.sessionManager.getSessionId();
  const { toolCallId: id, toolName: tool, input } = event;
  // Pi overwrites the command line that other processes see.
  return { session, id, folder: context.cwd, tool, input: input as Input, arguments: process.argv };
}

export default function askgate(pi: ExtensionAPI): void {
  // Pi shows one dialog at a time, and a script can make several calls at once.
  let lastDialog: Promise<unknown> = Promise.resolve();

  pi.on("tool_call", async (event, context) => {
    const dialog: Dialog = (question, signal) => {
      const answer = lastDialog.then(() => context.ui.confirm("Allow this call?", question, { signal }));
      lastDialog = answer.catch(() => undefined);
      return answer;
    };
    // In RPC mode a dialog goes to a program, which need not ask anybody.
    const reason = await judge(callOf(event, context), context.signal, context.mode === "tui" ? dialog : undefined);
    return reason === undefined ? undefined : { block: true, reason };
  });

  pi.on("tool_result", (event, context) => {
    const texts = event.content.map((part) => (part.type === "text" ? part.text : ""));
    return reportFinished(callOf(event, context), texts.join("\n"));
  });

  pi.on("session_shutdown", async ({ reason }, context) => {
    if (reason !== "reload") await report({ event: "session_end", session: context.sessionManager.getSessionId() });
  });
}
