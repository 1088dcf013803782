"""The example notifiers in hooks/, run by askgate against a stub and a server on loopback."""

import json
import shlex
import shutil
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from rig import PATIENCE, REPOSITORY, eventually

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


@pytest.mark.parametrize(
    ("notifier", "shown"),
    [
        ("notify-send", "frob &apos;&lt;b&gt;&quot;$(touch ran)&quot; &amp; \\\\074\ufffd\ufffd&apos;"),
        ("osascript", "frob '<b>\"$(touch ran)\" & \\074\ufffd\ufffd'"),
    ],
)
def test_the_desktop_example_passes_the_call_as_text(rig, notifier, shown):
    # With nothing else on the PATH, no real notifier can be found.
    folder = rig.binary.parent
    rig.env["PATH"] = str(folder)
    (folder / "jq").symlink_to(shutil.which("jq"))
    stub = (
        f"#!{sys.executable}\nimport json, sys\nprint(json.dumps(sys.argv), file=open('project/args', 'w'))"
    )
    rig.write(folder / notifier, stub).chmod(0o755)

    request = ask(rig, "notify-desktop.sh")
    (args,) = eventually(lambda: rig.lines("args"))
    assert json.loads(args)[-1].replace("&#39;", "&apos;") == f"{request[-6:]} Bash A_TOKEN=*** {shown}"
    assert not (rig.home / "ran").exists()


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
