"""Puts an Agent SDK app's tool calls through askgate. All judging is done by the `askgate` binary."""

import json
import os
import uuid
from collections.abc import Mapping
from subprocess import PIPE, Popen
from typing import Any, Literal, TypedDict, Unpack

import anyio
import anyio.to_thread
from claude_agent_sdk import (
    CanUseTool,
    HookContext,
    HookInput,
    HookJSONOutput,
    HookMatcher,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)
from claude_agent_sdk.types import PreToolUseHookSpecificOutput

__all__ = ["Options", "askgate", "askgate_hook"]

# In seconds. No request lives longer than a day, so askgate always answers first.
_HOOK_TIMEOUT = 25 * 60 * 60

_Behavior = Literal["allow", "deny", "ask"]


class Options(TypedDict, total=False):
    session: str
    """Names the session in the queue and the audit. The callback makes one up; the hook uses the SDK's."""
    cwd: str | os.PathLike[str]
    """The `cwd` that the SDK was given, if any."""
    ask: Literal["wait", "deny"]
    """`"deny"` refuses at once what would wait for a person."""
    max_wait: str
    """Cuts a request's life short of the policy's `expires_after`: `"90s"`, `"5m"`."""
    policy: str | os.PathLike[str]
    """The policy file, if not the usual one."""
    db: str | os.PathLike[str]
    """The database, if not the usual one."""
    binary: str | os.PathLike[str]
    """The binary, if it is not `askgate` on the PATH."""


def askgate(**options: Unpack[Options]) -> CanUseTool:
    """A `can_use_tool` callback. It sees the calls that the SDK's own rules leave open."""
    options["session"] = options.get("session") or f"sdk_{uuid.uuid4()}"

    async def can_use_tool(
        name: str, tool_input: dict[str, Any], context: ToolPermissionContext
    ) -> PermissionResult:
        call = {"id": context.tool_use_id, "name": name, "input": tool_input, "agent_id": context.agent_id}
        behavior, message = await _settle(call, options)
        if behavior == "allow":
            return PermissionResultAllow(updated_input=tool_input)
        return PermissionResultDeny(message=message)

    return can_use_tool


def askgate_hook(**options: Unpack[Options]) -> HookMatcher:
    """An entry for `hooks["PreToolUse"]`. It sees every call, so use it in place of the callback."""
    # An event's `cwd` follows the agent's shell, so the project is where the session's first call was made.
    starts: dict[str, str] = {}

    async def hook(event: HookInput, _id: str | None, _context: HookContext) -> HookJSONOutput:
        if event["hook_event_name"] != "PreToolUse":
            return {}
        cwd = options.get("cwd") or starts.setdefault(event["session_id"], event["cwd"])
        behavior, message = await _settle(event, {**options, "cwd": cwd})
        output: PreToolUseHookSpecificOutput = {
            "hookEventName": "PreToolUse",
            "permissionDecision": behavior,
            "permissionDecisionReason": message,
        }
        if behavior == "allow":
            output["updatedInput"] = event["tool_input"]
        return {"hookSpecificOutput": output}

    return HookMatcher(hooks=[hook], timeout=_HOOK_TIMEOUT, on_failure="block")


async def _settle(call: Mapping[str, object], options: Options) -> tuple[_Behavior, str]:
    """Whatever goes wrong is a deny. Cancelling the task sends SIGTERM, which cancels the request."""
    flags = {name: value for name, value in options.items() if name != "binary" and value is not None}
    flags["app_pid"] = os.getpid()
    args = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
    try:
        binary = os.fspath(options.get("binary") or "askgate")
        match json.loads(await _exchange([binary, "can-use-tool", *args], call)):
            case {"behavior": "allow"}:
                return "allow", "Allowed by askgate."
            case {"behavior": "ask"}:
                return "ask", "This call is a question to the user."
            case {"behavior": "deny", "message": str(message)}:
                return "deny", message
            case _:
                why = "it gave no verdict"
    except Exception as error:  # noqa: BLE001 - any fault must be a deny
        why = str(error)
    return "deny", f"Denied because askgate failed ({why}). The user must check its installation."


async def _exchange(command: list[str], call: Mapping[str, object]) -> bytes:
    """Sends the call, and gives what the process prints if it ends well."""
    line = json.dumps(call).encode()
    # Not an event loop's process: that gets SIGKILL when the loop ends, and its request would stay open.
    process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE)  # noqa: ASYNC220
    try:
        # A limiter of its own, since the wait can be long and the app's threads are few.
        output, errors = await anyio.to_thread.run_sync(
            process.communicate, line, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)
        )
    finally:
        process.terminate()
    if process.returncode:
        raise ChildProcessError(f"exit code {process.returncode}: {errors.decode(errors='replace').strip()}")
    return output
