"""Gates one turn of a Managed Agents session with askgate, through the official Python SDK.

    pip install anthropic
    ANTHROPIC_API_KEY=... python managed_agents.py SESSION_ID "What is the weather in Lisbon?"

Without a prompt it takes the session up where it is, as after a crash. Answer requests with `askgate inbox`.
"""

import argparse
import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from typing import Any

import anthropic
import httpx2

Json = dict[str, Any]


async def get_weather(city: str) -> str:
    print(f"looking up {city}", flush=True)
    return f"This example has no forecast for {city}."


# The agent's custom tools.
TOOLS: dict[str, Callable[..., Awaitable[str]]] = {"get_weather": get_weather}


def ends_the_turn(event: Json) -> bool:
    if event["type"] == "session.status_idle":
        return bool(event["stop_reason"]["type"] != "requires_action")
    return event["type"] in ("session.status_terminated", "session.deleted")


async def forward_events(client: anthropic.AsyncAnthropic, session: str, gate: asyncio.StreamWriter) -> None:
    """Writes the session's events to askgate until the turn ends, from the start on each connection."""
    events = client.beta.sessions.events

    async def ended_by(*batch: Json) -> bool:
        gate.write("".join(json.dumps(event) + "\n" for event in batch).encode())
        await gate.drain()
        turn = [
            event
            for event in batch
            if event["type"].startswith(("session.status_", "session.deleted", "user."))
        ]
        return bool(turn) and ends_the_turn(turn[-1])

    while True:
        try:
            # The stream is opened first, so that no event falls between it and the history.
            async with await events.stream(session) as stream:
                history = [event.to_dict(mode="json") async for event in events.list(session)]
                # In one piece: at a pause, askgate would answer calls whose answers are still to come.
                if await ended_by(*history):
                    return
                known = {event["id"] for event in history}
                async for live in stream:
                    event = live.to_dict(mode="json")
                    if event.get("id") not in known and await ended_by(event):
                        return
        except (anthropic.APIConnectionError, httpx2.TransportError) as error:
            print(f"reconnecting: {error!r}", file=sys.stderr)
        await asyncio.sleep(1)


async def send_replies(client: anthropic.AsyncAnthropic, session: str, gate: asyncio.StreamReader) -> None:
    """Sends askgate's replies to the session in order, and runs the custom tools that it hands over."""
    refused: set[str] = set()

    async def send(event: Any) -> None:
        try:
            await client.beta.sessions.events.send(session, events=[event])
        except (anthropic.BadRequestError, anthropic.ConflictError) as error:
            # Most likely, someone else answered first.
            print(f"the session refused a reply: {error}", file=sys.stderr)
            refused.add(event.get("tool_use_id"))

    async def run(call: Json) -> None:
        result: Json = {"type": "user.custom_tool_result", "custom_tool_use_id": call["custom_tool_use_id"]}
        try:
            if call["custom_tool_use_id"] in refused:
                raise PermissionError("the session did not take the confirmation")
            text = await TOOLS[call["name"]](**call["input"])
        except Exception as error:  # noqa: BLE001 - every call must get its result
            text, result["is_error"] = repr(error), True
        await send(result | {"content": [{"type": "text", "text": text}]})

    async with asyncio.TaskGroup() as running:
        async for line in gate:
            reply = json.loads(line)
            if reply["type"] == "askgate.run_custom_tool":
                running.create_task(run(reply))
            else:
                await send(reply)


async def main(session: str, prompt: str | None) -> None:
    pipe = asyncio.subprocess.PIPE
    gate = await asyncio.create_subprocess_exec(
        "askgate", "managed-agents", f"--session={session}", stdin=pipe, stdout=pipe, limit=32 << 20
    )
    events, replies = gate.stdin, gate.stdout
    assert events and replies
    async with anthropic.AsyncAnthropic() as client, asyncio.TaskGroup() as tasks:
        if prompt:
            message: Any = {"type": "user.message", "content": [{"type": "text", "text": prompt}]}
            await client.beta.sessions.events.send(session, events=[message])
        forwarding = tasks.create_task(forward_events(client, session, events))
        forwarding.add_done_callback(lambda _: events.close())
        await send_replies(client, session, replies)
        forwarding.cancel()
    sys.exit(await gate.wait())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("session")
    parser.add_argument("prompt", nargs="?")
    asyncio.run(main(**vars(parser.parse_args())))
