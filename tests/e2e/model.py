"""A stand-in for the Messages API on loopback, which makes the tool calls that a test gives it."""

import json
import threading
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    """A tool call that the model will propose."""

    name: str
    input: Json
    id: str = field(default_factory=lambda: f"toolu_{uuid.uuid4().hex[:24]}")


def tool(name: str, /, **tool_input: Any) -> Call:
    return Call(name, tool_input)


def bash(command: str) -> Call:
    return tool("Bash", command=command)


# One reply: a call, parallel calls, words that end the agent's turn, or a function that is run when the
# reply is due and gives one of those.
Reply = Call | list[Call] | str
Turn = Reply | Callable[[], Reply]

LAST_WORDS = "The script is over."


class Model:
    def __init__(self) -> None:
        self.requests: list[Json] = []
        self._turns: deque[Turn] = deque()
        self._delegated: dict[str, deque[Turn]] = {}
        self._results: dict[str, list[str]] = defaultdict(list)
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def will(self, *turns: Turn) -> None:
        """Adds replies to the script. After them the model says LAST_WORDS."""
        self._turns.extend(turns)

    def subagent(self, *turns: Turn) -> Call:
        """A call that starts a subagent, which has a script of its own."""
        prompt = f"Do errand {uuid.uuid4()}."
        self._delegated[prompt] = deque(turns)
        return tool("Agent", description="Errand", prompt=prompt)

    def result_of(self, call: Call) -> str | None:
        """The last thing that the client told the model about a call."""
        return next(reversed(self._results[call.id]), None)

    def has_seen(self, text: str) -> bool:
        """Whether `text` was anywhere in what the client sent."""
        return any(json.dumps(text)[1:-1] in json.dumps(request) for request in self.requests)

    def reply_to(self, request: Json) -> Reply:
        self.requests.append(request)
        for message in request["messages"]:
            for block in [] if isinstance(message["content"], str) else message["content"]:
                if block["type"] == "tool_result":
                    self._results[block["tool_use_id"]].append(_text(block.get("content", "")))
        opening = json.dumps(request["messages"][0])
        turns = next((turns for prompt, turns in self._delegated.items() if prompt in opening), self._turns)
        # The client also asks for titles and the like, and offers no tools then.
        if not request.get("tools") or not turns:
            return LAST_WORDS
        turn = turns.popleft()
        return turn() if callable(turn) else turn


def _text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _stream(reply: Reply, model: str) -> Iterator[tuple[str, Json]]:
    """A reply as the API's server-sent events."""
    parts: list[tuple[Json, Json]]
    if isinstance(reply, str):
        parts = [({"type": "text", "text": ""}, {"type": "text_delta", "text": reply})]
    else:
        parts = [
            (
                {"type": "tool_use", "id": call.id, "name": call.name, "input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(call.input)},
            )
            for call in (reply if isinstance(reply, list) else [reply])
        ]
    usage = {"input_tokens": 10, "output_tokens": 10}
    head = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": model}
    yield "message_start", {"message": head | {"content": [], "usage": usage}}
    for index, (opening, rest) in enumerate(parts):
        yield "content_block_start", {"index": index, "content_block": opening}
        yield "content_block_delta", {"index": index, "delta": rest}
        yield "content_block_stop", {"index": index}
    ending = {"stop_reason": "end_turn" if isinstance(reply, str) else "tool_use"}
    yield "message_delta", {"delta": ending, "usage": usage}
    yield "message_stop", {}


class _Server(ThreadingHTTPServer):
    def __init__(self, model: Model) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.partition("?")[0] != "/v1/messages":
            self.send_error(404)
            return
        reply = self.server.model.reply_to(request)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for kind, fields in _stream(reply, request["model"]):
            self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n".encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps the access log out of a failed test's output."""
