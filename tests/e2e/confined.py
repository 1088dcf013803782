"""What the tests of the sandbox share."""

import json
import os
import socket
import subprocess
import threading
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from model import Call, Json, tool
from rig import Rig


class ClaudeCode:
    """Claude Code with the methods of an `Agent`, for the tests that every client must pass."""

    name = "claude-code"
    unguarded = ("--permission-mode", "bypassPermissions")

    def __init__(self, rig: Rig) -> None:
        self.rig, self.model = rig, rig.model

    def close(self) -> None:
        """The model belongs to the rig."""

    def shell(self, command: str, **more: Any) -> Call:
        return tool("Bash", command=command, **more)

    def background(self, command: str) -> Call:
        return self.shell(command, run_in_background=True)

    def start(self, *flags: str) -> subprocess.Popen[str]:
        return self.rig.start_client(*flags)

    def run(self, *flags: str) -> str:
        return self.rig.run_client(*flags)


class Site(ThreadingHTTPServer):
    """Serves `pages` on loopback. A key is a path, or a whole URL if the site stands in for a proxy."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages: dict[str, bytes | Json] = {}
        self.visits: list[tuple[str, Mapping[str, str]]] = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Site

    def do_GET(self) -> None:
        self.server.visits.append((self.path, {name.lower(): value for name, value in self.headers.items()}))
        page = self.server.pages.get(self.path)
        if page is None:
            self.send_error(404)
            return
        body = page if isinstance(page, bytes) else json.dumps(page).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps the access log out of a failed test's output."""


def git(rig: Rig, words: str) -> str:
    return rig.finish(rig.spawn("git", *words.split()))


def start_repository(rig: Rig) -> None:
    rig.write(rig.home / ".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
    git(rig, "init -q -b main")
    git(rig, "commit -q --allow-empty -m first")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def is_running(word: str | os.PathLike[str]) -> bool:
    """Whether any process has `word` in its command line."""
    return subprocess.run(["pgrep", "-f", word], capture_output=True, check=False).returncode == 0
