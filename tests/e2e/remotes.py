"""Remotes on loopback that need a credential: sshd, git over HTTPS, and GitHub's API."""

import base64
import getpass
import json
import os
import shutil
import socket
import socketserver
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from confined import free_port
from rig import Rig, eventually

PASSWORD = "Xq7-remote-password-41"
TOKEN = "ghp_" + "Zk4m" * 9


def run(rig: Rig, *words: str | Path) -> str:
    return rig.finish(rig.spawn(*words)).strip()


def start_sshd(rig: Rig) -> None:
    """Afterwards `ssh remote` works with the key in the rig's home."""
    folder, port = rig.home / ".ssh", free_port()
    folder.mkdir(mode=0o700)
    for key in folder / "id_ed25519", rig.root / "host_key":
        run(rig, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    settings = f"ListenAddress 127.0.0.1:{port}\nHostKey {rig.root}/host_key\nPidFile none\nStrictModes no\n"
    settings += (
        f"AuthorizedKeysFile {folder}/id_ed25519.pub\nUsePAM no\nSetEnv HOME={rig.root}\nPermitUserRC no\n"
    )
    rig.spawn("/usr/sbin/sshd", "-D", "-e", "-f", rig.write(rig.root / "sshd_config", settings))
    client = f"Host remote\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nBatchMode yes\n"
    client += f"IdentityFile {folder}/id_ed25519\nUserKnownHostsFile {folder}/known_hosts\n"
    rig.write(folder / "config", client + "StrictHostKeyChecking accept-new\nLogLevel error\n")
    # ssh takes the home folder from the system and not from HOME.
    rig.write(rig.root / "bin/ssh", f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/config "$@"\n').chmod(
        0o755
    )

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    eventually(listens)


class _Quiet(BaseHTTPRequestHandler):
    def body(self) -> bytes:
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def answer(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps the access log out of a failed test's output."""


class GitOverHttps(ThreadingHTTPServer):
    """Serves the repositories in the rig's root to whoever has the password."""

    def __init__(self, rig: Rig) -> None:
        super().__init__(("127.0.0.1", 0), _Git)
        self.root, self.certificate = rig.root, rig.root / "tls.crt"
        subject = ["-subj", "/CN=remote", "-addext", "subjectAltName=IP:127.0.0.1"]
        files = ["-keyout", str(rig.root / "tls.secret"), "-out", str(self.certificate)]
        run(rig, "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *subject, *files)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, rig.root / "tls.secret")
        self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


class _Git(_Quiet):
    server: GitOverHttps

    def do_GET(self) -> None:
        login = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
        if self.headers.get("Authorization") != f"Basic {login}":
            self.answer(401, b"", {"WWW-Authenticate": 'Basic realm="git"'})
            return
        path, _, query = self.path.partition("?")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
        }
        env |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command, "REMOTE_USER": "me"}
        env |= {"CONTENT_TYPE": self.headers.get("Content-Type", "")}
        done = subprocess.run(
            ["git", "http-backend"], input=self.body(), env=env, capture_output=True, check=True
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        self.answer(200, body, dict(line.split(": ", 1) for line in head.decode().splitlines()))

    do_POST = do_GET


class GitHub(socketserver.ThreadingUnixStreamServer):
    """Answers the real `gh`, which its own settings send to this socket, and keeps what was posted."""

    def __init__(self, rig: Rig) -> None:
        super().__init__(str(rig.root / "github"), _GitHub)
        self.posted: list[str] = []
        rig.write(rig.home / ".config/gh/config.yml", f"version: 1\nhttp_unix_socket: {rig.root}/github\n")
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


class _GitHub(_Quiet):
    server: GitHub

    def do_GET(self) -> None:
        body = self.body().decode()
        if TOKEN not in self.headers.get("Authorization", ""):
            self.answer(401, b"{}", {})
            return
        self.server.posted += [body] if self.command == "POST" and "query" not in body[:10] else []
        reply = self.graphql(body) if self.path == "/graphql" else {"path": self.path}
        self.answer(200, json.dumps(reply).encode(), {"Content-Type": "application/json"})

    do_POST = do_GET

    def graphql(self, body: str) -> dict[str, Any]:
        if "createPullRequest" in body:
            self.server.posted.append(body)
            return {
                "data": {"createPullRequest": {"pullRequest": {"url": "https://github.com/acme/shop/pull/1"}}}
            }
        repository = {"id": "R", "name": "shop", "owner": {"login": "acme"}, "viewerPermission": "WRITE"}
        repository |= {"defaultBranchRef": {"name": "main"}}
        if "pullRequests" in body:
            return {"data": {"repository": {"pullRequests": {"nodes": []}}}}
        return {"data": {"repo_000" if "repo_000" in body else "repository": repository}}
