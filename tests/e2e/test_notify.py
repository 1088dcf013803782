"""The example notifier in hooks/, run by askgate against a server on loopback."""

import json
import shlex
from http.server import BaseHTTPRequestHandler, HTTPServer

from rig import PATIENCE, REPOSITORY

COMMAND = "A_TOKEN=abc frob '<b>\"$(touch ran)\" & \\074\x1b\u202e'"


def ask(rig, *notify):
    """Queues a call, and gives the id of its request."""
    rig.policy(notify=[str(REPOSITORY / "hooks" / notify[0]), *notify[1:]])
    event = {
        "hook_event_name": "PreToolUse",
        "session_id": "session",
        "tool_use_id": "call",
        "cwd": str(rig.project),
        "tool_name": "Bash",
        "tool_input": {"command": COMMAND},
    }
    line = f"printf %s {shlex.quote(json.dumps(event))} | askgate hook --ask dialog"
    rig.finish(rig.spawn("/bin/sh", "-c", line))
    return rig.await_pending()[0]["id"]


def test_the_webhook_example_posts_the_call_as_text(rig):
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.timeout = PATIENCE
        request = ask(rig, "notify-webhook.sh", f"http://127.0.0.1:{server.server_port}/")
        server.handle_request()

    (post,) = posts
    shown = "frob '&lt;b&gt;\"$(touch ran)\" &amp; \\074\ufffd\ufffd'"
    assert post["text"] == f"askgate: {request} is waiting: Bash A_TOKEN=*** {shown}"
    assert post["request"]["input"] == {"command": COMMAND.replace("abc", "***")}
