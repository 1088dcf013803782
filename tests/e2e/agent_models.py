"""A scripted model for clients that have no network, in OpenAI's two formats and in Gemini's."""

import contextlib
import json
import socket
import threading
import uuid
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from mcp_server import McpServer
from model import LAST_WORDS, Call, Json, Reply, Turn

# Each client has a loopback of its own, so all can use one port.
PORT = 18080
# What any GET is answered with, for a fetch tool to find.
PAGE = "This page is scripted."


@dataclass(frozen=True)
class TextCall(Call):
    """A call whose input is bare text, as that of `apply_patch` is."""

    text: str = ""


@dataclass(frozen=True)
class GroupedCall(Call):
    """A call of a tool that Codex offers in a namespace, such as `mcp__SERVER`."""

    namespace: str = ""


class AgentModel:
    """Has the methods of `Model`, and answers on each listener that `offline.py` passes through `door`."""

    url = f"http://127.0.0.1:{PORT}"

    def __init__(self, door: Path) -> None:
        self.door = door
        self.requests: list[Json] = []
        self.fetched: list[str] = []
        # It answers at `/mcp`, since a client cannot reach that server's own port.
        self.mcp: McpServer | None = None
        self._turns: deque[Turn] = deque()
        self._results: dict[str, str] = {}
        self._servers: list[_Server] = []
        self._door = socket.create_server(str(door), family=socket.AF_UNIX)
        self._porter = threading.Thread(target=self._take_listeners, daemon=True)
        self._porter.start()

    def close(self) -> None:
        self._door.shutdown(socket.SHUT_RDWR)
        self._porter.join()
        self._door.close()
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def will(self, *turns: Turn) -> None:
        """Adds replies to the script. After them the model says LAST_WORDS."""
        self._turns.extend(turns)

    def result_of(self, call: Call) -> str | None:
        """The last thing that the client told the model about a call."""
        return self._results.get(call.id)

    def has_seen(self, text: str) -> bool:
        """Whether `text` was anywhere in what the client sent."""
        return json.dumps(text)[1:-1] in json.dumps(self.requests)

    def reply_to(self, request: Json) -> Reply:
        self.requests.append(request)
        self._results.update(_results_in(request))
        if not self._turns or not _offers_tools(request):
            return LAST_WORDS
        turn = self._turns.popleft()
        return turn() if callable(turn) else turn

    def _take_listeners(self) -> None:
        with contextlib.suppress(OSError):  # `close` ends the wait with one
            while True:
                with self._door.accept()[0] as visitor:
                    _, descriptors, _, _ = socket.recv_fds(visitor, 1, 1)
                for descriptor in descriptors:
                    server = _Server(self, socket.socket(fileno=descriptor))
                    self._servers.append(server)
                    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()


def _offers_tools(request: Json) -> bool:
    """False for a title, a summary and the like. For some models Codex lists the tools in the input."""
    if "contents" in request:  # Gemini's fetch and search ask the model too, with tools of the API's own
        return any("functionDeclarations" in tool for tool in request.get("tools", []))
    return bool(request.get("tools")) or any(item.get("tools") for item in request.get("input", []))


def _results_in(request: Json) -> Iterator[tuple[str, str]]:
    """Each call's id, with what came of the call."""
    for item in request.get("input", []):
        if item.get("type", "").endswith("_call_output"):
            yield item["call_id"], _text(item["output"])
    for message in request.get("messages", []):
        if message["role"] == "tool":
            yield message["tool_call_id"], _text(message["content"])
    for content in request.get("contents", []):
        for part in content["parts"]:
            if result := part.get("functionResponse"):
                call_id = result["id"].removeprefix(f"{result['name']}__")
                yield call_id, "\n".join(map(str, result["response"].values()))


def _text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _response_item(call: Call) -> Json:
    item = {"call_id": call.id, "name": call.name}
    if isinstance(call, GroupedCall):
        item["namespace"] = call.namespace
    if isinstance(call, TextCall):
        return item | {"type": "custom_tool_call", "input": call.text}
    return item | {"type": "function_call", "arguments": json.dumps(call.input)}


def _as_responses(reply: list[Call] | str) -> Iterator[Json]:
    output: list[Json]
    if isinstance(reply, str):
        output = [
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
        ]
    else:
        output = [_response_item(call) for call in reply]
    head = {"id": f"resp_{uuid.uuid4().hex}"}
    yield {"type": "response.created", "response": head | {"status": "in_progress", "output": []}}
    for index, item in enumerate(output):
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = {"input_tokens": 10, "output_tokens": 10, "total_tokens": 20}
    ending = {"status": "completed", "output": output, "usage": usage}
    yield {"type": "response.completed", "response": head | ending}


def _as_chat(reply: list[Call] | str) -> Iterator[Json]:
    head = {"id": f"chat_{uuid.uuid4().hex}", "object": "chat.completion.chunk", "created": 0, "model": "any"}

    def chunk(delta: Json, finish_reason: str | None = None) -> Json:
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield chunk({"role": "assistant"})
    if isinstance(reply, str):
        yield chunk({"content": reply})
        yield chunk({}, "stop")
        return
    for index, call in enumerate(reply):
        arguments = call.text if isinstance(call, TextCall) else json.dumps(call.input)
        function = {"name": call.name, "arguments": arguments}
        yield chunk(
            {"tool_calls": [{"index": index, "id": call.id, "type": "function", "function": function}]}
        )
    yield chunk({}, "tool_calls")


def _as_gemini(reply: list[Call] | str) -> Iterator[Json]:
    parts: list[Json]
    if isinstance(reply, str):
        parts = [{"text": reply}]
    else:
        parts = [{"functionCall": {"name": call.name, "args": call.input, "id": call.id}} for call in reply]
    yield {"candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": parts}}]}


# By how the request's path ends.
_FORMATS = {
    "/responses": _as_responses,
    "/chat/completions": _as_chat,
    ":streamGenerateContent": _as_gemini,
    ":generateContent": _as_gemini,
}


class _Server(ThreadingHTTPServer):
    def __init__(self, model: AgentModel, listener: socket.socket) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.model = listener, model


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        self.server.model.fetched.append(self.path)
        self._answer("text/plain", PAGE)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path, _, query = self.path.partition("?")
        if path == "/mcp" and self.server.model.mcp:
            self._answer_for(self.server.model.mcp, request)
            return
        render = next((render for ending, render in _FORMATS.items() if path.endswith(ending)), None)
        if not render:
            self.send_error(404)
            return
        reply = self.server.model.reply_to(request)
        events = [json.dumps(event) for event in render([reply] if isinstance(reply, Call) else reply)]
        if request.get("stream") or "alt=sse" in query:
            self._answer("text/event-stream", "".join(f"data: {event}\n\n" for event in events))
        else:
            self._answer("application/json", events[-1])

    def _answer_for(self, mcp: McpServer, request: Json) -> None:
        if "id" in request:
            answer = mcp.answer(request["method"], request.get("params") or {})
            self._answer("application/json", json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer))
        else:
            self._answer("application/json", "", status=202)

    def _answer(self, content_type: str, body: str, status: int = 200) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps the access log out of a failed test's output."""
