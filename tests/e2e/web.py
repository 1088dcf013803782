"""`askgate serve` in the rig, Chromium before it, and a mock push service behind it."""

import base64
import json
import os
import queue
import subprocess
import threading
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


class Server:
    """The server of a first plain `askgate serve`, to which the rig's machine is connected."""

    def __init__(self, rig, *flags, listen="127.0.0.1:0"):
        self.rig = rig
        self.process = rig.spawn(rig.binary, "serve", "--listen", listen, *flags)
        line = self.process.stdout.readline()
        assert line.startswith("Serving at "), self.process.stderr.read()
        self.url = line.split()[-1]

    def link(self, name=None, *flags):
        name = name or subprocess.check_output(["id", "-un"], text=True).strip()
        return self.rig.askgate("serve", "invite", name, *flags).strip()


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


def encode(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def decode(text):
    return base64.urlsafe_b64decode(text + "==")


class PushService:
    """Plays both a push service and the device whose keys a message is encrypted for."""

    def __init__(self):
        self.statuses = []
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
        signed, signature = token.rsplit(".", 1)
        r, s = (int.from_bytes(half) for half in (decode(signature)[:32], decode(signature)[32:]))
        public = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), decode(key))
        public.verify(utils.encode_dss_signature(r, s), signed.encode(), ec.ECDSA(hashes.SHA256()))
        assert (key, json.loads(decode(signed.split(".")[1]))["aud"]) == (server_key, self.url)
        assert headers["content-encoding"] == "aes128gcm" and int(headers["ttl"]) > 0
        return http_ece.decrypt(body, private_key=self._key, auth_secret=self._auth).decode()
