// An app on the TypeScript Agent SDK. Arguments: `callback` or `hook`, and askgate's options as JSON.
// SIGUSR2 interrupts its turn.

import { query } from "@anthropic-ai/claude-agent-sdk";
import { askgate, askgateHook } from "askgate";

const [way, given] = process.argv.slice(2);
const options = JSON.parse(given);
const gate = way === "hook" ? { hooks: { PreToolUse: [askgateHook(options)] } } : { canUseTool: askgate(options) };
const turn = query({ prompt: "Go on.", options: { permissionMode: "default", cwd: options.cwd, ...gate } });
process.on("SIGUSR2", () => turn.interrupt());
for await (const message of turn) {
  if (message.type === "result") break;
}
