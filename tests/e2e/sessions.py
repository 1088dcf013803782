"""A stand-in for the Managed Agents session routes on loopback, written from the API SDK's types."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

from model import Json

SESSION = "sesn_test"
ROUTE = f"/v1/sessions/{SESSION}/events"
# Small, so that every history is paged.
PAGE = 2


def bash(command: str, permission: str = "ask") -> Json:
    call = {"type": "agent.tool_use", "name": "bash", "input": {"command": command}}
    return call | {"evaluated_permission": permission}


def custom(name: str, permission: str | None, **tool_input: Any) -> Json:
    call = {"type": "agent.custom_tool_use", "name": name, "input": tool_input}
    return call | ({"evaluated_permission": permission} if permission else {})


class Session(ThreadingHTTPServer):
    """One session. It takes only the reply that a call waits for, and ends the turn when none waits."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.events: list[Json] = []
        self.refused: list[Json] = []
        self.histories_read = 0
        self.connection = 0
        self.changed = threading.Condition()
        self._script: list[Json] = []
        # For each open call, the types of the replies that it still needs.
        self._needs: dict[str, list[str]] = {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.disconnect()
        self.shutdown()
        self.server_close()

    def will(self, *calls: Json) -> list[str]:
        """Has the agent make these calls at the next user message, and gives their ids."""
        self._script = [call | {"id": f"sevt_call{number}"} for number, call in enumerate(calls)]
        return [call["id"] for call in self._script]

    def disconnect(self) -> None:
        with self.changed:
            self.connection += 1
            self.changed.notify_all()

    def replies_to(self, call: str) -> list[Json]:
        return [event for event in self.events if _target(event) == call]

    def receive(self, event: Json) -> bool:
        with self.changed:
            if event["type"] == "user.message":
                self._emit(event)
                for call in self._script:
                    self._propose(call)
            elif self._needs.get(_target(event), [])[:1] == [event["type"]]:
                self._emit(event)
                needs = self._needs[_target(event)]
                del needs[: None if event.get("result") == "deny" else 1]
            else:
                self.refused.append(event)
                return False
            waiting = [call for call, needs in self._needs.items() if needs]
            reason = {"type": "requires_action", "event_ids": waiting} if waiting else {"type": "end_turn"}
            self._emit({"type": "session.status_idle", "stop_reason": reason, "stop_details": None})
            return True

    def _propose(self, call: Json) -> None:
        self._emit(call)
        permission = call.get("evaluated_permission")
        needs = self._needs[call["id"]] = ["user.tool_confirmation"] if permission == "ask" else []
        if call["type"] == "agent.custom_tool_use" and permission != "deny":
            needs.append("user.custom_tool_result")

    def _emit(self, event: Json) -> None:
        self.events.append({"id": f"sevt_{len(self.events)}", "processed_at": "2026-09-23T09:00:00Z"} | event)
        self.changed.notify_all()


def _target(event: Json) -> str:
    return str(event.get("tool_use_id") or event.get("custom_tool_use_id"))


class _Handler(BaseHTTPRequestHandler):
    server: Session

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path == f"{ROUTE}/stream":
            self._stream()
        elif url.path == ROUTE:
            start, events = int(parse_qs(url.query).get("page", ["0"])[0]), list(self.server.events)
            end = start + PAGE
            self._json(200, {"data": events[start:end], "next_page": str(end) if end < len(events) else None})
            self.server.histories_read += end >= len(events)
        else:
            self.send_error(404)

    def do_POST(self) -> None:
        events = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["events"]
        if urlsplit(self.path).path == ROUTE and all(map(self.server.receive, events)):
            self._json(200, {"data": []})
        else:
            self._json(
                400, {"type": "error", "error": {"type": "invalid_request_error", "message": "not awaited"}}
            )

    def _stream(self) -> None:
        """Sends the events from now on: as on the platform, a stream has no history."""
        session = self.server
        with session.changed:
            connection, sent = session.connection, len(session.events)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            while session.connection == connection:
                for event in session.events[sent:]:
                    try:
                        self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
                    except ConnectionError:
                        return
                sent = len(session.events)
                session.changed.wait()

    def _json(self, status: int, body: Json) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps the access log out of a failed test's output."""
