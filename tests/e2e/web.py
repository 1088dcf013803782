"""`askgate serve` in the rig, Chromium before it, and a mock push service behind it."""

import base64
import getpass
import json
import os
import queue
import sqlite3
import threading
import urllib.request
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import http_ece
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from playwright.sync_api import expect
from rig import HERE, PATIENCE

SIZES = {
    "phone": {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True},
    "desktop": {"viewport": {"width": 1280, "height": 800}},
}
AXE = HERE / "node_modules/axe-core/axe.min.js"

expect.set_options(timeout=PATIENCE * 1000)


# What Safari lacks before 17.4.
OLD_SAFARI = "delete AbortSignal.any, delete Map.groupBy, delete Object.groupBy, delete Promise.withResolvers"


class Server:
    """The server of a first plain `askgate serve`, to which the rig's machine is connected."""

    def __init__(self, rig, *flags, listen="127.0.0.1:0"):
        self.rig = rig
        self.process = rig.spawn(rig.binary, "serve", "--listen", listen, *flags)
        line = self.process.stdout.readline()
        assert line.startswith("Serving at "), self.process.stderr.read()
        self.url = line.split()[-1]

    def link(self, name=None, *flags):
        name = name or getpass.getuser()
        return self.rig.askgate("serve", "invite", name, *flags).strip()

    def call(self, token, method, path, body=None):
        headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(f"{self.url}/api/v1{path}", data, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.loads(reply.read() or "null")

    def machine(self, name):
        """The token of another machine of the server's first admin."""
        return self.rig.askgate("serve", "token", name, "--owner", getpass.getuser()).strip()

    def submit(self, machine, request_id, command, repository="shop", approvers=()):
        heading = {"session_id": "s", "tool_use_id": "t", "tool_name": "Bash", "repository": repository}
        detail = {"folder": "/shop", "reasons": [], "is_masked": False, "actions": []}
        call = {
            "heading": heading | {"summary": command},
            "detail": detail | {"input": [{"label": "command", "lines": [["text", command]]}]},
            "approvers": [{"rule": "prod", "any_of": [name], "others_only": False} for name in approvers],
        }
        return self.call(
            machine, "PUT", f"/requests/{request_id}", {"seconds_left": 600, "offer": [], "call": call}
        )

    def withdraw(self, machine, request_id):
        self.call(machine, "PUT", f"/requests/{request_id}/outcome", {"status": "denied", "run": "not_run"})

    def sql(self, statement):
        with closing(sqlite3.connect(next(self.rig.root.rglob("askgate.db-server")))) as database, database:
            database.execute(statement)


def hold(rig, call_id, command=None, *, tool="Bash", session="session", **fields):
    """Starts a hook for a call that will be held."""
    event = {
        "hook_event_name": "PreToolUse",
        "session_id": session,
        "cwd": str(rig.project),
        "tool_name": tool,
        "tool_use_id": call_id,
        "tool_input": {"command": command} | fields if command else fields,
    }
    file = rig.write(rig.root / f"{call_id}.json", event)
    return rig.spawn("sh", "-c", 'exec askgate-hook < "$0"', file)


def answer_of(rig, hook):
    reply = json.loads(rig.finish(hook))["hookSpecificOutput"]
    return reply["permissionDecision"], reply["permissionDecisionReason"]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def row(page, text):
    return page.locator("a.row", has_text=text)


def sign_in(page, link):
    page.goto(link)
    button(page, "Sign in").click()
    expect(page.get_by_role("heading", name="Inbox")).to_be_visible()


def check_layout_and_access(page):
    """In light and dark: axe finds no fault, and nothing is wider than the screen."""
    page.evaluate(AXE.read_text())
    for scheme in "dark", "light":
        page.emulate_media(color_scheme=scheme)
        faults = page.evaluate("axe.run().then((found) => found.violations)")
        assert not faults, [(fault["id"], fault["nodes"][0]["html"]) for fault in faults]
    too_wide = "(all) => all.filter((it) => it.scrollWidth > it.clientWidth + 1).map((it) => it.className)"
    found = page.locator("html, header, .page, article, pre, .footer, dialog").evaluate_all(too_wide)
    assert not found, found


def token_of(page):
    return page.evaluate("localStorage.token")


def encode(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def decode(text):
    return base64.urlsafe_b64decode(text + "==")


class PushService:
    """Plays both a push service and the device whose keys a message is encrypted for."""

    def __init__(self):
        self.statuses, self.tokens = [], []
        self._key, self._auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
        self._posts = queue.Queue()
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                self.send_response(service.statuses.pop(0) if service.statuses else 201)
                self.end_headers()
                service._posts.put((self.headers, body))

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def subscription(self):
        point = serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
        keys = {"p256dh": encode(self._key.public_key().public_bytes(*point)), "auth": encode(self._auth)}
        return {"endpoint": f"{self.url}/device", "keys": keys}

    def receive(self, server_key):
        """The next message, which must be signed by that key."""
        headers, body = self._posts.get(timeout=PATIENCE)
        token, key = headers["authorization"].removeprefix("vapid t=").split(", k=")
        self.tokens.append(token)
        signed, signature = token.rsplit(".", 1)
        r, s = (int.from_bytes(half) for half in (decode(signature)[:32], decode(signature)[32:]))
        public = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), decode(key))
        public.verify(utils.encode_dss_signature(r, s), signed.encode(), ec.ECDSA(hashes.SHA256()))
        assert (key, json.loads(decode(signed.split(".")[1]))["aud"]) == (server_key, self.url)
        assert headers["content-encoding"] == "aes128gcm" and int(headers["ttl"]) > 0
        return http_ece.decrypt(body, private_key=self._key, auth_secret=self._auth).decode()
