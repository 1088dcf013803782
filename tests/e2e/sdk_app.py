"""An app on the Python Agent SDK. Arguments: `callback` or `hook`, and askgate's options as JSON.

SIGUSR2 interrupts its turn.
"""

import asyncio
import json
import signal
import sys

from askgate import askgate, askgate_hook
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient


async def main(way, given):
    options = json.loads(given.replace("maxWait", "max_wait"))
    if way == "hook":
        gate = {"hooks": {"PreToolUse": [askgate_hook(**options)]}}
    else:
        gate = {"can_use_tool": askgate(**options)}
    async with ClaudeSDKClient(
        ClaudeAgentOptions(permission_mode="default", cwd=options.get("cwd"), **gate)
    ) as client:
        asyncio.get_running_loop().add_signal_handler(
            signal.SIGUSR2, lambda: asyncio.create_task(client.interrupt())
        )
        await client.query("Go on.")
        async for _ in client.receive_response():
            pass


asyncio.run(main(*sys.argv[1:]))
