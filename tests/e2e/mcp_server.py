"""An MCP server over HTTP on loopback that checks nothing, and remembers every call that reaches it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from model import Json

TOKEN = "Bearer open-sesame"


class McpServer(ThreadingHTTPServer):
    def __init__(self, tools: list[Json]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        self.tools = tools
        self.calls: list[Json] = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, method: str, params: Json) -> Json:
        if method == "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "test", "version": "1"}}
            return {"result": about | {"protocolVersion": "2025-06-18"}}
        if method == "tools/list":
            at = int(params.get("cursor") or 0)
            more = {"nextCursor": str(at + 1)} if at + 1 < len(self.tools) else {}
            return {"result": {"tools": [self.tools[at]]} | more}
        if method == "tools/call":
            self.calls.append(params["arguments"])
            return {"result": {"content": [{"type": "text", "text": "done"}]}}
        return {"error": {"code": -32601, "message": "no such method"}}


class _Handler(BaseHTTPRequestHandler):
    server: McpServer

    def do_GET(self) -> None:
        self.send_error(405)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != TOKEN:
            self.send_error(403)
            return
        self.send_response(200 if "id" in request else 202)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        if "id" in request:
            answer = self.server.answer(request["method"], request.get("params") or {})
            self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer).encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps the access log out of a failed test's output."""
